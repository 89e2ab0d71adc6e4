"""Vectors of float32 or float64 lanes for kernels, with arithmetic, comparisons, exp and log.

numba vectorises simple loops by itself, but it neither keeps a tile of sums in registers nor
vectorises exp. With this type a kernel says so directly, and LLVM maps it onto any CPU. Operators
take a vector and another vector or a number. These functions exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from metalloy.jit import kernel

LANES = 16 if llvm.get_host_cpu_features().get("avx512f") else 8

# Callers do not pass an intrinsic's first argument, which type checkers would miss.
intrinsic: Any = extending.intrinsic
Vector = Any
Lowering = Callable[[Any, Any, Any, Any], Any]


class _LanesType(types.Type):
    """LANES numbers of `bits` bits or, as a mask, one truth value for each."""

    def __init__(self, bits: int, mask: bool = False) -> None:
        self.bits, self.mask = bits, mask
        self.number = types.float32 if bits == 32 else types.float64
        self.floats = ir.VectorType(ir.FloatType() if bits == 32 else ir.DoubleType(), LANES)
        self.integers = ir.VectorType(ir.IntType(bits), LANES)
        self.mantissa_bits, self.exponent_bias = (23, 127) if bits == 32 else (52, 1023)
        super().__init__(name=f"Lanes({LANES}x{bits}, mask={mask})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        mask = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, lanes, mask if lanes.mask else lanes.floats)


_SINGLES, _DOUBLES = _LanesType(32), _LanesType(64)
_HOLDING = {types.int8: _SINGLES, types.float32: _SINGLES, types.float64: _DOUBLES}


def _common(*kinds: Any, mask: bool = False) -> _LanesType | None:
    """The vector type of an operation on `kinds`, if they include vectors of just one width."""
    widths = {kind.bits for kind in kinds if isinstance(kind, _LanesType)}
    return _LanesType(widths.pop(), mask) if len(widths) == 1 else None


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: Any) -> Any:
    if isinstance(kind, _LanesType):
        return value
    number = context.cast(builder, value, kind, lanes.number)
    first_lane = builder.insert_element(lanes.floats(None), number, ir.IntType(32)(0))
    everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
    return builder.shuffle_vector(first_lane, first_lane, everywhere)


def _lanewise(operation: Callable[..., Any]) -> Lowering:
    """Lower a call to `operation(builder, *arguments)`, with numbers spread over all lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _common(signature.return_type, *signature.args)
        arguments = [
            _as_vector(context, builder, value, kind, lanes)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return operation(builder, *arguments)

    return lower


def _define(functions: list[Any], operation: Callable[..., Any], mask: bool = False) -> None:
    pairs = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: _common(a, b, mask=mask))
        for pair in pairs:
            lower_builtin(function, *pair)(_lanewise(operation))


_FUSE = ("contract",)
_define([operator.add, operator.iadd], lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define([operator.sub, operator.isub], lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define([operator.mul, operator.imul], lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define([operator.truediv], lambda b, x, y: b.fdiv(x, y))
_define([operator.lt], lambda b, x, y: b.fcmp_ordered("<", x, y), mask=True)
_define([operator.gt], lambda b, x, y: b.fcmp_ordered(">", x, y), mask=True)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    vector = arguments[-1].type
    suffix = f"v{LANES}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, **options)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True))
    else:
        parts = [(values[1], index_kind)]
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    array = context.make_array(array_kind)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """A vector of the values from `array[index]` on, of a C-contiguous float or int8 array."""
    if array.layout != "C" or array.dtype not in _HOLDING:
        return None
    lanes = _HOLDING[array.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = _pointer(context, builder, signature, values)
        loaded = builder.load(builder.bitcast(pointer, stored.as_pointer()), align=1)
        return builder.sitofp(loaded, lanes.floats) if array.dtype == types.int8 else loaded

    return lanes(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write to `array[index]` and on, in a C-contiguous float array."""
    if array.layout != "C" or not isinstance(array.dtype, types.Float):
        return None
    lanes = _HOLDING[array.dtype]
    if isinstance(vector, _LanesType) and vector != lanes:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values)
        stored = _as_vector(context, builder, values[2], vector, lanes)
        builder.store(stored, builder.bitcast(pointer, lanes.floats.as_pointer()), align=1)

    return types.void(array, index, vector), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array[index]`, which may lie past the array's end."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, signature, values), cgutils.voidptr_t)
        for_reading, second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        arguments = pointer, for_reading, second_level, as_data
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.void(array, index), lower


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """`number` in every float32 lane."""
    return _SINGLES(number), _lanewise(lambda builder, x: x)


@intrinsic
def spread_double(_: Any, number: Any) -> Any:
    """`number` in every float64 lane."""
    return _DOUBLES(number), _lanewise(lambda builder, x: x)


@intrinsic
def widened(_: Any, vector: Any) -> Any:
    """Float32 lanes as float64 ones."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(values[0], _DOUBLES.floats)

    return _DOUBLES(_SINGLES), lower


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return _LanesType(condition.bits)(condition, if_true, if_false), _lanewise(ir.IRBuilder.select)


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with the first lane in the lowest bit."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def add_lanes(builder: Any, x: Any) -> Any:
        start = x.type.element(-0.0)
        return _call(builder, "vector.reduce.fadd", start.type, start, x, fastmath=("reassoc",))

    return vector.number(vector), _lanewise(add_lanes)


@intrinsic
def _rounded(_: Any, vector: Any) -> Any:
    return vector(vector), _lanewise(lambda builder, x: _call(builder, "rint", x.type, x))


@intrinsic
def _power_of_two(_: Any, whole_numbers: Any) -> Any:
    lanes, integers = whole_numbers, whole_numbers.integers

    def set_exponent(builder: Any, x: Any) -> Any:
        biased = builder.add(builder.fptosi(x, integers), integers(lanes.exponent_bias))
        return builder.bitcast(builder.shl(biased, integers(lanes.mantissa_bits)), lanes.floats)

    return lanes(lanes), _lanewise(set_exponent)


@intrinsic
def _floor_of_log2(_: Any, positive: Any) -> Any:
    lanes, integers = positive, positive.integers

    def get_exponent(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, integers), integers(lanes.mantissa_bits))
        return builder.sitofp(builder.sub(biased, integers(lanes.exponent_bias)), lanes.floats)

    return lanes(lanes), _lanewise(get_exponent)


_LOG_2 = math.log(2)
_SQRT_2 = math.sqrt(2)


@kernel(inline=True)
def maximum(a: Vector, b: Vector) -> Vector:
    return where(a > b, a, b)


@kernel(inline=True)
def minimum(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


@kernel(inline=True)
def exp_and_expm1(x: Vector) -> tuple[Vector, Vector]:
    """exp(x) and exp(x) - 1, each to float32 precision. x is clipped to +-40."""
    x = minimum(maximum(x, -40.0), 40.0)
    doublings = _rounded(x * (1 / _LOG_2))
    f = x - doublings * _LOG_2
    series = f + f * f * (1 / 2 + f * (1 / 6 + f * (1 / 24 + f * (1 / 120 + f * (1 / 720)))))
    scale = _power_of_two(doublings)
    return scale * series + scale, scale * series + (scale - 1.0)


@kernel(inline=True)
def exp(x: Vector) -> Vector:
    return exp_and_expm1(x)[0]


@kernel(inline=True)
def log1p(x: Vector) -> Vector:
    """log(1 + x) to float32 precision. 1 + x is clipped to at least 1e-7."""
    x = maximum(x, -0.9999999)
    doublings = _floor_of_log2(x * _SQRT_2 + _SQRT_2)
    scale = _power_of_two(0.0 - doublings)
    f = x * scale + (scale - 1.0)
    z = f / (f + 2.0)
    zz = z * z
    return z * (2.0 + zz * (2 / 3 + zz * (2 / 5 + zz * (2 / 7)))) + doublings * _LOG_2


@kernel(inline=True)
def exp_double(x: Vector) -> Vector:
    """exp(x) of float64 lanes, within 1e-14. x is clipped to +-300."""
    x = minimum(maximum(x, -300.0), 300.0)
    doublings = _rounded(x * (1 / _LOG_2))
    f = x - doublings * _LOG_2
    ff = f * f
    even = 1 / 2 + ff * (1 / 24 + ff * (1 / 720 + ff * (1 / 40320 + ff * (1 / 3628800))))
    odd = 1 / 6 + ff * (1 / 120 + ff * (1 / 5040 + ff * (1 / 362880 + ff * (1 / 39916800))))
    return _power_of_two(doublings) * (1.0 + f + ff * (even + f * odd))


@kernel(inline=True)
def split_exponent(positive: Vector) -> tuple[Vector, Vector]:
    """(m, k) with positive = m 2^k and m in [1, 2), to keep a long product in range."""
    doublings = _floor_of_log2(positive)
    return positive * _power_of_two(0.0 - doublings), doublings
