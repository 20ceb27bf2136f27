"""numba, set up the one way that graphprep uses it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inline(function: F) -> F:
    """A helper of kernels. numba's cache notices edits only in the calling kernel's own file."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(function))
