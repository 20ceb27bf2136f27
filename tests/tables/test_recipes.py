"""Recipes of several tables: types, columns, labels and their errors."""

import json
import shutil

import numpy as np
import pytest

import graphprep
from graphprep import InputError
from tests.expected_warnings import may_warn
from tests.raw_data import files_of
from tests.tables.helpers import assert_valid, by_id, convert, edges_of, originals, recipe, write

SHOP = """
[[node_tables]]
files = "users.csv"
type = "user"
id = "id"
columns.feat = { first = "f0", last = "f1" }

[[node_tables]]
files = "items.csv"
type = "item"
id = 0

[[node_tables]]
files = "labels.csv"
type = "user"
id = 0
columns.label = { from = "tier", vocabulary = ["gold", "basic", "unused"] }
split_column = "split"

[[edge_tables]]
files = ["buys1.csv"]
src_type = "user"
dst_type = "item"
relation = "buys"
columns.price = 2

[[edge_tables]]
files = "events.csv"
src = "who"
dst = "what"
src_type = "user"
dst_type_column = "kind"
relation_column = "verb"
columns = { price = "price", note = "note" }
"""
SHOP_FILES = {
    "users_csv": "id,f0,f1\n7,1,2\n5,3,4.5\n9,5,6\n",
    "items_csv": "id\n5\n7\n",
    "labels_csv": "id,tier,split\n9,gold,Val\n7,basic,train\n",
    "buys1_csv": "user,item,price\n7,5,10\n5,5,20\n",
    "events_csv": "who,verb,kind,what,price,note\n9,buys,item,7,2.5,gift\n7,a:b,user,5,,hi\n",
}


def test_types_by_file_and_by_column(tmp_path, out):
    path = recipe(tmp_path, SHOP, **SHOP_FILES)
    dataset = convert(path, out)
    assert originals(dataset, "user") == ["7", "5", "9"] and originals(dataset, "item") == [
        "5",
        "7",
    ]
    buys = "user:buys:item"
    assert edges_of(dataset) == [
        ("5", "5", buys),
        ("7", "5", "user:a%3Ab:user"),
        ("7", "5", buys),
        ("9", "7", buys),
    ]
    assert dataset.edge_data[buys]["price"].tolist() == [10, 20, 2.5]
    assert list(dataset.edge_data[buys]["note"]) == ["", "", "gift"]
    assert list(dataset.edge_data["user:a%3Ab:user"]) == ["note"]
    assert by_id(dataset, "label", "user") == {"7": 1, "5": -1, "9": 0}
    assert dataset.vocabulary("user") == ("gold", "basic", "unused")
    task = dataset.manifest.task
    assert (task.kind, task.num_classes, task.node_type) == ("multiclass", 3, "user")
    assert {s: t["user"]["seeds"].tolist() for s, t in dataset.splits.items()} == {
        "train": [0],
        "valid": [2],
    }
    assert_valid(dataset, path)
    with pytest.raises(InputError, match="name one of the node types: item, user"):
        dataset.original_ids()
    with pytest.raises(InputError, match="no vocabulary"):
        dataset.vocabulary("user", "feat")
    with pytest.raises(InputError, match="is text"):
        graphprep.BatchLoader(
            convert(write(tmp_path, e_csv="from,to\na,b\n"), out),
            [0],
            fanouts=[1],
            features=["_original_id"],
            label=None,
        )


def test_every_transform_applies_and_text_survives_another_conversion(tmp_path, out):
    path = recipe(tmp_path, SHOP, **SHOP_FILES)
    options = {"reverse_edges": True, "self_loops": "add"}
    dataset = convert(path, out, **options)
    assert list(dataset.edge_data["user:a%3Ab:user"]["note"]) == ["hi", "", "", ""]
    assert_valid(dataset, path)
    again = convert(out, tmp_path / "again", feature_dtype="float16")
    assert edges_of(again, "note") == edges_of(dataset, "note")
    assert again.vocabulary("user") == dataset.vocabulary("user")
    assert_valid(again, out)


def test_a_rerun_is_up_to_date_and_validation_notices_other_data(tmp_path, out):
    path = recipe(
        tmp_path / "a",
        SHOP.replace('"items.csv"', json.dumps(str(tmp_path / "a/items.csv"))),
        **SHOP_FILES,
    )
    before = files_of(convert(path, out).path)
    assert str(tmp_path).encode() not in (out / "manifest.json").read_bytes()
    assert graphprep.convert(path, out).up_to_date
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b")
    recipe(moved, SHOP)
    assert graphprep.convert(moved / "recipe.toml", out).up_to_date
    assert graphprep.estimate(path).output_bytes == sum(
        len(d) for p, d in before.items() if p.suffix == ".npy"
    )
    for name, old, new, check in (
        ("buys1_csv", "5,5,20", "5,7,20", "raw-edges"),
        ("users_csv", "4.5", "4.75", "raw-columns"),
        ("events_csv", "gift", "gifT", "raw-columns"),
        ("labels_csv", "9,gold,Val\n7,basic,train", "9,gold,train\n7,basic,val", "raw-splits"),
    ):
        write(moved, **SHOP_FILES | {name: SHOP_FILES[name].replace(old, new)})
        assert [failure.name for failure in graphprep.validate(out, raw=moved).failures] == [check]
        with pytest.raises(InputError, match="made from other data"):
            graphprep.convert(moved / "recipe.toml", out)
    assert files_of(out) == before


def one_column(tmp_path, out, cells, spec='"c"', name="c", task=""):
    rows = "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
    text = (
        f'{task}\n[[node_tables]]\nfiles = "n.csv"\nid = 0\n'
        f'columns.{name} = {spec}\n[[edge_tables]]\nfiles = "e.csv"'
    )
    return convert(recipe(tmp_path, text, n_csv=f"id;c\n{rows}", e_csv="0,1\n"), out)


@pytest.mark.parametrize(
    ("cells", "spec", "dtype", "values"),
    [
        (["1", "-2"], '"c"', "int32", [1, -2]),
        (["1", str(2**62 + 1)], '"c"', "int64", [1, 2**62 + 1]),
        (["1", "0.5"], '"c"', "float32", [1, 0.5]),
        (["1700000000.25", "1"], '"c"', "float64", [1700000000.25, 1]),
        (["1e-300", "inf"], '"c"', "float64", [1e-300, np.inf]),
        pytest.param(
            ["16777217", "NA"],
            '"c"',
            "float64",
            [16777217, np.nan],
            marks=may_warn("c of node has 1 missing value"),
        ),
        (["TRUE", "false"], '"c"', "bool", [True, False]),
        (["1.0", "2"], '{ from = "c", dtype = "uint8" }', "uint8", [1, 2]),
        (["1", "2"], '{ from = ["c"] }', "int32", [[1], [2]]),
        (["01234", "7"], '"c"', "uint8", ["01234", "7"]),
        (["NA", "EU", ""], '{ from = "c", kind = "category" }', "int32", [1, 0, -1]),
    ],
)
def test_a_columns_dtype_loses_nothing(tmp_path, out, cells, spec, dtype, values):
    dataset = one_column(tmp_path, out, cells, spec)
    assert dataset.manifest.find("node_data", "c", "node").dtype == dtype
    np.testing.assert_equal(list(by_id(dataset, "c").values()), values)


@pytest.mark.parametrize(
    ("cells", "spec", "message"),
    [
        (["1", "300"], '{ from = "c", dtype = "uint8" }', "holds 300, which does not fit in uint8"),
        (["1", "1.5"], '{ from = "c", dtype = "int32" }', "has fractions"),
        (["1", "null"], '{ from = "c", dtype = "int32" }', "has missing values"),
        (["1", "1e9"], '{ from = "c", dtype = "float16" }', "does not fit in float16"),
        ([str(2**53 + 1), "NA"], '"c"', "which its missing values need"),
        (["1", "2", "x"], '"c"', "line 4: 'x' in 'c' is not a number"),
        (["1 2", "3"], '{ from = "c", kind = "list" }', "line 3: the list in 'c' has 1 values"),
        (["a", "b"], '{ from = "c", vocabulary = ["a"] }', "1 word outside its vocabulary: 'b'"),
        (["1", "2"], '"cc"', "no column 'cc'.*\nDid you mean c?"),
        (["1", "2"], "2", "Positions count from 0 to 1"),
    ],
)
def test_a_column_that_does_not_fit_is_refused(tmp_path, out, cells, spec, message):
    with pytest.raises(InputError, match=message):
        one_column(tmp_path, out, cells, spec)


@pytest.mark.parametrize(
    ("cells", "stated", "kind", "values"),
    [
        (["2", "", "0"], None, "multiclass", [2, -1, 0]),
        (["2.0", "nan", "0.0"], "multiclass", "multiclass", [2, -1, 0]),
        (["0.5", "", "1"], None, "regression", [0.5, np.nan, 1]),
        (["20", "7", "0"], "regression", "regression", [20, 7, 0]),
    ],
)
def test_labels_make_the_task(tmp_path, out, cells, stated, kind, values):
    task = f'task = {{ level = "node", kind = "{stated}" }}' if stated else ""
    dataset = one_column(tmp_path, out, cells, name="label", task=task)
    assert (dataset.manifest.task.kind, dataset.manifest.task.num_classes) == (
        kind,
        3 if kind == "multiclass" else None,
    )
    np.testing.assert_equal(dataset.node_data["node"]["label"].tolist(), values)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("src_type = ", "scr_type = ", r"`scr_type` in edge_tables\[0\]\nDid you mean `src_type`"),
        ("first", "frist", r"in node_tables\[0\].columns.feat\nDid you mean `first`"),
        ("[[edge_tables]]", "[[edge_table]]", "Did you mean `edge_tables`"),
        ('src = "who"', 'source = "who"', "Did you mean `src`"),
        ("columns.price", "columns._price", "Only generated columns start with `_`"),
        (', last = "f1"', "", "needs `from`, or `first` and `last`"),
        ('relation = "buys"', 'relation = "buys"\nrelation_column = 0', "exclude each other"),
        ('dst_type = "item"\n', "", "does not say which its edges join"),
        ('"items.csv"', '"item.csv"', "item.csv: there is no such file"),
        ("columns.label", "columns.feat", "two tables give user a column feat"),
        ('relation = "buys"', f'relation = "{"é" * 50}"', "too long for a file"),
    ],
)
def test_recipe_errors(tmp_path, out, old, new, message):
    with pytest.raises(InputError, match=message):
        convert(recipe(tmp_path, SHOP.replace(old, new, 1), **SHOP_FILES), out)
    assert not out.exists()


def test_options_that_do_not_apply_are_refused(tmp_path, out, arxiv):
    path = recipe(tmp_path, SHOP, **SHOP_FILES)
    with pytest.raises(InputError, match="takes no --src"):
        convert(path, out, src=1)
    with pytest.raises(InputError, match="--separator is for tables of your own"):
        convert("ogbn-arxiv", out, raw=arxiv, separator=";")
    with pytest.raises(InputError, match="--decimal cannot be ';'"):
        convert(path, out, decimal=";")
    with pytest.raises(InputError, match="no text encoding is named 'rot13'"):
        convert(path, out, encoding="rot13")
    with pytest.raises(TypeError, match="'dedupe'"):
        convert(path, out, dedupe=True)


def test_names_from_the_data_stay_inside_the_output(tmp_path, out):
    text = (
        '[[node_tables]]\nfiles = "n.csv"\nid = 0\ntype_column = 1\n[[edge_tables]]\n'
        'files = "e.csv"\nrelation_column = 2\ncolumns.w = 3'
    )
    path = recipe(
        tmp_path,
        text,
        n_csv="id,type\na,..\nb,_graphs\n",
        e_csv="src,dst,rel,w\na,b,../../[red]x,1\n",
    )
    dataset = convert(path, out)
    assert edges_of(dataset, "w") == [("a", "b", 1)]
    assert dataset.edge_types == ["..:../../[red]x:%5Fgraphs"]
    assert sorted(p.name for p in tmp_path.iterdir()) == ["e.csv", "n.csv", out.name, "recipe.toml"]
    assert_valid(dataset, path)

    recipe(tmp_path, text + '\nsrc_type = "_graphs"')
    with pytest.raises(InputError, match="an end that should be _graphs is"):
        convert(path, out)


def test_too_many_relations_are_refused(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst,rel\n" + "".join(f"1,2,r{n}\n" for n in range(2**16 + 1)))
    with pytest.raises(InputError, match="more relations than the limit of 65,536"):
        convert(path, out, relation="rel")
