"""A vector of float32 lanes for kernels, with arithmetic, comparisons, exp and log.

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
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from metalloy.jit import kernel

LANES = 16 if llvm.get_host_cpu_features().get("avx512f") else 8

Vector = Any
Lowering = Callable[[Any, Any, Any, Any], Any]

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


class _LanesType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(name=f"Lanes({LANES}x{bits})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        mask = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, lanes, _FLOATS if lanes.bits == 32 else mask)


_VECTOR, _MASK = _LanesType(32), _LanesType(1)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first_lane = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, _INTEGERS(None))


def _lanewise(operation: Callable[..., Any]) -> Lowering:
    """Lower a call to `operation(builder, *arguments)`, with numbers spread over all lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            value if kind == _MASK else _as_vector(context, builder, value, kind)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return operation(builder, *arguments)

    return lower


def _define(functions: list[Any], result: _LanesType, operation: Callable[..., Any]) -> None:
    pairs = [(_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)]
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: result if _VECTOR in (a, b) else None)
        for pair in pairs:
            lower_builtin(function, *pair)(_lanewise(operation))


_FUSE = ("contract",)
_define([operator.add, operator.iadd], _VECTOR, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define([operator.sub, operator.isub], _VECTOR, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define([operator.mul, operator.imul], _VECTOR, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define([operator.truediv], _VECTOR, lambda b, x, y: b.fdiv(x, y))
_define([operator.lt], _MASK, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define([operator.gt], _MASK, lambda b, x, y: b.fcmp_ordered(">", x, y))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **options)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True))
    else:
        parts = [(values[1], index_kind)]
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    array = context.make_array(array_kind)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The LANES values from `array[index]` on, of a C-contiguous float32 or int8 array."""
    if array.layout != "C" or array.dtype not in (types.float32, types.int8):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = _pointer(context, builder, signature, values)
        lanes = builder.load(builder.bitcast(pointer, stored.as_pointer()), align=1)
        return builder.sitofp(lanes, _FLOATS) if array.dtype == types.int8 else lanes

    return _VECTOR(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write to `array[index]` and on, in a C-contiguous float32 array."""
    if array.layout != "C" or array.dtype != types.float32:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values)
        lanes = _as_vector(context, builder, values[2], vector)
        builder.store(lanes, builder.bitcast(pointer, _FLOATS.as_pointer()), align=1)

    return types.void(array, index, vector), lower


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _VECTOR(number), _lanewise(lambda builder, x: x)


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return _VECTOR(condition, if_true, if_false), _lanewise(ir.IRBuilder.select)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def add_lanes(builder: Any, x: Any) -> Any:
        start = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", start.type, start, x, fastmath=("reassoc",))

    return types.float32(vector), _lanewise(add_lanes)


@intrinsic
def _rounded(_: Any, vector: Any) -> Any:
    return _VECTOR(vector), _lanewise(lambda builder, x: _call(builder, "rint", _FLOATS, x))


@intrinsic
def _power_of_two(_: Any, whole_numbers: Any) -> Any:
    def set_exponent(builder: Any, x: Any) -> Any:
        biased = builder.add(builder.fptosi(x, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return _VECTOR(whole_numbers), _lanewise(set_exponent)


@intrinsic
def _floor_of_log2(_: Any, positive: Any) -> Any:
    def get_exponent(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)

    return _VECTOR(positive), _lanewise(get_exponent)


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
