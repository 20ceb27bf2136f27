"""numba, set up the one way that graphprep uses it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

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
