"""Files that hold no table that graphprep reads, and what to do with each. None is loaded."""

import codecs
import re
from pathlib import Path

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError
from graphprep.tables.readers.line_blocks import inner_suffix
from graphprep.tables.readers.shards import first_bytes, open_text, zip_names

_PLANETOID = re.compile(r"ind\.(.+)\.(x|y|tx|ty|allx|ally|graph|test\.index)")
_LISTED = "docs/file-formats.md lists the formats that graphprep reads."
_AS_TABLE = f"Export its edges as CSV or Parquet. {_LISTED}"
_ALONE = "It is a whole dataset and no table, so convert it alone, outside any recipe."
_EXTRACT = "Extract it, and name the file or folder that it holds."
_BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), ("a spreadsheet", "Save the sheet as CSV.")),
    **dict.fromkeys((".xml", ".dot"), ("markup", _AS_TABLE)),
    **dict.fromkeys((".graphml", ".gml", ".gexf"), ("markup", _ALONE)),
    **dict.fromkeys((".tar", ".tgz"), ("a tar archive", _EXTRACT)),
}
_BY_FIRST_BYTES = {
    "\x89HDF": ("an HDF5 file", _AS_TABLE),
    "SQLite format 3": ("an SQLite database", _AS_TABLE),
    "Obj\x01": ("an Avro file", _AS_TABLE),
    "FEA1": ("a Feather 1 file", "Save it again with pyarrow.feather.write_feather."),
    "MATLAB ": ("a MATLAB file", _ALONE),
    "PK\x03\x04": ("a zip archive", _EXTRACT),
    "\x1f\x8b": ("compressed with gzip", "Decompress it, or add .gz to its name."),
    "\xfd7zXZ": ("compressed with xz", "Decompress it, or add .xz to its name."),
    "(\xb5/\xfd": ("compressed with zstd", "Decompress it, or add .zst to its name."),
    "\x93NUMPY": ("a compressed array", _EXTRACT),
    "PAR1\x15": ("a compressed Parquet file", _EXTRACT),
    "ARROW1\0": ("a compressed Arrow file", _EXTRACT),
}
_TEXT_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def _in_python(cause: str, path: Path, loading: str, advice: str = "In Python:") -> InputError:
    remedy = f"{advice}\n  {loading}\n  graphprep.convert(dataset, out)"
    return InputError(cause, file=path, remedy=remedy)


def _pickle(what: str, path: Path, loading: str) -> InputError:
    cause = f"it is {what}, and graphprep loads no pickle, because one can run any code"
    return _in_python(cause, path, loading, "If you trust it, load it in Python:")


def _refuse_planetoid(path: Path) -> None:
    named = _PLANETOID.fullmatch(path.name)
    if named and (named[2] != "test.index" or path.with_name(f"ind.{named[1]}.x").exists()):
        arguments = f"{str(path.parent)!r}, {named[1]!r}"
        loading = f"dataset = torch_geometric.io.read_planetoid_data({arguments})"
        raise _pickle("part of a dataset of Planetoid's pickles", path, loading)


def refuse_unread(path: Path, options: ReadOptions) -> None:
    """Called before a file is decoded as text, so that no binary file is blamed on its encoding."""
    _refuse_planetoid(path)
    suffix, name = inner_suffix(path), repr(str(path))
    is_compressed = suffix != path.suffix.lower()
    is_zip = first_bytes(path, 4) == b"PK\x03\x04"
    if suffix in (".pt", ".pth") or (is_zip and any(map(_is_torch_member, zip_names(path)))):
        raise _pickle(
            "a pickle of torch's", path, f"dataset = torch.load({name}, weights_only=False)"
        )
    if known := _BY_SUFFIX.get(suffix):
        raise InputError(f"it is {known[0]}", file=path, remedy=known[1])
    with open_text(path, "latin-1") as (text, _):
        start = text.read(1024)
    if suffix in (".pkl", ".pickle", ".gpickle") or re.match("\x80[\x02-\x05]", start):
        loading = (
            f"pandas.read_pickle({name})" if is_compressed else f"pickle.load(open({name}, 'rb'))"
        )
        raise _pickle("a pickle", path, f"dataset = {loading}")
    for mark, (what, remedy) in _BY_FIRST_BYTES.items():
        if start.startswith(mark) and ("\0" in start or _is_binary(start)):
            raise InputError(f"it is {what}", file=path, remedy=remedy)
    if options.encoding is None and _is_binary(start):
        raise InputError("it is binary, and of no known format", file=path, remedy=_LISTED)


def refuse_json(path: Path, options: ReadOptions) -> None:
    """For JSON that is not one object on each line."""
    if inner_suffix(path) != ".json":
        return
    with open_text(path, options.encoding) as (text, _):
        start = text.read(2**16).lstrip()
    name, cause = repr(str(path)), "it is JSON, and not JSON Lines with one object on each line"
    if start.startswith("["):
        raise _in_python(cause, path, f"dataset = pandas.read_json({name}, dtype=False)")
    if not re.search(r'"(nodes|links|edges)"\s*:', start):
        raise InputError(cause, file=path, remedy=_AS_TABLE)
    loading = (
        f"data = json.load(open({name}))\n  dataset = networkx.node_link_graph(data, "
        "edges='links' if 'links' in data else 'edges')"
    )
    raise _in_python(cause, path, loading, "If it is networkx's node-link data, in Python:")


def _is_torch_member(name: str) -> bool:
    return name.endswith("/data.pkl")


def _is_binary(start: str) -> bool:
    """Text in UTF-16 has zero bytes too, but no other control codes unless it says what it is."""
    if start.encode("latin-1").startswith(_TEXT_MARKS):
        return False
    has_control_codes = re.search("[\x01-\x08\x0e-\x19]", start) is not None
    return has_control_codes and ("\0" in start or len(re.findall("[\x02-\x08]", start)) > 8)
