"""numba, set up the one way that graphprep uses it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # A read-only install with no writable home has nowhere to cache, and compiles each time.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def inline(function: F) -> F:
    """A helper of kernels. numba's cache notices edits only in the calling kernel's own file."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array_type: Any, index_type: Any) -> Any:
    """`prefetch(array, i)` starts loading `array[i]`. It cannot fault, whatever i is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array_type)(context, builder, arguments[0]).data
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        # The flags ask for a read, into every level of the data cache.
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array_type, types.int64), generate
