"""Which reader a table's files need."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError, warn
from graphprep.tables.guessing import array_axis, text_layout
from graphprep.tables.readers import matrix_market, numpy_files, parquet
from graphprep.tables.readers.folder_keys import folder_keys, table_folder, with_keys
from graphprep.tables.readers.literals import folded
from graphprep.tables.readers.rows import FileFormat, Rows

_UNREAD = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    **dict.fromkeys((".graphml", ".gml", ".gexf", ".xml", ".dot"), "markup"),
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".tar", ".tgz"), "a tar archive"),
}


def _refuse_unread(path: Path, _: ReadOptions) -> bool:
    inner = Path(path.stem) if path.suffix in (".gz", ".bz2", ".xz") else path
    if what := _UNREAD.get(inner.suffix.lower()):
        remedy = "graphprep reads CSV and other text, Parquet, .npy, .npz and Matrix Market."
        raise InputError(f"it is {what}", file=path, remedy=remedy)
    return False


# The first that recognises a file reads it. The last two decode it as text, so the others come
# first, and what is known to be no table is refused before then.
FILE_FORMATS = (
    parquet.FORMAT,
    numpy_files.SPARSE_FORMAT,
    array_axis.FORMAT,
    replace(text_layout.FORMAT, recognises=_refuse_unread),
    matrix_market.FORMAT,
    text_layout.FORMAT,
)


def format_of(path: Path, options: ReadOptions) -> FileFormat:
    return next(format for format in FILE_FORMATS if format.recognises(path, options))


def open_rows(files: Sequence[Path], read_options: ReadOptions, asked: Sequence[str] = ()) -> Rows:
    """`asked` are the names that its header must have."""
    if ((folder := table_folder(files[0])) / "_delta_log").is_dir():
        warn(
            f"{folder} is a Delta table, whose log is not read: rows that were deleted or "
            "rewritten may be among those in its files; export it as plain Parquet to be sure"
        )
    keys = folder_keys(files)
    in_header = [name for name in asked if folded(name) not in map(folded, keys)]
    return with_keys(_open_files(files, read_options, in_header), keys)


def _open_files(files: Sequence[Path], read_options: ReadOptions, asked: Sequence[str]) -> Rows:
    try:
        io.TextIOWrapper(io.BytesIO(), read_options.encoding or "utf-8")
    except LookupError:
        raise InputError(f"no text encoding is named {read_options.encoding!r}") from None
    first, *others = (format_of(path, read_options) for path in files)
    for path, other in zip(files[1:], others, strict=True):
        if other != first or not first.has_shards:
            cause = f"a {other.name} file cannot be one table with the {first.name} file {files[0]}"
            raise InputError(cause, file=path, remedy="Name one file, or a narrower pattern.")
    return first.open(files, read_options, asked)
