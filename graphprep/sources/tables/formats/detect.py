"""Which reader a table's files need."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from graphprep.errors import InputError, warn
from graphprep.sources.tables.formats.arrays import ArrayRows, SparseRows
from graphprep.sources.tables.formats.files import open_text, zip_names
from graphprep.sources.tables.formats.folder_keys import folder_keys, table_folder, with_keys
from graphprep.sources.tables.formats.matrix_market import BANNER, MatrixMarketRows
from graphprep.sources.tables.formats.rows import Rows
from graphprep.sources.tables.formats.text import TextRows
from graphprep.sources.tables.words import folded
from graphprep.table_recipe import Spelling

Format = Literal["text", "Parquet", "NumPy", "scipy", "Matrix Market"]
_UNREAD = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    **dict.fromkeys((".graphml", ".gml", ".gexf", ".xml", ".dot"), "markup"),
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".tar", ".tgz"), "a tar archive"),
}


def format_of(path: Path, encoding: str | None = None) -> Format:
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PAR1") and not start[4:].isalnum():
        return "Parquet"
    if start == b"\x93NUMPY" or path.suffix.lower() == ".npy":
        return "NumPy"
    if path.suffix.lower() == ".npz":
        return "scipy" if {"format.npy", "shape.npy"} <= set(zip_names(path)) else "NumPy"
    for suffix in (
        path.suffix,
        *[Path(path.stem).suffix] * (path.suffix in (".gz", ".bz2", ".xz")),
    ):
        if what := _UNREAD.get(suffix.lower()):
            remedy = "graphprep reads CSV and other text, Parquet, .npy, .npz and Matrix Market."
            raise InputError(f"it is {what}", file=path, remedy=remedy)
    with open_text(path, encoding) as (text, _):
        return "Matrix Market" if BANNER.match(text.read(16)) else "text"


def open_rows(files: Sequence[Path], spelling: Spelling, asked: Sequence[str] = ()) -> Rows:
    """`asked` are the names that its header must have."""
    if ((folder := table_folder(files[0])) / "_delta_log").is_dir():
        warn(
            f"{folder} is a Delta table, whose log is not read: rows that were deleted or "
            "rewritten may be among those in its files; export it as plain Parquet to be sure"
        )
    keys = folder_keys(files)
    in_header = [name for name in asked if folded(name) not in map(folded, keys)]
    return with_keys(_open_files(files, spelling, in_header), keys)


def _open_files(files: Sequence[Path], spelling: Spelling, asked: Sequence[str]) -> Rows:
    try:
        io.TextIOWrapper(io.BytesIO(), spelling.encoding or "utf-8")
    except LookupError:
        raise InputError(f"no text encoding is named {spelling.encoding!r}") from None
    first, *others = (format_of(path, spelling.encoding) for path in files)
    for path, other in zip(files[1:], others, strict=True):
        if other != first or first in ("scipy", "Matrix Market"):
            cause = f"a {other} file cannot be one table with the {first} file {files[0]}"
            raise InputError(cause, file=path, remedy="Name one file, or a narrower pattern.")
    match first:
        case "Parquet":
            from graphprep.sources.tables.formats.parquet import ParquetRows

            return ParquetRows(files)
        case "NumPy":
            return ArrayRows(files, spelling.edges_in)
        case "scipy":
            return SparseRows(files[0])
        case "Matrix Market":
            return MatrixMarketRows(files[0], spelling.encoding)
        case "text":
            return TextRows(files, spelling, asked)
