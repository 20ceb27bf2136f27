"""Byte counts as people write and read them."""

import re

from graphprep.errors import InputError

KIB, MIB, GIB = 2**10, 2**20, 2**30

_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])(i?b)?|b)?\s*", re.IGNORECASE | re.ASCII)


def parse_size(text: str) -> int:
    """`2GiB` and `2G` are powers of 1024, as in SLURM and Docker; `2GB` is a power of 1000."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise InputError(f"{text!r} is not a size", remedy="Write it like 512MiB or 2GiB.")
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
