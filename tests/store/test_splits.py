"""Typed splits: the same links, whichever keys they are stored under."""

import msgspec
import numpy as np
import pytest

from graphprep import InputError
from graphprep.store.array_reader import ArrayReader
from graphprep.store.arrays import write_array
from graphprep.store.manifest import ArrayKey
from graphprep.store.splits import split_tables
from graphprep.store.type_index import TypeIndex
from tests.sampling.datasets import write_dataset

# Two links of the edge type b:y:c, whose ID is 1. The global IDs of b start at 2, those of c at 5.
HEADS, TAILS, RELATION, PAIRS = [2, 0], [1, 3], [1, 1], [[2, 1], [0, 3]]
FORMS = [
    ("b:y:c", {"edge": PAIRS}),
    ("b:y:c", {"seeds": PAIRS, "labels": [1, 0]}),
    ("b:y:c", {"target_node": TAILS, "source_node": HEADS}),
    ("_triples", {"head": HEADS, "relation": RELATION, "tail": TAILS}),
    ("_triples", {"hrt": [[2, 1, 1], [0, 1, 3]]}),
    ("_triples", {"hr": [[2, 1], [0, 1]], "t": TAILS}),
    (
        "_triples",
        {"head": HEADS, "tail": TAILS, "relation": RELATION}
        | {"head_type": [1, 1], "tail_type": [2, 2]},
    ),
]


def tables_of(out, type, arrays):
    edges = {"a:x:b": ([0], [0]), "b:y:c": ([0], [0])}
    manifest = write_dataset(out, {"a": 2, "b": 3, "c": 4}, edges).manifest
    written = [
        write_array(out, ArrayKey(role="split", split="test", type=type, name=name), np.array(ids))
        for name, ids in arrays.items()
    ]
    manifest = msgspec.structs.replace(manifest, arrays=(*manifest.arrays, *written))
    return split_tables(ArrayReader(out, manifest.hash_block_size), TypeIndex(manifest))


@pytest.mark.parametrize(("type", "arrays"), FORMS)
def test_every_form_of_links_reads_alike(out, type, arrays):
    (table,) = tables_of(out, type, arrays)
    rows = table.read(0, table.size)
    assert table.is_of_links and table.pairs(rows).tolist() == PAIRS
    assert [end.nodes.tolist() for end in rows.ends] == [[4, 2], [6, 8]]
    assert rows.edge_types.tolist() == RELATION
    assert [table.pairs(rows).tolist() for rows in table.chunks(1)] == [PAIRS[:1], PAIRS[1:]]


def test_seeds_are_one_end(out):
    (table,) = tables_of(out, "c", {"seeds": TAILS})
    (end,) = table.read(0, 2).ends
    assert not table.is_of_links and (end.ids.tolist(), end.nodes.tolist()) == (TAILS, [6, 8])


def test_negatives_are_never_among_the_links(out):
    arrays = {"edge": PAIRS, "edge_neg": [[0, 0]] * 3, "target_node_neg": [[0, 2], [1, 2]]}
    links, shared = tables_of(out, "b:y:c", arrays)
    assert (links.is_negative, list(links.negatives)) == (False, ["target_node_neg"])
    assert len(links.read(0, 2).ends) == 2
    assert shared.is_negative and shared.pairs(shared.read(0, shared.size)).tolist() == [[0, 0]] * 3


def test_hidden_answers_name_nodes_but_list_no_links(out):
    (table,) = tables_of(out, "_triples", {"hr": [[2, 1]]})
    assert (table.node_arrays, table.member_arrays) == (["hr"], ())


def test_an_id_beyond_its_own_type_is_refused(out):
    (table,) = tables_of(out, "_triples", {"hrt": [[3, 1, 3]]})
    with pytest.raises(InputError, match=r"hrt\.npy: it holds a value that is out of range"):
        table.read(0, 1)


def test_a_narrowed_table_reads_no_wide_array_that_is_not_asked_for(out):
    arrays = {"seeds": PAIRS, "labels": [1, 0], "emb": np.zeros((2, 768))}
    (table,) = tables_of(out, "b:y:c", arrays)
    assert list(table.narrowed("labels").read(0, 2).arrays) == ["seeds", "labels"]
