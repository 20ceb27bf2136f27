"""`convert`, `init` and `sample` on users' files, from the command line."""

import tomllib

import numpy as np
import pytest

import graphprep
from tests.cli.helpers import document, run
from tests.expected_warnings import splits_leak
from tests.raw_data import real
from tests.tables.helpers import by_id, convert, edges_of, write


def test_convert_says_how_it_read_the_file(tmp_path, out):
    edges = write(tmp_path, e_tsv="# note\nkind\tb\ta\tw\nr\t2\t10\t0,5\n# more\ns\t30\t2\t1,25\n")
    flags = ("--src", "A", "--dst", 1, "--relation", "kind")
    assert run("convert", edges, "-o", out, *flags).stdout.splitlines()[:4] == [
        f"{edges}: tab-separated text, 4 columns, header on line 2, decimal commas",
        "  sources in 'a'; destinations in 'b'; relations in 'kind'; w (numbers) in 'w'",
        "  2 rows, 1 comment line skipped",
        "node: 3 integer IDs from 2 to 30, renumbered from 0 in ascending order",
    ]
    assert edges_of(graphprep.load(out), "w") == [
        ("10", "2", "node:r:node", 0.5),
        ("2", "30", "node:s:node", 1.25),
    ]
    assert len(document("convert", edges, "-o", tmp_path / "no", "--dry-run", *flags)["read"]) == 4
    assert not (tmp_path / "no").exists()
    assert "another recipe" in run("convert", edges, "-o", out, status=2).stderr


def test_shards_that_the_shell_expanded_and_a_node_table(tmp_path, out):
    write(tmp_path, e1_csv="from,to\na,b\n", e2_csv="from,to\nb,c\n", n_csv="age,name\n1,b\n2,a\n")
    command = ("convert", tmp_path / "e1.csv", tmp_path / "e2.csv", "-o", out)
    nodes = ("--nodes", tmp_path / "n.csv", "--node-id", "name")
    error = document(*command, *nodes, status=2)["error"]
    assert "1 dangling ID in 1 row" in error["cause"] and "--dangling add" in error["remedy"]
    assert len(document(*command, *nodes, "--dangling", "add")["warnings"]) == 2
    assert by_id(graphprep.load(out), "age") == {"b": 1, "a": 2, "c": 0}
    assert document("validate", out, "--raw", tmp_path)["ok"]


def test_sample_shows_original_ids_as_text(tmp_path, out):
    convert(write(tmp_path, e_csv='from,to\n[bold]a\x1b[0m,"b,c"\n'), out)
    command = ("sample", out, "--fanouts", "5", "--seeds")
    shown = run(*command, '"b,c"', "--original-ids").stdout
    assert "node b,c [0]" in shown and r"← node [bold]a\x1b[0m [1]" in shown
    nodes = document(*command, "1")["blocks"][0]["nodes"]
    assert [(node["id"], node["original_id"]) for node in nodes] == [
        (1, "b,c"),
        (0, "[bold]a\x1b[0m"),
    ]
    assert "not in node: 'z'" in run(*command, "z", "--original-ids", status=2).stderr


def drafted(tmp_path, out, *files):
    run("init", *files, "-o", tmp_path / "drafted.toml")
    return convert(tmp_path / "drafted.toml", out)


@pytest.mark.parametrize(
    ("folder", "nodes", "edges", "task"),
    [
        ("cora", 2708, 5429, "multiclass"),
        ("cora_parquet", 2708, 5429, None),
        ("email_eu_core", 1005, 25571, "multiclass"),
        ("wikipedia_squirrel", 5201, 217073, None),
        pytest.param("umls", 135, 5216, "completion", marks=splits_leak),
        ("air_routes", 3749, 57645, None),
        ("ldbc_sample", 903, 6626, None),
    ],
)
def test_init_drafts_a_working_recipe_for_real_folders(tmp_path, out, folder, nodes, edges, task):
    dataset = drafted(tmp_path, out, real(folder))
    assert (dataset.num_nodes(), dataset.graph.num_edges) == (nodes, edges)
    assert (dataset.manifest.task and dataset.manifest.task.kind) == task


def test_init_finds_types_in_the_names_of_files(tmp_path, out):
    write(
        tmp_path / "data",
        users_csv="id,f0,f1\n1,5,6\n2,7,8\n",
        items_csv='id,"a ""b\x07"\n1,x\n3,y\n',
        buys_csv="user_id,item_id\n2,1\n2,3\n",
        follows_csv="user1,user2\n1,2\n1,1\n",
    )
    dataset = drafted(tmp_path, out, tmp_path / "data")
    assert dataset.edge_types == ["users:buys:items", "users:follows:users"]
    assert by_id(dataset, "feat", "users") == {"1": [5, 6], "2": [7, 8]}
    assert by_id(dataset, "a_b", "items") == {"1": "x", "3": "y"}
    assert (
        "--force"
        in run("init", tmp_path / "data", "-o", tmp_path / "drafted.toml", status=2).stderr
    )


def test_init_prints_a_recipe_for_arrays(tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {
        "edge_index": [[0, 1, 1], [1, 2, 0]],
        "x": np.eye(4),
        "y": [0, 1, 1, 0],
        "train_idx": [3, 1],
    }.items():
        np.save(name, array)
    text = run("init", ".").stdout
    assert (
        text.startswith("# ") and tomllib.loads(text)["edge_tables"][0]["files"] == "edge_index.npy"
    )
    dataset = convert(write(tmp_path, r_toml=text), out)
    assert dataset.node_data["node"]["label"].tolist() == [0, 1, 1, 0]
    assert dataset.node_data["node"]["feat"].shape == (4, 4)
    assert dataset.splits["train"]["node"]["seeds"].tolist() == [3, 1]
    assert "none of the files looks like" in run("init", "x.npy", status=2).stderr


def test_init_joins_shards_arrays_and_masks_to_their_tables(tmp_path, out):
    data = write(
        tmp_path / "data",
        edges_csv="src,dst\n1,2\n0,1\n",
        nodes_0_csv="id,age\n2,20\n",
        nodes_1_csv="id,age\n0,0\n1,10\n",
        train_neg_csv="src,dst\n0,2\n",
    ).parent
    arrays = {
        "features": [[20], [0], [10]],
        "edge_attr": [[7, 7], [8, 8]],
        "train_mask": [False, True, True],
    }
    for name, array in arrays.items():
        np.save(data / name, array)
    dataset = drafted(tmp_path, out, data)
    assert by_id(dataset, "feat") == {"0": [0], "1": [10], "2": [20]}
    assert edges_of(dataset, "feat") == [("0", "1", [8, 8]), ("1", "2", [7, 7])]
    assert dataset.splits["train"]["node"]["seeds"].tolist() == [1, 2]


def test_init_keeps_users_and_movies_apart(tmp_path, out):
    data = write(
        tmp_path / "data",
        ratings_csv="userId,movieId,rating\n1,1,4.5\n1,2,3.0\n",
        movies_csv="movieId,studio_id,title\n1,7,Up\n2,7,Heat\n",
    ).parent
    dataset = drafted(tmp_path, out, data)
    assert (dataset.edge_types, dataset.num_nodes()) == (["user:to:movies"], 3)


def test_scratch_inside_the_output_is_refused_before_anything_is_made(tmp_path, out):
    command = ("convert", write(tmp_path, e_csv="1,2\n"), "-o", out, "--scratch", out / "tmp")
    assert "--scratch must lie outside the output" in run(*command, status=2).stderr
    assert not out.exists()
