"""Byte counts as people write and read them."""

import math
import re
from numbers import Real

from graphprep.runtime.errors import InputError

# A number of bytes, or text such as "2GiB".
Size = int | float | str

KIB, MIB, GIB = 2**10, 2**20, 2**30

_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])(i?b)?|b)?\s*", re.IGNORECASE | re.ASCII)


def parse_size(size: Size) -> int:
    """`2GiB` and `2G` are powers of 1024, as in SLURM and Docker; `2GB` is a power of 1000."""
    if isinstance(size, Real) and not isinstance(size, bool) and math.isfinite(size):
        return int(size)
    match = _SIZE.fullmatch(size) if isinstance(size, str) else None
    if not match:
        raise InputError(f"{size!r} is not a size", remedy="Write it like 512MiB or 2GiB.")
    number, prefix, suffix = match.groups("")
    base = 1000 if suffix.lower() == "b" else 1024
    power = " kmgt".index(prefix.lower() or " ")
    return int(float(number) * base**power)


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"
