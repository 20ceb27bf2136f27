"""Which reader a table's files need."""

import io
from collections.abc import Sequence
from pathlib import Path

from graphprep.recipe.table_specs import EdgeTable, NodeTable, ReadOptions, Splits, are_columns
from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import InputError
from graphprep.tables.guessing import (
    array_axis,
    line_formats,
    square_tables,
    text_layout,
    unread_files,
)
from graphprep.tables.readers import arrow_files, json_lines, matrix_market, numpy_files, parquet
from graphprep.tables.readers.folder_keys import folder_keys, table_folder, with_keys
from graphprep.tables.readers.literals import folded
from graphprep.tables.readers.rows import FileFormat, Rows

# A file of one of these says so in its first bytes, whatever `format` says.
FILE_FORMATS = (
    parquet.FORMAT,
    arrow_files.IPC_FORMAT,
    arrow_files.ORC_FORMAT,
    numpy_files.SPARSE_FORMAT,
    array_axis.FORMAT,
)
# By the names that `format` takes. The first that recognises a file reads it.
TEXT_FORMATS = {
    "jsonl": json_lines.FORMAT,
    "mtx": matrix_market.FORMAT,
    "dimacs": line_formats.DIMACS,
    "metis": line_formats.METIS,
    "adjlist": line_formats.ADJACENCY_LIST,
    "dense": square_tables.FORMAT,
    "text": text_layout.FORMAT,
}
# These hold only edges, and a node table or one shard among others may look like them by chance.
_WHOLE_GRAPHS = ("dimacs", "metis", "adjlist", "dense")


def format_of(path: Path, options: ReadOptions, *, is_shard: bool = False) -> FileFormat:
    """`convert` gives its `format` to `--nodes` too, so a table of nodes heeds only `text`."""
    if options.format not in (None, *TEXT_FORMATS):
        remedy = f"There are: {', '.join(TEXT_FORMATS)}. Binary files say themselves what they are."
        raise InputError(f"no format is named {options.format!r}", remedy=remedy)
    if binary := next((f for f in FILE_FORMATS if f.recognises(path, options)), None):
        return binary
    unread_files.refuse_unread(path, options)
    of_nodes = isinstance(options, NodeTable | Splits)
    if options.format and (not of_nodes or options.format == "text"):
        return TEXT_FORMATS[options.format]
    if line_formats.is_named_adjacency_list(path) and not of_nodes:
        return line_formats.ADJACENCY_LIST
    found = next(
        format
        for name, format in TEXT_FORMATS.items()
        if not (name in _WHOLE_GRAPHS and (of_nodes or is_shard))
        and format.recognises(path, options)
    )
    if found != json_lines.FORMAT:
        unread_files.refuse_json(path, options)
    return found


def open_rows(files: Sequence[Path], read_options: ReadOptions, asked: Sequence[str] = ()) -> Rows:
    """`asked` are the names that its header must have."""
    if ((folder := table_folder(files[0])) / "_delta_log").is_dir():
        doubt(
            "it is a Delta table, whose log is not read: rows that were deleted or rewritten may "
            "be among those in its files; export it as plain Parquet to be sure",
            file=folder,
        )
    keys = folder_keys(files)
    in_header = [name for name in asked if folded(name) not in map(folded, keys)]
    return with_keys(_open_files(files, read_options, in_header), keys)


def _require_own_ends(table: EdgeTable, format: FileFormat, path: Path) -> None:
    if are_columns(*(end for end in (table.src, table.dst) if end not in (0, 1, "0", "1"))):
        raise InputError(
            f"it is read as {format.name}, which says itself where the ends of its edges are",
            file=path,
            remedy="Name no columns for them, or pass --format text if each row is an edge.",
        )


def _open_files(files: Sequence[Path], read_options: ReadOptions, asked: Sequence[str]) -> Rows:
    try:
        io.TextIOWrapper(io.BytesIO(), read_options.encoding or "utf-8")
    except LookupError:
        raise InputError(f"no text encoding is named {read_options.encoding!r}") from None
    first, *others = (format_of(path, read_options, is_shard=len(files) > 1) for path in files)
    for path, other in zip(files[1:], others, strict=True):
        if other != first or not first.has_shards:
            cause = f"a {other.name} file cannot be one table with the {first.name} file {files[0]}"
            raise InputError(cause, file=path, remedy="Name one file, or a narrower pattern.")
    if isinstance(read_options, EdgeTable) and first in map(TEXT_FORMATS.get, _WHOLE_GRAPHS):
        _require_own_ends(read_options, first, files[0])
    return first.open(files, read_options, asked)
