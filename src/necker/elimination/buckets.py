"""Lay out an elimination: which tables meet at each step, and where each lies in memory.

Step t has a bucket of tables over its variable and some of its separator. Summing the variable out
leaves a message over the separator, which joins the bucket of the first of them to go.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.elimination.min_fill import Order
from necker.model.arrays import Integers
from necker.model.factors import Factors
from necker.model.variables import starts_of
from necker.runtime.jit import lean_kernel

# A separator is worked through in blocks that stay in the first-level cache.
BLOCK = 512
# Messages over this many variables are worth comparing, to share one table where they can.
_WIDE = 11


class Buckets(NamedTuple):
    """The model's tables come first, then one message for each step.

    Step t sums out `variables[t]` from the tables `inputs[input_starts[t]:input_starts[t + 1]]`.
    Table f has `lengths[f]` entries, over `scopes[scope_starts[f]:scope_starts[f + 1]]`, and lies
    at `places[f]` in the working memory. The separator's last `inner[t]` variables span a block of
    `blocks[t]` entries. The step's conditional probabilities are kept from `kept_starts[t]` on.
    Its message is added to that of step `hosts[t]`: the first with the same separator.
    """

    sizes: Integers
    variables: Integers
    input_starts: Integers
    inputs: Integers
    scope_starts: Integers
    scopes: Integers
    lengths: Integers
    places: Integers
    inner: Integers
    blocks: Integers
    kept_starts: Integers
    hosts: Integers


def fill_buckets(order: Order, tables: Factors, sizes: Integers, parts: int) -> tuple[Buckets, int]:
    """The layout, and the length of working memory when a message has `parts` numbers an entry."""
    steps = len(sizes)
    step_of = np.empty(steps, np.int64)
    step_of[order.variables] = np.arange(steps)
    widths = np.diff(order.starts)
    # With every separator in the order of elimination, each message is read as it was written.
    keys = np.repeat(np.arange(steps) * steps, widths) + step_of[order.separators]
    keys.sort()
    scopes = np.concatenate([tables.scopes, order.variables[keys % steps]])
    scope_starts = np.concatenate([tables.scope_starts, len(tables.scopes) + order.starts[1:]])

    sent = np.flatnonzero(scope_starts[1:] > scope_starts[:-1])
    homes = np.minimum.reduceat(step_of[scopes], scope_starts[sent])
    hosts, seen = np.arange(steps), dict[bytes, int]()
    for step in np.flatnonzero(widths >= _WIDE).tolist():
        separator = keys[order.starts[step] : order.starts[step + 1]] % steps
        hosts[step] = seen.setdefault(separator.tobytes(), step)
    own = np.append(np.ones(len(tables), bool), hosts == np.arange(steps))[sent]
    sent, homes = sent[own], homes[own]
    inputs = sent[np.argsort(homes, kind="stable")]
    input_starts = starts_of(np.bincount(homes, minlength=steps))

    blank = np.zeros(steps, np.int64)
    buckets = Buckets(
        sizes,
        order.variables,
        input_starts,
        inputs,
        scope_starts,
        scopes,
        np.concatenate([tables.lengths, blank]),
        np.concatenate([tables.table_starts[:-1], blank]),
        blank.copy(),
        blank.copy(),
        np.zeros(steps + 1, np.int64),
        hosts,
    )
    spare = np.full(64, -1), np.empty(len(buckets.lengths), np.int64)
    scale = np.empty(len(buckets.lengths), np.int8)
    return buckets, _measure(*buckets, len(tables.energies), parts, BLOCK, *spare, scale)


@lean_kernel
def _measure(
    sizes: Integers,
    variables: Integers,
    input_starts: Integers,
    inputs: Integers,
    scope_starts: Integers,
    scopes: Integers,
    lengths: Integers,
    places: Integers,
    inner: Integers,
    blocks: Integers,
    kept_starts: Integers,
    hosts: Integers,
    used: int,
    parts: int,
    most_block: int,
    spare: Integers,
    next_spare: Integers,
    scale: NDArray[np.int8],
) -> int:
    """Size the messages, and give each the room of a spent one of its power of two if there is one.

    The pass back needs each room over the same steps in reverse, so one plan serves both passes.
    """
    given = len(lengths) - len(variables)
    for step in range(len(variables)):
        message, length = given + step, 1
        blocks[step] = 1
        for k in range(scope_starts[message + 1] - 1, scope_starts[message] - 1, -1):
            length *= sizes[scopes[k]]
            if length <= most_block or inner[step] == 0:
                inner[step] += 1
                blocks[step] = length
        lengths[message] = length
        values = sizes[variables[step]]
        kept_starts[step + 1] = kept_starts[step] + length * (1 if values == 2 else values)

        power = 0
        while 1 << power < length * parts:
            power += 1
        scale[message], spent = power, spare[power]
        if hosts[step] != step:
            places[message] = places[given + hosts[step]]
        elif spent >= 0:
            places[message], spare[power] = places[spent], next_spare[spent]
        else:
            places[message] = used
            used += 1 << power
        for k in range(input_starts[step], input_starts[step + 1]):
            if inputs[k] >= given:
                next_spare[inputs[k]] = spare[scale[inputs[k]]]
                spare[scale[inputs[k]]] = inputs[k]
    return used
