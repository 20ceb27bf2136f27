"""What people call the arrays of a graph, and which arrays of a file have no role yet."""

import re
from dataclasses import dataclass

from graphprep.runtime.doubts import doubt
from graphprep.sources.arrays.members import NamedArray
from graphprep.sources.protocol import Request

# In order of preference, in lower case and without underscores.
_SPELLINGS = {
    "matrix": "adj adjmatrix adjacency adjacencymatrix network a net graph w",
    "pairs": "edgeindex edges edgelist edge links",
    "sources": "src source sources senders row edgesrc u",
    "destinations": "dst destination targets receivers col edgedst v target",
    "features": "x feat feats feature features nodefeat nodefeats nodefeatures attr attrs "
    "attrmatrix attributes attrb fea",
    "labels": "y label labels nodelabel nodelabels target group gnd class",
    "node names": "nodenames nodename nodeids nodeid",
    "class names": "classnames labelnames",
    "count": "numnodes",
}
_SPLIT = re.compile(
    r"(?:edge|node)?(?:idx|mask)?(train|val|test)(?:ing|id|idation)??"
    r"(?:edge|node)?(?:masks?|idx|index|indices|ids?|nodes)?"
)


def spelled(name: str) -> str:
    """A field of a struct counts by its own name."""
    return name.rpartition(".")[2].lower().replace("_", "")


def split_named(name: str) -> str | None:
    match = _SPLIT.fullmatch(spelled(name))
    # On its own, `val` is as often the values beside `row` and `col`.
    return match[1].replace("val", "valid") if match and match[0] != "val" else None


def is_held_out(name: str) -> bool:
    return name != "val" and bool(re.search("test|valid|(?<![a-z])val(?![a-z])", name.lower()))


def is_called(name: str, *roles: str) -> bool:
    return any(spelled(name) in _SPELLINGS[role].split() for role in roles)


@dataclass
class ArrayNames:
    request: Request
    file: str
    # An array leaves this as soon as it has a role.
    arrays: dict[str, NamedArray]
    # The reason for each member that is left out unread.
    unread: dict[str, str]
    from_matlab: bool = False
    # The format adds the reverse of each listed edge.
    is_undirected: bool = False

    def find(self, role: str) -> str | None:
        names = {spelled(name): name for name in reversed(self.arrays)}
        return next((names[word] for word in _SPELLINGS[role].split() if word in names), None)

    def take(self, role: str, meaning: str) -> NamedArray | None:
        name = self.find(role)
        return None if name is None else self.use(name, meaning)

    def use(self, name: str, meaning: str) -> NamedArray:
        self.request.note(f"  {name}: {meaning}")
        return self.arrays.pop(name)

    def edge_column(self, name: str) -> str:
        if spelled(name) in ("edgeattr", "edgefeat", "edgefeatures", "edgeattrmatrix"):
            return "feat"
        return "weight" if re.fullmatch("(edge)?weights?", spelled(name)) else name

    def unread_with_roles(self) -> list[str]:
        return [n for n in self.unread if is_called(n, "features", "labels") or split_named(n)]

    def first_id(self, what: str, low: float, high: float, count: int | None) -> int:
        """Whether IDs from `low` to `high` count `count` nodes from 0 or from 1."""
        if low < 1:
            return 0
        if high == count or (count is None and self.from_matlab):
            self.request.note(f"  {what} count the nodes from 1, and are stored from 0")
            return 1
        if self.from_matlab:
            doubt(
                f"{what} name neither node 0 nor node {count:,}; they are taken to count from 1, "
                "as MATLAB does. If they count from 0, save the arrays as .npz",
                file=self.file,
            )
            return 1
        return 0
