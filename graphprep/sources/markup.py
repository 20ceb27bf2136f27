"""GML, GraphML, GEXF and Pajek files, plain or gzipped. Each is read whole, so it must fit."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from io import BufferedIOBase
from pathlib import Path

from graphprep.runtime.budget import beyond_budget
from graphprep.runtime.errors import InputError, ResourceError
from graphprep.runtime.sizes import KIB, MIB
from graphprep.sources.assembly import Assembly
from graphprep.sources.attributed import AttributedGraph, attributed_source
from graphprep.sources.io.tree import Tree, folder_tree
from graphprep.sources.landmarks import named_origin
from graphprep.sources.pajek import read_pajek
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source

_NAMES = {"gml": "GML", "graphml": "GraphML", "gexf": "GEXF", "pajek": "Pajek"}
_STARTS = {
    "gml": rb"(\s*(#|Creator\b|Version\b)[^\n]*\n)*\s*graph\s*\[",
    "graphml": rb"\s*(<[?!][^>]*>\s*)*<graphml[\s>]",
    "gexf": rb"\s*(<[?!][^>]*>\s*)*<gexf[\s>]",
    "pajek": rb"(?i)(\s*%[^\n]*\n)*\s*\*(network|vertices)\s",
}
# Measured peaks, with a margin: for each byte of the file, and for each of the marks that tell
# about how many Python objects it makes.
_BYTES_PER_BYTE = 8
_MARKS = {"gml": (b"[", 1500), "graphml": (b"<", 2200), "gexf": (b"<", 2400), "pajek": (b"\n", 700)}
# Pajek's lists and matrices have an edge in each field.
_BYTES_PER_FIELD = 450


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file


def _recognise(path: Path) -> Origin | None:
    if not path.is_file():
        return None
    try:
        with _opened(path) as file:
            start = file.read(4 * KIB).removeprefix(b"\xef\xbb\xbf")
    except (OSError, EOFError, zlib.error):
        start = b""  # Whichever reader gets the file reports the fault.
    layout = next((name for name, pattern in _STARTS.items() if re.match(pattern, start)), None)
    layout = layout or Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    return named_origin(path.name.partition(".")[0], layout, path) if layout in _NAMES else None


def _tree(path: Path, _: object) -> Tree:
    if not path.is_file():
        raise InputError("there is no such file", file=path)
    return folder_tree(path.parent, [path])


def _open(request: Request) -> Source:
    (path,), layout = request.tree.on_disk, request.recipe.layout
    if layout != "pajek" and find_spec("networkx") is None:
        cause = f"reading {_NAMES[layout]} needs networkx, which is not installed"
        raise ResourceError(cause, file=path, remedy="Run: pip install 'graphprep[networkx]'")
    request.note(f"{path}: {_NAMES[layout]}")
    assembly = Assembly(request, str(path))
    try:
        graph = _read(request, path, assembly)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        remedy = "Download or copy it again."
        raise InputError(f"it is damaged: {error}", file=path, remedy=remedy) from error
    except UnicodeDecodeError as error:
        remedy = "Convert it to UTF-8 first, for example with `iconv -f latin1 -t utf8`."
        raise InputError("it is not UTF-8 text", file=path, remedy=remedy) from error
    return attributed_source(request, assembly, graph, label_is_name=layout != "graphml")


def _read(request: Request, path: Path, assembly: Assembly) -> AttributedGraph:
    layout = request.recipe.layout
    require_room = partial(_require_room, request, path, _memory_to_read(path, layout))
    require_room(0)
    with _opened(path) as file:
        content = file.read()
    if layout == "pajek":
        return read_pajek(_text(content), assembly, require_room)
    import networkx

    from graphprep.sources import markup_repairs

    try:
        if layout == "gml":
            return markup_repairs.read_gml(networkx, _text(content))
        read = markup_repairs.read_graphml if layout == "graphml" else markup_repairs.read_gexf
        return read(networkx, content, assembly)
    except UnicodeDecodeError:
        raise
    except (
        networkx.NetworkXException, SyntaxError, ValueError, LookupError, TypeError,
        AttributeError, RuntimeError,
    ) as error:  # fmt: skip
        # Its readers check little, so bad input ends in any of these.
        cause = f"it is not valid {_NAMES[layout]}: {error!s:.200}"
        raise InputError(cause, file=path) from error


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def _memory_to_read(path: Path, layout: str) -> int:
    (mark, bytes_per_mark), needed = _MARKS[layout], 0
    with _opened(path) as file:
        while block := file.read(MIB):
            marks = block.count(mark) * bytes_per_mark
            if layout == "pajek":
                fields = block.split()
                marks += (len(fields) - fields.count(b"0")) * _BYTES_PER_FIELD
            needed += len(block) * _BYTES_PER_BYTE + marks
    return needed


def _require_room(request: Request, path: Path, for_file: int, nodes: int) -> None:
    """Pajek's nodes may have no line of their own."""
    if (needed := max(for_file, nodes * _MARKS["pajek"][1])) > request.budget.spare_bytes:
        advice = "Tables of edges and nodes are streamed, whatever their size."
        raise beyond_budget(f"reading {path}", needed, needed, advice)


FORMAT = SourceFormat(tuple(_NAMES), _tree, _open, _recognise)
