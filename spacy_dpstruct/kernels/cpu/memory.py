"""Raw pointers, and moving vectors through them.

Pointers carry no reference count and no wrap-around test. Nothing checks their bounds either: Python sizes
every buffer, and keeps it alive for the call. `pointer + n` moves by n elements.
"""

import operator
from contextlib import ExitStack
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .jit import intrinsic
from .lanes import INT32, LANES, Lanes, broadcast, convert, shuffle

CACHE_LINE = 64


def _move(function: Any, backwards: bool) -> None:
    def result(pointer: Any, step: Any) -> Any:
        return pointer if isinstance(pointer, types.CPointer) and isinstance(step, types.Integer) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        step = context.cast(builder, values[1], signature.args[1], types.intp)
        return builder.gep(values[0], [builder.neg(step) if backwards else step])

    type_callable(function)(lambda context: result)
    lower_builtin(function, types.CPointer, types.Integer)(generate)


for _function in operator.add, operator.iadd, operator.sub, operator.isub:
    _move(_function, backwards=_function in (operator.sub, operator.isub))


@intrinsic
def address(typer: Any, array: Any) -> Any:
    """The first element of a C-contiguous array."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def aligned(typer: Any, pointer: Any) -> Any:
    """The next start of a cache line."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = cgutils.intp_t
        gap = builder.and_(builder.neg(builder.ptrtoint(values[0], word)), word(CACHE_LINE - 1))
        return builder.gep(values[0], [builder.udiv(gap, word(pointer.dtype.bitwidth // 8))])

    return pointer(pointer), generate


@intrinsic
def before(typer: Any, pointer: Any, limit: Any) -> Any:
    """`pointer < limit`. LLVM leaves a loop on this rolled, which is faster for a dozen turns."""
    return types.boolean(pointer, limit), lambda _, builder, __, values: builder.icmp_unsigned("<", *values)


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(values[0], kind.as_pointer()), align=4)


@intrinsic
def load(typer: Any, pointer: Any) -> Any:
    return Lanes(pointer.dtype)(pointer), _load


@intrinsic
def load_like(typer: Any, pointer: Any, like: Any) -> Any:
    """As many lanes as `like` has."""
    return Lanes(pointer.dtype, like.width)(pointer, like), _load


@intrinsic
def store(typer: Any, pointer: Any, vector: Any) -> Any:
    """Write every lane, in the pointer's type. A scalar fills `LANES` places."""
    wanted = Lanes(pointer.dtype, vector.width if isinstance(vector, Lanes) else LANES)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        change = convert if isinstance(vector, Lanes) else broadcast
        value = change(context, builder, values[1], vector, wanted)
        builder.store(value, builder.bitcast(values[0], value.type.as_pointer()), align=4)

    return types.none(pointer, vector), generate


def _first_lanes(builder: Any, count: Any) -> Any:
    kind = ir.VectorType(INT32, LANES)
    counts = builder.insert_element(ir.Constant(kind, ir.Undefined), builder.trunc(count, INT32), INT32(0))
    return builder.icmp_signed(
        "<", ir.Constant(kind, list(range(LANES))), shuffle(builder, counts, [0] * LANES)
    )


def _places(builder: Any, pointer: Any, stride: Any, count: Any) -> list[Any]:
    """Each lane's address. Lanes past `count` repeat the last, which needs no branch."""
    places = [pointer]
    for lane in range(1, LANES):
        wanted = builder.icmp_signed("<", count.type(lane), count)
        places.append(builder.gep(places[-1], [builder.select(wanted, stride, stride.type(0))]))
    return places


@intrinsic
def load_scores(typer: Any, pointer: Any, count: Any) -> Any:
    """Up to `count` neighbouring scores, then -inf. Reads nothing past them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        source = builder.bitcast(values[0], kind.as_pointer())
        rest = ir.Constant(kind, [float("-inf")] * LANES)
        arguments = [source, INT32(4), _first_lanes(builder, values[1]), rest]
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(kind, [argument.type for argument in arguments]),
            f"llvm.masked.load.v{LANES}{kind.element.intrinsic_name}.p0",
        )
        return builder.call(function, arguments)

    return Lanes(pointer.dtype)(pointer, types.intp), generate


@intrinsic
def gather_scores(typer: Any, pointer: Any, stride: Any, count: Any) -> Any:
    """Up to `count` (at least one) scores that lie `stride` apart, then -inf."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = rest = ir.Constant(context.get_value_type(signature.return_type), [float("-inf")] * LANES)
        for lane, place in enumerate(_places(builder, *values)):
            vector = builder.insert_element(vector, builder.load(place), INT32(lane))
        return builder.select(_first_lanes(builder, values[2]), vector, rest)

    return Lanes(pointer.dtype)(pointer, types.intp, types.intp), generate


@intrinsic
def scatter(typer: Any, pointer: Any, stride: Any, count: Any, vector: Any) -> Any:
    """Write up to `count` (at least one) lanes `stride` apart, in the pointer's type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = convert(context, builder, values[3], vector, Lanes(pointer.dtype))
        # Backwards, so that the last wanted lane overwrites the unwanted ones.
        for lane, place in reversed(list(enumerate(_places(builder, *values[:3])))):
            builder.store(builder.extract_element(value, INT32(lane)), place)

    return types.none(pointer, types.intp, types.intp, vector), generate


@intrinsic
def store_first(typer: Any, pointer: Any, count: Any, vector: Any) -> Any:
    """Write up to `count` neighbouring lanes, in the pointer's type. A masked store is slow on AMD."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, number = values[:2]
        value = convert(context, builder, values[2], vector, Lanes(pointer.dtype))
        with builder.if_else(builder.icmp_signed(">=", number, number.type(LANES))) as (whole, partial):
            with whole:
                builder.store(value, builder.bitcast(target, value.type.as_pointer()), align=4)
            with partial, ExitStack() as nested:
                for lane in range(LANES - 1):
                    nested.enter_context(builder.if_then(builder.icmp_signed(">", number, number.type(lane))))
                    place = builder.gep(target, [number.type(lane)])
                    builder.store(builder.extract_element(value, INT32(lane)), place)

    return types.none(pointer, types.intp, vector), generate
