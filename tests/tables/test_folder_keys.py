"""Tables partitioned by folder, as pyarrow writes them."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pytest
from typer.testing import CliRunner

import graphprep
from graphprep.cli.app import app
from tests.tables.helpers import assert_valid, by_id, convert, edges_of, write

EDGES = {
    "src": ["ann", "bob", "cy", "ann", "cy"],
    "dst": ["bob", "cy", "ann", "cy", "bob"],
    "relation": ["likes", "likes", "is fond of", "likes", "is fond of"],
    "year": [2024, 999, 2024, 2023, 2023],
    "license": ["MIT", "a/b=c é", None, "007", "x.md"],
}


def save(folder, columns, keys, format="parquet"):
    table = pa.table(columns)
    pyarrow.dataset.write_dataset(
        table, folder, format=format, partitioning=keys, partitioning_flavor="hive"
    )
    return folder


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["relation", "year"], ["license"], ["src"]], ids="-".join)
def test_keys_are_columns(tmp_path, out, format, keys):
    folder = save(tmp_path / "seed=1" / "edges", EDGES, keys, format)
    dataset = convert(folder, out, relation="relation")
    assert edges_of(dataset, "year", "license") == sorted(
        (src, dst, f"node:{relation}:node", year, license or "")
        for src, dst, relation, year, license in zip(*EDGES.values(), strict=True)
    )
    assert dataset.edge_data["node:likes:node"].keys() == {"year", "license"}
    assert_valid(dataset, folder)


def test_a_drafted_recipe_takes_a_partitioned_folder_for_one_table(tmp_path, out):
    nodes = {"id": ["ann", "bob", "cy"], "label": [1, 0, 1], "split": ["train", "test", "train"]}
    save(tmp_path / "data/nodes", nodes, ["split", "label"])
    save(tmp_path / "data/edges", EDGES, ["relation"])
    drafted = tmp_path / "recipe.toml"
    result = CliRunner().invoke(app, ["init", str(tmp_path / "data"), "-o", str(drafted)])
    assert result.exit_code == 0, result.output
    dataset = convert(drafted, out)
    assert list(dataset.edge_types) == ["node:is fond of:node", "node:likes:node"]
    (type,) = dataset.node_types
    assert by_id(dataset, "label", type) == {"ann": 1, "bob": 0, "cy": 1}
    seeds = dataset.splits["test"][type]["seeds"]
    assert np.array_equal(seeds, dataset.local_ids(type, ["bob"]))


def test_a_key_that_the_files_hold_too_is_read_from_them(tmp_path, out):
    shards = {f"e/n={n}/part_csv": f"src,dst,n\n1,{n},{n}.5\n" for n in (2, 3)}
    write(tmp_path, **shards)
    assert edges_of(convert(tmp_path / "e", out), "n") == [("1", "2", 2.5), ("1", "3", 3.5)]


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"e/day=1/part_csv": "1,2\n", "e/day=2/part_csv": "3,4\n"}, r"keys \(day\) are left out"),
        ({"e/part_csv": "1,2\n3,4\n", "e/_delta_log/0_json": "{}"}, "is a Delta table"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, out, files, warning):
    write(tmp_path, **files)
    with pytest.warns(graphprep.GraphprepWarning, match=warning):
        assert edges_of(convert(tmp_path / "e", out)) == [("1", "2"), ("3", "4")]
