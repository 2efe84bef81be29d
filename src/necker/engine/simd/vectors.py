"""Explicit 64-wide vectors for Numba kernels.

A `Lanes` value holds 64 numbers, and a word (uint64) holds one bit for each. Lanes take
`+ - * / & | ^ << >>`, with a scalar on the right standing for 64 copies; `<` and `<=` give a
word. Integer lanes wrap around. Any CPU that Numba supports can run them.

`load`, `store` and `gather` touch all 64 entries, whichever lanes are used afterwards. Under
NUMBA_BOUNDSCHECK=1 they raise IndexError if any lies outside its array. Otherwise no check is
compiled.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64
_WORD, _INDEX = ir.IntType(LANES), ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), LANES)
# LLVM loses sight of these instructions in a chain of portable products, at twice the cost.
_HIGH_PRODUCTS = (
    ("+avx512bw", "llvm.x86.avx512.pmulhu.w.512", 32),
    ("+avx2", "llvm.x86.avx2.pmulhu.w", 16),
)


class Lanes(types.Type):
    """The Numba type of 64 numbers of type `dtype`. Only random generators use another count."""

    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _is_float(lanes: Lanes) -> bool:
    return isinstance(lanes.dtype, types.Float)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` as `lanes`: a scalar is converted and copied to each lane."""
    if kind == lanes:
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    zeros = ir.Constant(ir.VectorType(_INDEX, lanes.count), None)
    return builder.shuffle_vector(first, empty, zeros)


def _pick(builder: Any, low: Any, high: Any, start: int, count: int) -> Any:
    """`count` lanes from `start` on, of `low` followed by `high`."""
    picks = ir.Constant(ir.VectorType(_INDEX, count), list(range(start, start + count)))
    return builder.shuffle_vector(low, high, picks)


def _raise_if(context: Any, builder: Any, outside: Any) -> None:
    with cgutils.if_unlikely(builder, outside):
        context.call_conv.return_user_exc(builder, IndexError, ("a lane is out of bounds",))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    vector = context.get_value_type(Lanes(kind.dtype))
    offset = builder.zext(offset, _WORD) if offset.type != _WORD else offset
    if context.enable_boundscheck:
        before = builder.icmp_signed("<", offset, _WORD(0))
        beyond = builder.icmp_signed(">", offset, builder.sub(array.nitems, _WORD(LANES)))
        _raise_if(context, builder, builder.or_(before, beyond))
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _define(operation: Callable, emit: Callable, result: Any = None) -> None:
    @type_callable(operation)
    def typer(_: Any) -> Callable:
        def infer(left: Any, right: Any) -> Any:
            fits = isinstance(left, Lanes) and (right == left or isinstance(right, types.Number))
            return (result or left) if fits else None

        return infer

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        return emit(builder, lanes, args[0], _spread(context, builder, args[1], other, lanes))


def _arithmetic(whole: str, real: str = "") -> Callable:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        if _is_float(lanes):
            return getattr(builder, real)(left, right, flags=("contract",))
        return getattr(builder, whole)(left, right)

    return emit


def _comparison(symbol: str) -> Callable:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        if _is_float(lanes):
            return builder.bitcast(builder.fcmp_ordered(symbol, left, right), _WORD)
        compare = builder.icmp_signed if lanes.dtype.signed else builder.icmp_unsigned
        return builder.bitcast(compare(symbol, left, right), _WORD)

    return emit


def _shift_right(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
    return (builder.ashr if lanes.dtype.signed else builder.lshr)(left, right)


_define(operator.add, _arithmetic("add", "fadd"))
_define(operator.iadd, _arithmetic("add", "fadd"))
_define(operator.sub, _arithmetic("sub", "fsub"))
_define(operator.mul, _arithmetic("mul", "fmul"))
_define(operator.truediv, _arithmetic("", "fdiv"))
_define(operator.and_, _arithmetic("and_"))
_define(operator.or_, _arithmetic("or_"))
_define(operator.xor, _arithmetic("xor"))
_define(operator.lshift, _arithmetic("shl"))
_define(operator.rshift, _shift_right)
_define(operator.lt, _comparison("<"), types.uint64)
_define(operator.le, _comparison("<="), types.uint64)


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, with the element type of `like`: a type, an array or lanes."""
    lanes = Lanes(like.dtype)
    return lanes(value, like), lambda c, b, sig, args: _spread(c, b, args[0], sig.args[0], lanes)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 64 entries of a contiguous array from a flat `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return Lanes(array.dtype)(array, offset), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes where `load` would read them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1]), align=1)

    return types.none(array, offset, Lanes(array.dtype)), emit


@intrinsic
def where(_: Any, word: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes whose bit of `word` is set, else `otherwise`, which may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _spread(context, builder, args[2], signature.args[2], chosen)
        return builder.select(builder.bitcast(args[0], _MASK), args[1], other)

    return chosen(types.uint64, chosen, otherwise), emit


@intrinsic
def convert(_: Any, lanes: Any, like: Any) -> Any:
    """The same numbers with the element type of `like`. Fractions are cut off, towards zero."""
    result = Lanes(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wider = result.dtype.bitwidth > lanes.dtype.bitwidth
        if _is_float(lanes):
            name = ("fpext" if wider else "fptrunc") if _is_float(result) else "fptosi"
        elif _is_float(result):
            name = "sitofp" if lanes.dtype.signed else "uitofp"
        else:
            name = ("sext" if lanes.dtype.signed else "zext") if wider else "trunc"
        return getattr(builder, name)(args[0], context.get_value_type(result))

    return result(lanes, like), emit


@intrinsic
def reinterpret(_: Any, lanes: Any, like: Any) -> Any:
    """The same bits, cut into elements of the type of `like`."""
    result = Lanes(like.dtype, lanes.count * lanes.dtype.bitwidth // like.dtype.bitwidth)
    return result(lanes, like), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(result))


def _piecewise(builder: Any, name: str, width: int, operands: Any) -> Any:
    """Apply the LLVM function `name`, which takes `width` lanes, to all 64."""
    kind = ir.VectorType(operands[0].type.element, width)
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * len(operands)), name
    )
    pieces = [
        builder.call(function, [_pick(builder, x, x, start, width) for x in operands])
        for start in range(0, LANES, width)
    ]
    while len(pieces) > 1:
        width *= 2
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [_pick(builder, low, high, 0, width) for low, high in pairs]
    return pieces[0]


@intrinsic
def high_product(_: Any, left: Any, right: Any) -> Any:
    """`left * right // 65536` for uint16 lanes: the product of two fractions."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = args[0], _spread(context, builder, args[1], signature.args[1], left)
        features = context.codegen().magic_tuple()[2].split(",")
        for feature, name, width in _HIGH_PRODUCTS:
            if feature in features:
                return _piecewise(builder, name, width, factors)
        wide = context.get_value_type(Lanes(types.uint32))
        product = builder.mul(*(builder.zext(factor, wide) for factor in factors))
        return builder.trunc(builder.lshr(product, ir.Constant(wide, [16] * LANES)), args[0].type)

    return left(left, right), emit


def _extreme(symbol: str) -> Any:
    def typer(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = _spread(context, builder, args[1], signature.args[1], left)
            whole = (
                builder.icmp_signed if getattr(left.dtype, "signed", 0) else builder.icmp_unsigned
            )
            compare = builder.fcmp_ordered if _is_float(left) else whole
            return builder.select(compare(symbol, args[0], other), args[0], other)

        return left(left, right), emit

    return intrinsic(typer)


# The smaller, or the larger, in each lane. The second may be a scalar, and wins over NaN.
minimum, maximum = _extreme("<"), _extreme(">")


@intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    """The square root of each of 64 floats."""
    name = f"llvm.sqrt.v{LANES}f{lanes.dtype.bitwidth}"
    return lanes(lanes), lambda c, builder, sig, args: _piecewise(builder, name, LANES, args)


@intrinsic
def gather(_: Any, array: Any, offsets: Any) -> Any:
    """The entries of a contiguous array at 64 flat `offsets`."""
    result = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        if context.enable_boundscheck:
            # An address extends its offset by the sign, and a negative one is huge when unsigned.
            size = _spread(context, builder, source.nitems, types.int64, Lanes(types.int64))
            outside = builder.icmp_unsigned(">=", builder.sext(args[1], size.type), size)
            word = builder.bitcast(outside, _WORD)
            _raise_if(context, builder, cgutils.is_not_null(builder, word))
        values = ir.Constant(context.get_value_type(result), ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            entry = builder.gep(source.data, [builder.extract_element(args[1], lane)])
            values = builder.insert_element(values, builder.load(entry), lane)
        return values

    return result(array, offsets), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of set bits in a word."""
    return types.int64(types.uint64), lambda c, builder, sig, args: builder.ctpop(args[0])


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """The sum of all lanes, added in pairs so that every CPU rounds alike."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, add = args[0], builder.fadd if _is_float(lanes) else builder.add
        while (half := total.type.count // 2) > 0:
            total = add(*(_pick(builder, total, total, start, half) for start in (0, half)))
        return builder.extract_element(total, _INDEX(0))

    return lanes.dtype(lanes), emit
