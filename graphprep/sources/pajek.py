"""Pajek's .net files.

networkx's reader is not used. It merges nodes that share a label, takes a second section's heading
for an edge, and needs a line for every node.
"""

import re
from collections.abc import Callable, Hashable
from typing import Any

from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import excerpt
from graphprep.sources.assembly import Assembly
from graphprep.sources.attributed import AttributedEdge, AttributedGraph

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
# These sections of a project file hold one value for each node.
_NODE_SECTIONS = {"*partition": int, "*vector": float, "*permutation": int}


def read_pajek(
    text: str, assembly: Assembly, require_room: Callable[[int], None]
) -> AttributedGraph:
    """`require_room` is given the number of nodes, which may have no lines of their own."""
    reader = _PajekReader(assembly, require_room)
    for number, line in enumerate(text.split("\n"), 1):
        fields = [quoted or bare for quoted, bare in _FIELD.findall(line)]
        try:
            if fields and not line.lstrip().startswith("%"):
                reader.read(fields)
        except (ValueError, IndexError) as error:
            reason = "too few fields" if isinstance(error, IndexError) else error
            cause = f"{excerpt(line.strip())} is not valid Pajek: {reason}"
            raise InputError(cause, file=assembly.name, place=f"line {number:,}") from None
    return AttributedGraph(reader.nodes, reader.edges, {})


class _PajekReader:
    def __init__(self, assembly: Assembly, require_room: Callable[[int], None]) -> None:
        self._assembly, self._require_room = assembly, require_room
        self.nodes: dict[Hashable, dict[str, Any]] = {}
        self.edges: list[AttributedEdge] = []
        self._section, self._title, self._lines = "", "", 0
        # The number of nodes of the first kind, in a two-mode network.
        self._first_mode = 0
        self._relation: dict[str, int] = {}

    def read(self, fields: list[str]) -> None:
        if fields[0].startswith("*"):
            self._start(fields[0].lower(), fields[1:])
            return
        self._lines += 1
        if self._section == "*vertices":
            self._vertex(fields)
        elif self._section in ("*arcs", "*edges"):
            weight = _numbers(fields[2:3])
            self._edge(fields[0], fields[1], {"weight": weight[0]} if weight else {})
            self._leave_out(fields[2 + len(weight) :])
        elif self._section in ("*arcslist", "*edgeslist"):
            for neighbour in fields[1:]:
                self._edge(fields[0], neighbour, {})
        elif self._section == "*matrix":
            if len(fields) != len(self.nodes) - self._first_mode:
                raise ValueError(f"expected {len(self.nodes) - self._first_mode:,} values")
            for node, entry in enumerate(map(float, fields), self._first_mode + 1):
                if entry:
                    self._edge(self._lines, node, {"weight": entry})
        elif self._section in _NODE_SECTIONS:
            value = _NODE_SECTIONS[self._section](fields[0])
            self.nodes[self._node(self._lines)][self._title] = value
        else:
            raise ValueError("it belongs to no section")

    def _start(self, section: str, rest: list[str]) -> None:
        if section == "*vertices" and self._section in _NODE_SECTIONS:
            if int(rest[0]) != len(self.nodes):
                raise ValueError(f"the network has {len(self.nodes):,} nodes")
            return
        if section in ("*network", "*vertices") and self.nodes:
            raise ValueError("it starts a second network; save each in a file of its own")
        if section == "*vertices":
            self._require_room(int(rest[0]))
            self.nodes = {node: {} for node in range(1, int(rest[0]) + 1)}
            self._first_mode = int(rest[1]) if rest[1:] else 0
            if self._first_mode:
                for node, attributes in enumerate(self.nodes.values()):
                    attributes["bipartite"] = int(node >= self._first_mode)
        elif section in _EDGE_SECTIONS:
            is_numbered = bool(rest) and rest[0].startswith(":")
            self._relation = {"relation": int(rest[0][1:])} if is_numbered else {}
        elif section in _NODE_SECTIONS:
            self._title = "_".join(re.findall(r"\w+", " ".join([section, *rest])))
        elif section != "*network":
            raise ValueError("graphprep does not read such a section; remove it")
        self._section, self._lines = section, 0

    def _vertex(self, fields: list[str]) -> None:
        attributes, position = self.nodes[self._node(fields[0])], _numbers(fields[2:5])
        attributes.update(zip(("label",), fields[1:], strict=False))
        attributes.update(zip("xyz", position, strict=False))
        self._leave_out(fields[2 + len(position) :])

    def _edge(self, source: str | int, destination: str | int, attributes: dict[str, Any]) -> None:
        ends, is_directed = (
            (self._node(source), self._node(destination)),
            "edges" not in self._section,
        )
        self.edges.append(AttributedEdge(*ends, attributes | self._relation, is_directed))

    def _node(self, field: str | int) -> int:
        if int(field) not in self.nodes:
            raise ValueError(f"*Vertices gives the nodes 1 to {len(self.nodes):,}, and not {field}")
        return int(field)

    def _leave_out(self, fields: list[str]) -> None:
        if fields:
            self._assembly.leave_out(f"further fields in {self._section}", "drawing or time spans")


def _numbers(fields: list[str]) -> list[float]:
    """The leading fields that are numbers."""
    numbers = []
    for field in fields:
        try:
            numbers.append(float(field))
        except ValueError:
            break
    return numbers
