"""Python callers' arguments, as plain values that a manifest can hold."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from graphprep.runtime.errors import InputError


def whole_number(value: object, name: str) -> int:
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def real_number(value: object, name: str) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def whole_number_list(values: object, name: str) -> tuple[int, ...]:
    return tuple(whole_number(value, f"each of {name}") for value in _several(values))


def strings(values: object, name: str) -> tuple[str, ...]:
    several = _several(values)
    if not all(isinstance(value, str) for value in several):
        raise InputError(f"{name} must be a string or a list of strings, not {values!r}")
    return tuple(map(str, several))


def _several(values: object) -> tuple[object, ...]:
    """None stands for no values, and one value for itself."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return () if values is None else (values,)
