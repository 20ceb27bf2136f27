"""What people call things in headers and file names."""

import re

from graphprep.tables.names import SPLITS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The names of a source and a destination column, the surest pair first.
END_PAIRS = (
    *(("src", target) for target in ("dst", "dest", "target", "tgt")),
    *(("source", target) for target in ("target", "destination", "dest")),
    ("from", "to"),
    ("head", "tail"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("subject", "object"),
    ("start", "end"),
)
ENTITIES = _set("""
    account actor airport artist author book customer disease drug gene item movie page paper person
    product protein song tag user
""")
IDS = _set("id node vertex idx index nid vid")
RELATIONS = _set("relation relationship rel predicate etype")
LABELS = _set("label class class_label category target_class")
# Whole names, as Gremlin, Neo4j and others write them.
NODE_TYPES = frozenset({"~label", ":label", "node_type", "nodetype", "ntype"})
RELATION_COLUMNS = RELATIONS | {"~label", ":type", "edge_type", "rel_type", "relationshiptype"}
# The remaining sets, up to SUFFIXES, hold words of file names.
EDGE_FILES = _set("edge edges edgelist rel rels relationships link links cites triples adj")
NODE_FILES = _set("node nodes vertices content label labels feat feats feature features target x y")
FILE_WORDS = EDGE_FILES | NODE_FILES | set(SPLITS)
# These words of a file's name never name a node type or a relation.
GENERIC = FILE_WORDS | _set("part data table latest all raw graph index")
SUFFIXES = _set("csv tsv txt gz gzip bz xz zst zip parquet snappy npy npz mtx")
HEADINGS = IDS.union(*END_PAIRS, ENTITIES, RELATIONS, LABELS) | _set("""
    buyer child cited citing code date edge employee entity followee follower friend key left
    manager name parent rating receiver recipient right score seller sender split time timestamp
    type value weight
""")


def tokens(name: str) -> list[str]:
    """`FromNodeId` and `from_node_id2` both give from, node, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
