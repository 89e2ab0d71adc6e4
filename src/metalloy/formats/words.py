"""Machine operations that kernels need to read and write bytes eight at a time.

None checks bounds: callers do. Words are little-endian, as on every platform that numba supports.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, bits: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(bits).as_pointer())


def _loader(result: Any) -> Callable[..., Any]:
    def load(_: Any, data: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments, result.bitwidth)
            return builder.bitcast(builder.load(address, align=1), context.get_value_type(result))

        return result(data, types.int64), generate

    return intrinsic(load)


def _bit_counter(operation: str) -> Callable[..., Any]:
    def count(_: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, operation)(arguments[0], ir.IntType(1)(0))

        return types.int64(types.int64), generate

    return intrinsic(count)


def _store_word(_: Any, data: Any, offset: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, 64), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.int64), generate


# load_*(uint8 array, offset in bytes), at any alignment.
load_byte = _loader(types.uint8)
load_uint16 = _loader(types.uint16)
load_word = _loader(types.int64)
# store_word(uint8 array, offset in bytes, word)
store_word: Callable[..., Any] = intrinsic(_store_word)
# Zero bits of an int64; 64 for zero.
leading_zeros = _bit_counter("ctlz")
trailing_zeros = _bit_counter("cttz")
