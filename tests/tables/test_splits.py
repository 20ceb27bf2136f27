"""Splits from files, a column or fractions, and that link splits do not leak."""

import numpy as np
import pytest

import graphprep
from graphprep import InputError
from tests.raw_data import files_of
from tests.tables.helpers import assert_valid, convert, edges_of, originals, recipe, use_budget

FRACTIONS = "[splits]\nfractions = { train = 0.7, valid = 0.1, test = 0.2 }\n"


def listed(dataset, split):
    ids = np.array(originals(dataset))
    (arrays,) = dataset.splits[split].values()
    pairs = arrays["edge"] if "edge" in arrays else np.c_[arrays["head"], arrays["tail"]]
    return list(map(tuple, ids[pairs].tolist()))


@pytest.mark.parametrize("relations", ["", "relation_column = 2\n"])
def test_fractions_keep_a_pair_together(tmp_path, out, monkeypatch, relations):
    rng = np.random.default_rng(0)
    rows = [(f"n{a}", f"n{b}", f"r{r}") for a, b, r in rng.integers(0, [40, 40, 3], (1500, 3))]
    table = "src,dst,rel,row\n" + "".join(f"{','.join(row)},{at}\n" for at, row in enumerate(rows))
    text = f'[[edge_tables]]\nfiles = "e.csv"\ncolumns.row = 3\n{relations}{FRACTIONS}'
    path = recipe(tmp_path, text, e_csv=table)
    dataset = convert(path, out, reverse_edges=True)
    assert dataset.manifest.task.kind == ("completion" if relations else "prediction")

    splits = {name: listed(dataset, name) for name in ("train", "valid", "test")}
    assert sorted(pair for pairs in splits.values() for pair in pairs) == sorted(
        r[:2] for r in rows
    )
    assert [len(pairs) for pairs in splits.values()] == pytest.approx([1050, 150, 300], abs=8)
    unordered = [set(map(frozenset, pairs)) for pairs in splits.values()]
    assert sum(map(len, unordered)) == len(set.union(*unordered))
    both_ways = splits["train"] + [pair[::-1] for pair in splits["train"]]
    assert [edge[:2] for edge in edges_of(dataset)] == sorted(both_ways)
    assert all({*edge[:2]} == {*rows[edge[-1]][:2]} for edge in edges_of(dataset, "row"))
    (held_out,) = dataset.splits["test"].values()
    assert [rows[at][:2] for at in held_out["row"]] == splits["test"]
    assert_valid(dataset, path)

    use_budget(monkeypatch, 20_000, 4000)
    assert files_of(convert(path, tmp_path / "tight", reverse_edges=True).path) == files_of(out)
    other = convert(recipe(tmp_path, text + "seed = 1"), tmp_path / "other")
    assert listed(other, "test") != splits["test"]


def test_stated_link_splits_are_kept_and_their_leaks_counted(tmp_path, out):
    table = "src,dst,split\na,b,train\nb,a,test\nb,c,Train\nc,d,dev\nb,c,test\n"
    path = recipe(tmp_path, '[[edge_tables]]\nfiles = "e.csv"\nsplit_column = "split"', e_csv=table)
    with pytest.warns(graphprep.GraphprepWarning, match="hold 2 held-out edges"):
        dataset = convert(path, out)
    assert edges_of(dataset) == [("a", "b"), ("b", "c")]
    assert (listed(dataset, "valid"), listed(dataset, "test")) == (
        [("c", "d")],
        [("b", "a"), ("b", "c")],
    )
    recipe(tmp_path, path.read_text().split('"tables"')[1], e_csv=table + "a,d,\n")
    with pytest.raises(InputError, match="line 7: the split in 'split' is empty"):
        convert(path, out)


def test_triples_of_several_node_types(tmp_path, out):
    text = (
        '[[edge_tables]]\nfiles = "e.csv"\nsrc_type_column = 0\nsrc = 1\nrelation_column = 2\n'
        "dst_type_column = 3\ndst = 4\nsplit_column = 5\nheader = false"
    )
    path = recipe(tmp_path, text, e_csv="drug,x,treats,ill,x,train\nill,y,like,ill,x,test\n")
    dataset = convert(path, out)
    assert dataset.edge_types == ["drug:treats:ill", "ill:like:ill"]
    stored = {name: array.tolist() for name, array in dataset.splits["test"]["_triples"].items()}
    assert stored == {"head": [1], "tail": [0], "relation": [1], "head_type": [1], "tail_type": [1]}
    assert_valid(dataset, path)


NODES = (
    '[[node_tables]]\nfiles = "n.csv"\nid = 0\ncolumns.label = 1\n'
    '[[edge_tables]]\nfiles = "e.csv"\n'
)
FILES = {
    "n_csv": "id,class\n" + "".join(f"n{n},{'ab'[n % 2] * (n >= 20)}\n" for n in range(120)),
    "e_csv": "from,to\nn1,n2\n",
}


def test_fractions_divide_the_labelled_nodes_exactly(tmp_path, out):
    path = recipe(tmp_path, NODES + FRACTIONS.replace("0.7", "0.5"), **FILES)
    dataset = convert(path, out)
    seeds = [split["node"]["seeds"].tolist() for split in dataset.splits.values()]
    assert list(map(len, seeds)) == [50, 10, 20] and min(map(min, seeds)) >= 20
    # A seed must give the same split in every release.
    assert seeds[1] == [22, 29, 61, 62, 74, 75, 92, 105, 115, 118]
    assert_valid(dataset, path)


def test_node_splits_from_files(tmp_path, out):
    splits = '[splits]\nfiles = { train = "train.txt", val = "val.csv" }'
    path = recipe(
        tmp_path, NODES + splits, train_txt="n50\nn21\n", val_csv="node_id\nn30\n", **FILES
    )
    dataset = convert(path, out)
    assert {s: t["node"]["seeds"].tolist() for s, t in dataset.splits.items()} == {
        "train": [50, 21],
        "valid": [30],
    }
    assert_valid(dataset, path)
    recipe(tmp_path, NODES + splits, train_txt=",id\n0,n50\n1,n30\n")
    with pytest.raises(InputError, match="the splits list 1 node more than once: 'n30'"):
        convert(path, out)
    recipe(tmp_path, NODES + splits, train_txt="n50\nn999\n")
    with pytest.raises(InputError, match=r"train\.txt: 1 dangling ID in 1 row.*'n999'"):
        convert(path, out, dangling="add")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRACTIONS.replace("0.7", "0.8"), "add up to more than 1"),
        (FRACTIONS.replace("0.7", "0.6"), "must have `train` and add up to 1"),
        ('split = "train"\n' + FRACTIONS, "both fractions and edge tables with splits"),
        ('split = "test"\n', "none of its edges is in the train split"),
        ('[task]\nlevel = "graph"\nkind = "binary"', "must be node or link"),
    ],
)
def test_splits_that_cannot_work(tmp_path, out, text, message):
    with pytest.raises(InputError, match=message):
        convert(recipe(tmp_path, f'[[edge_tables]]\nfiles = "e.csv"\n{text}', **FILES), out)
