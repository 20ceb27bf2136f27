"""Machine instructions that numba does not expose. Addresses are int64, words uint64."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_I1, _I8, _I64, _I128 = (ir.IntType(bits) for bits in (1, 8, 64, 128))


def _unary(signature: Any, emit: Callable[[Any, Any], Any]) -> Any:
    def typed(_context: Any, value: Any) -> Any:
        return signature, lambda _c, builder, _s, arguments: emit(builder, *arguments)

    return intrinsic(typed)


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def _typed_multiply_high(_context: Any, left: Any, right: Any) -> Any:
    def emit(_c: Any, builder: Any, _s: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(argument, _I128) for argument in arguments))
        return builder.trunc(builder.lshr(product, _I128(64)), _I64)

    return types.uint64(types.uint64, types.uint64), emit


byte_at = _unary(types.int64(types.int64), lambda b, at: b.zext(_load(b, at, _I8), _I64))
word_at = _unary(types.uint64(types.int64), lambda b, at: _load(b, at, _I64))
trailing_zeros = _unary(types.int64(types.uint64), lambda b, word: b.cttz(word, _I1(0)))
leading_zeros = _unary(types.int64(types.uint64), lambda b, word: b.ctlz(word, _I1(0)))
multiply_high = intrinsic(_typed_multiply_high)
