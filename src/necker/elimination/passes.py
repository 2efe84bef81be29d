"""The passes over the buckets: forward to sum out, backward for marginals, and to draw.

The first pass works on logarithms and keeps, for each step, the probability of its variable given
its separator. The others need only those, so no number in them exceeds 1.

Where energies dwarf the temperature, a logarithm would round away the count of tied states. A
message then has two parts, the lowest energy m and a logarithm s, for the weight exp(s - m/T).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from necker.elimination.blocks import (
    add_up,
    chances,
    joint,
    subtract_lowest,
    sum_many,
    sum_two,
    u64,
)
from necker.elimination.buckets import Buckets
from necker.model.arrays import Floats, Indices, Integers
from necker.runtime.jit import lean_inlined, lean_kernel

# The cost of setting up one table in a bucket, in table entries.
TABLE_WORK = 16


class BucketBuffers(NamedTuple):
    """What a pass needs while it works through a bucket, block by block.

    A block has a row in `rows` for each part and value. Tables that are the same in every block
    are summed once, in `fixed`. The others are listed in `varying`, and those that vary within a
    block have their entries' `offsets`; those that do not add one number a row to `shifts`.
    `digits` holds the values of the variables that pick the block.
    """

    rows: Floats
    fixed: Floats
    shifts: Floats
    varying: Integers
    offsets: Indices
    digits: Integers
    strides: Integers

    @classmethod
    def for_buckets(cls, buckets: Buckets) -> Self:
        """Room enough for every one of these buckets."""
        steps, blocks = len(buckets.variables), buckets.blocks
        span = 2 * ((buckets.sizes[buckets.variables] + 1) * blocks).max(initial=0)
        several = np.diff(buckets.scope_starts[-steps - 1 :]) > buckets.inner
        count = np.diff(buckets.input_starts) * several + 1
        return cls(
            np.empty(span),
            np.empty(span),
            np.empty(2 * buckets.sizes.max(initial=0)),
            np.empty(count.max(initial=0), np.int64),
            np.empty((count * blocks).max(initial=0), np.uint32),
            np.zeros(steps, np.int64),
            np.zeros(steps, np.int64),
        )


@lean_inlined
def _locate(
    scopes: Integers, begin: int, end: int, sizes: Integers, digits: Integers, variable: int
) -> tuple[int, int]:
    """Where the current block starts in a table, and the step from one row to the next."""
    base, slab, stride = 0, 0, 1
    for k in range(end - 1, begin - 1, -1):
        base += stride * digits[u64(scopes[k])]
        slab = stride if scopes[k] == variable else slab
        stride *= sizes[u64(scopes[k])]
    return base, slab


@lean_inlined
def _transfer(
    back: bool,
    data: Floats,
    start: int,
    offsets: Indices,
    listed: int,
    sums: Floats,
    row: int,
    block: int,
    in_order: bool,
) -> None:
    """Add a table's entries to a row; or, on the way back, the row to the entries."""
    if in_order and offsets[listed + block - 1] == block - 1:
        source, target = (sums[row:], data[start:]) if back else (data[start:], sums[row:])
        for j in range(u64(block)):
            target[j] += source[j]
    elif back:
        for j in range(block):
            data[u64(start + offsets[u64(listed + j)])] += sums[u64(row + j)]
    else:
        for j in range(block):
            sums[u64(row + j)] += data[u64(start + offsets[u64(listed + j)])]


@lean_inlined
def _list_offsets(
    scopes: Integers,
    begin: int,
    end: int,
    separator: int,
    inner_start: int,
    inner_end: int,
    sizes: Integers,
    strides: Integers,
    offsets: Indices,
    listed: int,
) -> bool:
    """List where a block's entries lie in a table. Returns whether other blocks lie elsewhere."""
    stride = 1
    for k in range(end - 1, begin - 1, -1):
        strides[scopes[k]] = stride
        stride *= sizes[scopes[k]]
    offsets[listed], filled = 0, 1
    for k in range(inner_end - 1, inner_start - 1, -1):
        size, stride = sizes[scopes[k]], strides[scopes[k]]
        j = listed
        while j < listed + filled * (size - 1):
            offsets[u64(j + filled)] = offsets[u64(j)] + stride
            j += 1
        filled *= size
    varies = False
    for k in range(separator, inner_start):
        varies |= strides[scopes[k]] > 0
    for k in range(begin, end):
        strides[scopes[k]] = 0
    return varies


@lean_inlined
def _visit_fixed(
    buckets: Buckets, buffers: BucketBuffers, step: int, back: bool, parts: int, data: Floats
) -> int:
    """Transfer the bucket's fixed tables, and list the others. Returns the number of those.

    The step's variable is the slowest in each message, so a second part is just more rows.
    """
    sizes, variables, input_starts, inputs, scope_starts, scopes = buckets[:6]
    lengths, places, inner, blocks = buckets[6:10]
    _, fixed, _, varying, offsets, digits, strides = buffers
    variable, given, block = variables[step], len(lengths) - len(variables), blocks[step]
    separator, inner_end = scope_starts[given + step], scope_starts[given + step + 1]
    count = 0
    for k in range(input_starts[step], input_starts[step + 1]):
        table, listed = inputs[k], count * block
        begin, end = scope_starts[table], scope_starts[table + 1]
        spans = begin, end, separator, inner_end - inner[step], inner_end
        if _list_offsets(scopes, *spans, sizes, strides, offsets, listed):
            varying[count] = table
            count += 1
            continue
        slab = _locate(scopes, begin, end, sizes, digits, variable)[1]
        for row in range(sizes[variable] * (parts if table >= given else 1)):
            start = places[table] + row * slab
            _transfer(back, data, start, offsets, listed, fixed, row * block, block, False)
    return count


@lean_inlined
def _visit_varying(
    buckets: Buckets,
    buffers: BucketBuffers,
    step: int,
    back: bool,
    parts: int,
    data: Floats,
    count: int,
) -> None:
    """Transfer the varying tables' entries for the block that `digits` picks."""
    sizes, variables, _, _, scope_starts, scopes, lengths, places, _, blocks = buckets[:10]
    rows, _, shifts, varying, offsets, digits, _ = buffers
    variable, given, block = variables[step], len(lengths) - len(variables), blocks[step]
    for index in range(count):
        table, listed = varying[index], index * block
        begin, end = scope_starts[table], scope_starts[table + 1]
        base, slab = _locate(scopes, begin, end, sizes, digits, variable)
        for row in range(sizes[variable] * (parts if table >= given else 1)):
            start = places[table] + base + row * slab
            if offsets[listed + block - 1]:
                _transfer(
                    back, data, start, offsets, listed, rows, row * block, block, table >= given
                )
            elif back:
                data[start] += shifts[row]
            else:
                shifts[row] += data[start]


@lean_kernel
def run_pass(
    buckets: Buckets,
    buffers: BucketBuffers,
    back: bool,
    parts: int,
    beta: float,
    data: Floats,
    kept: Floats,
    cursor: Integers,
    most_work: int,
) -> int:
    """Go on from `cursor` (steps done, entries of the next separator done); returns the work done.

    Forwards, `data` holds tables of log weights, or of energies if `parts` is 2. On the way back,
    with `parts` 1, each table and message is overwritten with the probabilities of its entries.
    """
    sizes, variables, input_starts, inputs, scope_starts, scopes = buckets[:6]
    lengths, places, inner, blocks, kept_starts, hosts = buckets[6:]
    rows, fixed, shifts, _, _, digits, _ = buffers
    steps, work = len(variables), 0
    while cursor[0] < steps and work < most_work:
        step = steps - 1 - cursor[0] if back else cursor[0]
        message, position = len(lengths) - steps + step, cursor[1]
        values, block = sizes[variables[step]], blocks[step]
        outer_start, outer_end = scope_starts[message], scope_starts[message + 1] - inner[step]
        for k in range(input_starts[step], input_starts[step + 1]):
            work += TABLE_WORK
            for j in range(lengths[inputs[k]] if back and position == 0 else 0):
                data[u64(places[inputs[k]] + j)] = 0.0
        for j in range(parts * values * block):
            fixed[u64(j)] = 0.0
        count = 0
        if not back or outer_start < outer_end:
            count = _visit_fixed(buckets, buffers, step, back, parts, data)

        while True:
            rest, out = position // block, places[message] + position
            at, pitch = kept_starts[step] + position, lengths[message]
            for k in range(outer_end - 1, outer_start - 1, -1):
                rest, digits[scopes[k]] = rest // sizes[scopes[k]], rest % sizes[scopes[k]]
            if back:
                joint(rows, values, block, data, out, kept, at, pitch)
            for row in range(parts * values):
                own, sums = rows[row * block :], fixed[row * block :]
                shifts[row] = add_up(own, sums, block) if back else 0.0
                for j in range(u64(0 if back else block)):
                    own[j] = sums[j]
            _visit_varying(buckets, buffers, step, back, parts, data, count)
            if not back:
                for row in range(parts * values):
                    own, shift = rows[row * block :], shifts[row]
                    for j in range(u64(block if shift else 0)):
                        own[j] += shift
                for part in range(parts if hosts[step] == step else 0):
                    for j in range(block):
                        data[u64(out + part * pitch + j)] = 0.0
                if parts == 2:
                    subtract_lowest(rows, values, block, beta, data, out)
                    out += lengths[message]
                if values == 2:
                    sum_two(rows, block, data, out, kept, at)
                else:
                    sum_many(rows, values, block, data, out, kept, at, pitch)
            position += block
            work += values * block
            if position == lengths[message] or work >= most_work:
                break

        for k in range(outer_start, outer_end):
            digits[scopes[k]] = 0
        if back:
            _visit_fixed(buckets, buffers, step, back, parts, data)
        finished = position == lengths[message]
        cursor[0], cursor[1] = cursor[0] + finished, 0 if finished else position
    return work


@lean_kernel
def draw_values(
    sizes: Integers,
    variables: Integers,
    scope_starts: Integers,
    scopes: Integers,
    kept_starts: Integers,
    kept: Floats,
    uniforms: Floats,
    entries: Integers,
    values: NDArray[np.int32],
) -> None:
    """Draw each variable given its separator, last eliminated first. Each column is one draw."""
    for step in range(len(variables) - 1, -1, -1):
        variable = variables[step]
        for draw in range(len(entries)):
            entries[draw] = 0
        for k in range(scope_starts[step], scope_starts[step + 1]):
            other, size = u64(scopes[k]), sizes[scopes[k]]
            for draw in range(len(entries)):
                entries[draw] = entries[draw] * size + values[other, draw]
        size, start = sizes[variable], kept_starts[step]
        pitch = (kept_starts[step + 1] - start) // size
        for draw in range(len(entries)):
            if size == 2:
                on = chances(kept[u64(start + entries[draw])])[1]
                values[u64(variable), draw] = uniforms[u64(step), draw] < on
                continue
            left = uniforms[step, draw]
            for x in range(size):
                chance = kept[start + x * pitch + entries[draw]]
                if chance > 0 and left >= 0:
                    values[variable, draw] = x
                left -= chance
