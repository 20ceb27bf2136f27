"""GML, GraphML and GEXF, through networkx.

Its readers refuse some ordinary files, and lose parts of others in silence. So each document is
first put in a form that they read whole, and what they give is counted against it.
"""

import copy
import io
import re
from typing import Any
from xml.etree import ElementTree

from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted
from graphprep.sources.assembly import Assembly
from graphprep.sources.attributed import AttributedGraph

_GML_TOKENS = re.compile(
    r'(?P<text>"[^"]*")|#[^\n]*|(?P<graph>\bgraph\s*\[)'
    r"|(?<![\w.])(?P<digits>\d+)(?=[eE][+-]?\d)|(?<=[ \t-])(?P<word>NaN|Inf|nan|inf)(?=\s*[]\n])"
)
_GRAPHML, _GEXF = "http://graphml.graphdrawing.org/xmlns", "http://www.gexf.net/1.2draft"


def read_gml(networkx: Any, text: str) -> AttributedGraph:
    def repaired(token: re.Match[str]) -> str:
        if token["text"]:
            return token[0].replace("\n", " ")
        if token["graph"]:
            return f"{token[0]} multigraph 1 "  # Repeated edges are refused without it.
        if token["digits"]:
            return f"{token[0]}.0"  # 1e-05 would be read as 1, and a key `e`.
        return token[0].upper() if token["word"] else ""

    lines = _GML_TOKENS.sub(repaired, text).split("\n")
    # Edges name the nodes' `id`. Labels may repeat, or be absent.
    return AttributedGraph.of(networkx.parse_gml(lines, label=None))


def read_graphml(networkx: Any, content: bytes, assembly: Assembly) -> AttributedGraph:
    root, graph = _document(content, assembly)
    for key in root.findall("key"):
        key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
        if key.get("for", "all") == "all":
            # networkx applies no default of a key for all, so nodes and edges each get their own.
            key.set("for", "node")
            root.append(twin := copy.deepcopy(key))
            twin.attrib |= {"for": "edge", "id": f"{key.get('id')} of edges"}
    for parent in (*root.iter("node"), *root.iter("edge"), *root.iter("key")):
        for child in [*parent.findall("data"), *parent.findall("default")]:
            if not len(child) and not (child.text or "").strip():
                parent.remove(child)  # An empty value is a missing one.
    default = "true" if graph.get("edgedefault") == "directed" else "false"
    flags = [edge.attrib.pop("directed", default) for edge in graph.findall("edge")]
    is_directed = _unify(graph, [flag in ("true", "1") for flag in flags])
    graph.set("edgedefault", "directed" if is_directed else "undirected")
    read = networkx.read_graphml(_stream(root, _GRAPHML), force_multigraph=True)
    return _counted(read, root, assembly)


def read_gexf(networkx: Any, content: bytes, assembly: Assembly) -> AttributedGraph:
    root, graph = _document(content, assembly)
    graph.attrib.setdefault("timeformat", "double")
    if any(element.tag.startswith("{") for element in graph.iter()):
        assembly.leave_out("viz", "how the graph is drawn")
    default, edges = graph.get("defaultedgetype"), graph.find("edges")
    if edges is not None:
        kinds = [edge.attrib.pop("type", default) for edge in edges.findall("edge")]
        is_directed = _unify(edges, [kind == "directed" for kind in kinds])
        graph.set("defaultedgetype", "directed" if is_directed else "undirected")
    read = networkx.read_gexf(_stream(root, _GEXF))
    del read.graph["mode"]
    return _counted(read, root, assembly)


def _document(content: bytes, assembly: Assembly) -> tuple[Any, Any]:
    """The root and its one graph, without the namespace, which differs between versions."""
    root = ElementTree.fromstring(content)
    namespace = root.tag[: root.tag.find("}") + 1]
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
    if len(graphs := root.findall("graph")) != 1:
        remedy = "Save each graph in a file of its own." if graphs else None
        raise InputError(f"it holds {len(graphs)} graphs", file=assembly.name, remedy=remedy)
    for edge in root.iter("edge"):
        # networkx would merge edges that share their ends and their ID.
        if edge.attrib.pop("id", None) is not None:
            assembly.leave_out("the edges' id", "edges are numbered")
    return root, graphs[0]


def _unify(parent: Any, are_directed: list[bool]) -> bool:
    """Whether the graph is directed. If so, each undirected edge becomes two directed ones."""
    if not any(are_directed):
        return False
    for edge, is_directed in zip(parent.findall("edge"), are_directed, strict=True):
        if not is_directed and edge.get("source") != edge.get("target"):
            parent.append(mirror := copy.deepcopy(edge))
            mirror.attrib |= {"source": edge.get("target"), "target": edge.get("source")}
    return True


def _stream(root: Any, namespace: str) -> io.BytesIO:
    root.set("xmlns", namespace)
    return io.BytesIO(ElementTree.tostring(root))


def _counted(read: Any, root: Any, assembly: Assembly) -> AttributedGraph:
    ids, edges = [node.get("id") for node in root.iter("node")], list(root.iter("edge"))
    if None in ids or any(None in (edge.get("source"), edge.get("target")) for edge in edges):
        raise InputError("a node has no id, or an edge lacks an end", file=assembly.name)
    if repeats := len(ids) - len(set(ids)):
        raise InputError(f"it repeats the IDs of {counted(repeats, 'node')}", file=assembly.name)
    if not all(id in read for id in ids) or read.number_of_edges() != len(edges):
        cause = "networkx cannot read all of it: it has nested graphs, or edges that share a key"
        raise InputError(cause, file=assembly.name, remedy="Export it as one flat graph.")
    if added := len(read) - len(ids):
        warn(f"{assembly.name}: its edges name {counted(added, 'node')} that it does not declare")
    return AttributedGraph.of(read)
