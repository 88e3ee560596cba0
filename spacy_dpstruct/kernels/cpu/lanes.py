"""Explicit SIMD vectors for Numba, with their arithmetic.

LLVM's own vectoriser spends most of a 20-word loop in prologues and remainders, so kernels name their
vectors. These are LLVM's portable ones, which it splits to fit any processor. Scalars mix with them freely.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ..._compat import drop_processor_feature
from .jit import intrinsic

LANES = 8
PAIR = 2 * LANES  # in float32, a whole cache line
INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width)
        )


def shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(INT32, len(order)), order))


def broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, INT32(0)), [0] * wanted.width)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors)


def _common(*kinds: Any) -> Lanes | None:
    vectors = {kind for kind in kinds if isinstance(kind, Lanes)}
    return vectors.pop() if len(vectors) == 1 else None


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(broadcast(context, builder, *pair, signature.return_type) for pair in pairs))

    return generate


def _operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda context: lambda left, right: _common(left, right))
    generate = _lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right))
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(generate)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _operator(getattr(operator, _name), _instruction)
    _operator(getattr(operator, f"i{_name}"), _instruction)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def maximum(typer: Any, left: Any, right: Any) -> Any:
    """The larger lanes; `right` where either is NaN."""
    return _common(left, right)(left, right), _lanewise(_larger)  # type: ignore[misc]


@intrinsic
def minimum(typer: Any, left: Any, right: Any) -> Any:
    """The smaller lanes; `right` where either is NaN."""
    return _common(left, right)(left, right), _lanewise(_smaller)  # type: ignore[misc]


@intrinsic
def if_less(typer: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    kind: Any = _common(left, right, then, otherwise)
    return kind(left, right, then, otherwise), _lanewise(emit)


@intrinsic
def first_equal(typer: Any, vector: Any, value: Any) -> Any:
    """The number of the first lane that holds `value`, or the vector's width if none does."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        equal = builder.fcmp_ordered("==", values[0], broadcast(context, builder, values[1], value, vector))
        bits = builder.zext(builder.bitcast(equal, ir.IntType(vector.width)), cgutils.intp_t)
        return builder.cttz(builder.or_(bits, bits.type(1 << vector.width)), cgutils.true_bit)

    return types.intp(vector, value), generate


@intrinsic
def multiply_add(typer: Any, left: Any, right: Any, addend: Any) -> Any:
    kind: Any = _common(left, right, addend)
    return kind(left, right, addend), _lanewise(lambda builder, *values: _call(builder, "fmuladd", *values))


@intrinsic
def nearest(typer: Any, vector: Any) -> Any:
    return vector(vector), _lanewise(lambda builder, value: _call(builder, "rint", value))


def _reduction(combine: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while half := vector.type.count // 2:
            low, high = (shuffle(builder, vector, list(range(at, at + half))) for at in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, INT32(0))

    return intrinsic(lambda typer, vector: (vector.dtype(vector), generate))


lane_sum = _reduction(lambda builder, left, right: builder.fadd(left, right))
lane_max = _reduction(_larger)
lane_min = _reduction(_smaller)


def convert(context: Any, builder: Any, vector: Any, given: Lanes, wanted: Lanes) -> Any:
    if given == wanted:
        return vector
    change = builder.fpext if wanted.dtype == types.float64 else builder.fptrunc
    return change(vector, context.get_value_type(wanted))


@intrinsic
def double(typer: Any, vector: Any) -> Any:
    """The same lanes in float64."""
    wanted = Lanes(types.float64, vector.width)
    return wanted(vector), lambda context, builder, _, values: convert(
        context, builder, values[0], vector, wanted
    )


@intrinsic(prefer_literal=True)
def filled(typer: Any, like: Any, value: Any, width: Any) -> Any:
    """A constant number of copies of `value`, in the element type of a pointer or vector."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    wanted = Lanes(like.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(context, builder, values[1], value, wanted)

    return wanted(like, value, width), generate


def _layout(kind: Lanes) -> tuple[Any, int, int]:
    """The integer vector of the same size, the bits in a fraction, and the exponent's bias."""
    bits = kind.dtype.bitwidth
    return ir.VectorType(ir.IntType(bits), kind.width), *((23, 127) if bits == 32 else (52, 1023))


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


@intrinsic
def power_of_two(typer: Any, exponents: Any) -> Any:
    """2 to whole powers that do not overflow. Zero for NaN and below the normal range."""
    integers, fraction, bias = _layout(exponents)

    def emit(builder: Any, value: Any) -> Any:
        value = _larger(builder, value, _constant(value.type, -bias))
        # The sum has the biased exponent in its lowest bits.
        bits = builder.bitcast(builder.fadd(value, _constant(value.type, 2.0**fraction + bias)), integers)
        return builder.bitcast(builder.shl(bits, _constant(integers, fraction)), value.type)

    return exponents(exponents), _lanewise(emit)


@intrinsic
def mantissa_of(typer: Any, vector: Any) -> Any:
    """Within [1, 2), whatever the lanes hold."""
    integers, fraction, bias = _layout(vector)

    def emit(builder: Any, value: Any) -> Any:
        bits = builder.and_(builder.bitcast(value, integers), _constant(integers, (1 << fraction) - 1))
        return builder.bitcast(builder.or_(bits, _constant(integers, bias << fraction)), value.type)

    return vector(vector), _lanewise(emit)


@intrinsic
def exponent_of(typer: Any, vector: Any) -> Any:
    """The binary exponent of lanes that are not negative. That of zero is below the normal range."""
    integers, fraction, bias = _layout(vector)

    def emit(builder: Any, value: Any) -> Any:
        bits = builder.lshr(builder.bitcast(value, integers), _constant(integers, fraction))
        bits = builder.or_(bits, _constant(integers, (bias + fraction) << fraction))
        return builder.fsub(builder.bitcast(bits, value.type), _constant(value.type, 2.0**fraction + bias))

    return vector(vector), _lanewise(emit)


@intrinsic
def is_single(typer: Any, vector: Any) -> Any:
    """Whether the lanes are float32. The compiler drops the branch not taken."""
    single = vector.dtype == types.float32
    return types.boolean(vector), lambda context, *_: context.get_constant(types.boolean, single)


@intrinsic
def without_avx512(typer: Any) -> Any:
    """Compile the calling kernel without AVX-512.

    Those instructions lower an Ice Lake Xeon's clock, for the Python around the kernel too. That costs more
    than they gain in a loop that waits for memory or for its last result.
    """

    def generate(context: Any, builder: Any, *_: Any) -> None:
        drop_processor_feature(context, builder.function, "avx512f")

    return types.none(), generate


@intrinsic
def lane_numbers(typer: Any, like: Any) -> Any:
    """0, 1, 2 and so on, in the element type of a pointer or vector."""
    wanted, numbers = Lanes(like.dtype), [float(lane) for lane in range(LANES)]
    return wanted(like), lambda context, *_: ir.Constant(context.get_value_type(wanted), numbers)


@intrinsic
def width_of(typer: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.width)


@intrinsic
def splat(typer: Any, like: Any, value: Any) -> Any:
    """`value` in every lane of a vector like `like`."""
    return like(like, value), _lanewise(lambda builder, _, lanes: lanes)
