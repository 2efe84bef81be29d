"""Tiles of 64x64 bytes, which can be turned so that either axis lies in the lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from necker.engine.simd.vectors import LANES, load, store
from necker.model.arrays import Bytes
from necker.runtime.jit import lean_inlined


def whole(length: Any) -> Any:
    """`length`, raised to a whole number of tiles."""
    return length - length % -LANES


@intrinsic
def bits_in_lanes(_: Any, lanes: Any) -> Any:
    """The number of set bits in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.ctpop.v{LANES}i{lanes.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), name
        )
        return builder.call(function, args)

    return lanes(lanes), emit


@intrinsic
def _zipped(_: Any, one: Any, other: Any) -> Any:
    """The lanes of `one` and `other` in alternation: the first 64, then the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [k // 2 + k % 2 * LANES for k in range(2 * LANES)]
        kind = ir.VectorType(ir.IntType(32), LANES)
        halves = (ir.Constant(kind, order[first : first + LANES]) for first in (0, LANES))
        parts = [builder.shuffle_vector(*args, half) for half in halves]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(one, 2)(one, other), emit


@lean_inlined
def _riffle(source: Bytes, start: int, step: int, target: Bytes, home: int, stride: int) -> None:
    """Three perfect shuffles of a square of bytes. Six of them transpose it."""
    for row in range(8):
        at, far = start + row * step, 8 * step
        a, b = _zipped(load(source, at), load(source, at + 4 * far))
        c, d = _zipped(load(source, at + far), load(source, at + 5 * far))
        e, f = _zipped(load(source, at + 2 * far), load(source, at + 6 * far))
        g, h = _zipped(load(source, at + 3 * far), load(source, at + 7 * far))
        (a, e), (b, f), (c, g), (d, h) = _zipped(a, e), _zipped(b, f), _zipped(c, g), _zipped(d, h)
        rows = _zipped(a, c) + _zipped(e, g) + _zipped(b, d) + _zipped(f, h)
        for k in range(8):
            store(target, home + (8 * row + k) * stride, rows[k])


@lean_inlined
def transpose(
    source: Bytes, start: int, step: int, target: Bytes, home: int, stride: int, spare: Bytes
) -> None:
    """Copy a tile whose rows lie `step` apart, with its columns as rows that lie `stride` apart.

    The two may be one. `spare` is 4,096 bytes to work in.
    """
    _riffle(source, start, step, spare, 0, LANES)
    _riffle(spare, 0, LANES, target, home, stride)
