"""The loops that touch every value.

numba has no float16, so those rows come as uint16. They are converted with integer arithmetic,
which vectorises on any processor and rounds as NumPy does.
"""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel

_U: Any = np.uint32
_F: Any = np.float32

# In float32's bits: the difference of the two exponent biases, and float16's landmarks.
_REBIAS = (127 - 15) << 23
_LEAST_NORMAL = (127 - 14) << 23
_HALF_EXPONENT = 0x7C00 << 13


@inline
def _widen(half: Any) -> Any:
    bits = _U((half & _U(0x7FFF)) << _U(13))
    exponent = _U(bits & _U(_HALF_EXPONENT))
    normal = _U(bits + _U(2 * _REBIAS if exponent == _U(_HALF_EXPONENT) else _REBIAS))
    subnormal = _F(_U(bits + _U(_LEAST_NORMAL)).view(np.float32) - _F(2.0**-14)).view(np.uint32)
    magnitude = subnormal if exponent == _U(0) else normal
    return _U(magnitude | _U((half & _U(0x8000)) << _U(16))).view(np.float32)


@inline
def _narrow(value: Any) -> Any:
    """The nearest float16, ties to even. Every NaN gives the same bits."""
    signed = _F(value).view(np.uint32)
    bits = _U(signed & _U(0x7FFFFFFF))
    normal = _U(_U(bits - _U(_REBIAS - 0xFFF) + ((bits >> _U(13)) & _U(1))) >> _U(13))
    # float32's spacing at 0.5 is that of float16's subnormals, so the addition does the rounding.
    subnormal = _U(_F(_F(abs(value)) + _F(0.5)).view(np.uint32) - _U(126 << 23))
    magnitude = subnormal if bits < _U(_LEAST_NORMAL) else min(normal, _U(0x7C00))
    return _U(0x7E00) if value != value else _U(magnitude | ((signed >> _U(16)) & _U(0x8000)))


@inline
def _add_halves(total: Array, row: Array) -> None:
    for column in range(len(total)):
        total[column] += _widen(_U(row[column]))


@inline
def _add_floats(total: Array, row: Array) -> bool:
    """True if finite values gave an infinite sum."""
    overflowed = False
    for column in range(len(total)):
        before, value = total[column], row[column]
        after = before + _F(value)
        overflowed |= (abs(after) == np.inf) & (abs(before) < np.inf) & (abs(value) < np.inf)
        total[column] = after
    return overflowed


@kernel
def add_rows(
    rows: Array, links: Array, sums: Array, counts: Array, slots: Array, hubs: int, run_length: int
) -> tuple[int, bool]:
    """Add rows[i] to sums[j] for each (i, j) of the (n, 2) `links`, in order. O(n * width).

    `sums` is (targets + room for hubs, width) float32; `counts` and `slots` are (targets,). After
    each run, a target's sum moves on to a row of its own, sums[targets + slots[j]], to join the
    others. Returns (how many such rows are now in use, whether a sum overflowed).
    """
    overflowed = False
    for link in range(len(links)):
        row, target = rows[links[link, 0]], links[link, 1]
        if rows.itemsize == 2:
            _add_halves(sums[target], row)
        else:
            overflowed |= _add_floats(sums[target], row)
        counts[target] += 1
        if counts[target] % run_length == 0:
            if counts[target] == run_length:
                slots[target], hubs = hubs, hubs + 1
            overflowed |= _add_floats(sums[len(counts) + slots[target]], sums[target])
            sums[target] = 0
    return hubs, overflowed


@kernel
def take_means(
    first: int, sums: Array, counts: Array, slots: Array, run_length: int, means: Array
) -> bool:
    """Fill (n, width) `means` for the targets from `first` on, and clear their sums and counts.

    Returns whether a sum overflowed. O(n * width).
    """
    overflowed = False
    for index in range(len(means)):
        target, mean = first + index, means[index]
        total, divisor = sums[target], _F(max(counts[target], 1))
        if counts[target] >= run_length:
            earlier = sums[len(counts) + slots[target]]
            overflowed |= _add_floats(total, earlier)
            earlier[:] = 0
        if means.itemsize == 2:
            for column in range(len(total)):
                mean[column] = _narrow(total[column] / divisor)
        else:
            for column in range(len(total)):
                value = total[column] / divisor
                mean[column] = value if value == value else _F(np.nan)
        total[:], counts[target] = 0, 0
    return overflowed
