"""Numbers as CSV text, spelled the way pandas wrote OGB's files."""

import math

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel

_COMMA, _NEWLINE, _MINUS, _POINT, _ZERO, _E = b",\n-.0e"
_POWERS = 10.0 ** np.arange(64)
# An int64 and its separator; a float is shorter.
_MAX_FIELD = 21


def csv_text(values: Array) -> bytes:
    """Rows of non-negative integers, or of floats under 1e6 in size. NaN is an empty field."""
    out = np.empty(values.size * _MAX_FIELD, np.uint8)
    if values.dtype.kind == "f":
        size = _format_floats(np.ascontiguousarray(values, np.float32), out)
    else:
        size = _format_integers(np.ascontiguousarray(values, np.int64), out)
    return out[:size].tobytes()


@kernel
def _format_integers(values: Array, out: Array) -> int:
    """Write int64 `values` (rows, width) to uint8 `out` and return the length. O(digits)."""
    at = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            at = _put_digits(out, at, values[row, column], 1)
            out[at] = _COMMA
            at += 1
        out[at - 1] = _NEWLINE
    return at


@kernel
def _format_floats(values: Array, out: Array) -> int:
    """Write float32 `values` (rows, width) to uint8 `out` and return the length. O(digits)."""
    at = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = float(values[row, column])
            if not math.isnan(value):
                out[at] = _MINUS
                at += value < 0
                digits, decimals = _shortest_decimal(abs(value))
                at = _put_decimal(out, at, digits, decimals)
            out[at] = _COMMA
            at += 1
        out[at - 1] = _NEWLINE
    return at


@inline
def _shortest_decimal(value: float) -> tuple[int, int]:
    """The fewest `digits` for which digits / 10^decimals rounds to this float32."""
    if value == 0:
        return 0, 1
    # Six significant digits are never too many, and nine are always enough.
    decimals = max(1, 5 - math.floor(math.log10(value)))
    digits = round(value * _POWERS[decimals])
    while np.float32(digits / _POWERS[decimals]) != value:
        decimals += 1
        digits = round(value * _POWERS[decimals])
    while decimals > 1 and digits % 10 == 0:
        digits //= 10
        decimals -= 1
    return digits, decimals


@inline
def _put_decimal(out: Array, at: int, digits: int, decimals: int) -> int:
    length = _count_digits(digits)
    exponent = decimals - length + 1
    scientific = exponent > 4
    if scientific:
        decimals = length - 1
    end = at + max(length, decimals + 1) + (decimals > 0)
    rest = np.uint64(digits)
    for place in range(end - 1, at - 1, -1):
        if decimals > 0 and place == end - 1 - decimals:
            out[place] = _POINT
        else:
            out[place] = _ZERO + rest % np.uint64(10)
            rest //= np.uint64(10)
    if not scientific:
        return end
    out[end], out[end + 1] = _E, _MINUS
    return _put_digits(out, end + 2, exponent, 2)


@inline
def _put_digits(out: Array, at: int, number: int, least: int) -> int:
    end = at + max(least, _count_digits(number))
    # Unsigned division needs no correction for the sign.
    rest = np.uint64(number)
    for place in range(end - 1, at - 1, -1):
        out[place] = _ZERO + rest % np.uint64(10)
        rest //= np.uint64(10)
    return end


@inline
def _count_digits(number: int) -> int:
    count, power = 1, 10
    while count < 19 and number >= power:
        count += 1
        power *= 10
    return count
