"""Files that hold one table of edges in a format of their own, and the remedies for others."""

import gzip
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from pyarrow import feather, orc

import graphprep
from graphprep import InputError
from graphprep.recipe.table_specs import ReadOptions
from graphprep.tables.guessing.file_formats import format_of
from tests.tables.helpers import (
    assert_valid,
    by_id,
    convert,
    edges_of,
    originals,
    recipe,
    use_budget,
    write,
)
from tests.tables.remedies import doubts_of, follow, refusal


def strictly(source, out, **options):
    return convert(source, out, strict=True, **options)


def random_graph(seed, *, directed=False):
    """Its IDs count from 1, and its first and last nodes have no edge."""
    graph = nx.gnm_random_graph(40, 70, seed=seed, directed=directed)
    graph = nx.convert_node_labels_to_integers(graph, 2)
    graph.add_nodes_from([1, 42])
    nx.set_edge_attributes(graph, {edge: sum(edge) for edge in graph.edges}, "weight")
    return graph


def assert_equals(dataset, graph, *columns):
    edges = graph.to_directed().edges(data=True)
    expected = [(str(u), str(v), *(data[name] for name in columns)) for u, v, data in edges]
    assert edges_of(dataset, *columns) == sorted(expected)
    assert sorted(originals(dataset)) == sorted(map(str, graph))


def run_lines(source, out, **modules):
    """The dataset that the Python of a refusal's remedy makes."""
    with pytest.raises(InputError) as caught:
        convert(source, out)
    code = "\n".join(line.strip() for line in caught.value.remedy.splitlines()[1:])
    exec(code, {"graphprep": graphprep, "out": out, **modules})
    return graphprep.load(out)


@pytest.fixture
def small_chunks(monkeypatch):
    use_budget(monkeypatch, 2**22, 256)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("name", "label", "delimiter"),
    [("g.adjlist", "{}", " "), ("g.adjlist.gz", "n{}", " "), ("g.adjlist", "New {}", "\t")],
)
def test_networkxs_adjacency_lists(tmp_path, out, name, label, delimiter):
    graph = nx.relabel_nodes(random_graph(0, directed=True), label.format)
    nx.write_adjlist(graph, tmp_path / name, delimiter=delimiter)
    assert_equals(dataset := strictly(tmp_path / name, out), graph)
    assert_valid(dataset, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "line"),
    [("g.txt", "{0} {2}"), ("g.txt", "{0}\t{1}\t{2}"), ("g.adjlist", "{0}: {2}")],
    ids=["by content", "degrees", "colon"],
)
def test_other_adjacency_lists(tmp_path, out, name, line):
    graph = random_graph(1)
    lines = (line.format(v, len(graph[v]), " ".join(map(str, graph[v]))) for v in sorted(graph))
    (tmp_path / name).write_text("\n".join(lines))
    assert_equals(strictly(tmp_path / name, out), graph)


def test_the_items_of_each_user_are_doubted(tmp_path, out):
    path = write(tmp_path, train_txt="0 0 1 2\n1 1\n2 0 3\n3 2 3\n4 0 1 3\n5\n")
    (message,) = doubts_of(path, out)
    assert follow(message, path, out, "node").num_nodes("node") == 6
    dataset = follow(message, path, out, "user")
    assert (dataset.num_nodes("user"), dataset.num_nodes("item")) == (6, 4)
    assert edges_of(dataset)[:4] == [("0", "0"), ("0", "1"), ("0", "2"), ("1", "1")]


def test_counts_above_an_adjacency_list_are_doubted(tmp_path, out):
    path = write(tmp_path, g_adjlist="3\n0 1 2\n1 2\n2\n")
    (message,) = doubts_of(path, out)
    assert originals(follow(message, path, out, "1")) == ["0", "1", "2"]
    assert originals(follow(message, path, out, "0")) == ["0", "1", "2", "3"]


def test_ids_that_spaces_may_have_cut(tmp_path, out):
    path = write(tmp_path, g_adjlist="ann bob cy\nbob cy\n")
    (message,) = doubts_of(path, out)
    assert edges_of(follow(message, path, out)) == [("ann", "bob"), ("ann", "cy"), ("bob", "cy")]
    nx.write_adjlist(nx.grid_2d_graph(2, 2), path)
    assert "'(0,' cannot be a node's ID" in refusal(path, out)


def test_a_stated_format_leaves_the_node_table_alone(tmp_path, out):
    path = write(tmp_path, g_txt="a b c\nb\nc\n", n_csv="id,age\na,1\nb,2\nc,3\nd,4\n")
    dataset = strictly(path, out, format="adjlist", nodes=tmp_path / "n.csv")
    assert edges_of(dataset) == [("a", "b"), ("a", "c")]
    assert by_id(dataset, "age") == {"a": 1, "b": 2, "c": 3, "d": 4}
    with pytest.raises(InputError, match="There are: jsonl, mtx, dimacs, metis, adjlist"):
        convert(path, out, format="adj")


def test_square_node_features_are_no_adjacency_matrix(tmp_path, out):
    np.savetxt(tmp_path / "x.csv", np.eye(6), "%d", ",")
    path = write(tmp_path, e_csv="src,dst\n0,5\n")
    dataset = convert(path, out, nodes=tmp_path / "x.csv", node_id="none")
    assert dataset.node_data["node"]["feat"].tolist() == np.eye(6).tolist()


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("name", "fmt", "own"),
    [
        ("g.txt", "", ()),
        ("g.graph", "1", ()),
        ("g.graph", "011", ("weight",)),
        ("g.txt", "110 2", ("size", "weight_0", "weight_1")),
    ],
)
def test_metis(tmp_path, out, name, fmt, own):
    graph, weighted = random_graph(2), fmt.endswith("1")
    lines = ["% first", f"{len(graph)} {graph.size()} {fmt}"]
    for node in sorted(graph):
        fields = [100 * at + node for at in range(len(own))]
        for other, data in graph[node].items():
            fields += [other, data["weight"]] if weighted else [other]
        lines += [" ".join(map(str, fields)), *["% between"] * (node % 7 == 0)]
    (path := tmp_path / name).write_text("\n".join(lines) + "\n")
    assert_equals(dataset := strictly(path, out), graph, *["weight"] * weighted)
    for at, column in enumerate(own):
        assert by_id(dataset, column) == {str(node): 100 * at + node for node in graph}
    assert_valid(dataset, path)


def test_a_ring_below_its_counts_is_not_metis(tmp_path, out):
    path = write(tmp_path, g_graph="4 4\n1 2\n2 3\n3 4\n4 1\n")
    assert format_of(path, ReadOptions()).name == "text"


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("kind", "line", "directed", "twice"),
    [
        ("sp", "a {} {} {}", True, False),
        ("edge", "e {} {}", False, False),
        ("edge", "e {} {}", False, True),
        ("tw", "{} {}", False, False),
    ],
)
def test_dimacs(tmp_path, out, kind, line, directed, twice):
    graph = random_graph(3, directed=directed)
    edges = (graph.to_directed() if twice else graph).edges(data="weight")
    body = "\nc between\n".join(line.format(*edge) for edge in edges)
    path = write(tmp_path, g_gr=f"c first\nc\np {kind} {len(graph)} {len(edges)}\n{body}\n")
    assert_equals(dataset := strictly(path, out), graph, *["weight"] * directed)
    assert_valid(dataset, path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g_graph", "4 4\n2 3\n1\n1\n", "it lists 4 neighbours, but its header implies 8"),
        ("g_graph", "3 2\n2 7\n1\n1\n", "line 2: the node 7 is not between 1 and 3"),
        ("g_metis", "2 1\n2\n1\n1 2\n", "line 4: expected no more than the 2 nodes"),
        ("g_metis", "2 1 1\n2 5\n1\n", "line 3: expected the weights"),
        ("g_metis", "3 1 10\n5 2\n5 1\n", "it has lines for 2 nodes"),
        ("g_metis", "2 1\n2\nx\n", "line 3: expected a whole number, not 'x'"),
        ("g_gr", "p sp 3 2\na 1 2 5\n", "it has 1 edge, but its `p` line says 2"),
        ("g_gr", "p sp 3 2\na 1 2 5\na 0 2 5\n", "line 3: the node 0 is not between"),
        ("g_gr", "p sp 3 2\na 1 2 5\nc\na 1 2\n", "line 4: expected `a source target weight`"),
        ("g_adjlist", "1\n2\n", "it has no edges"),
        (
            "g_jsonl",
            '{"src":1,"dst":2}\n\n{"src":"a","dst":2}\n',
            "line 3: .* from number to string",
        ),
        ("g_jsonl", '{"src":1,"dst":2}\n{"src":1,\n', "it is not a table"),
        ("g_jsonl", "null\n", "line 1: it is not a table: expected an object"),
        ("g_arrow", b"ARROW1\0\0\xff\xff", "damaged"),
        ("g_orc", b"ORC\x01\x02", "damaged"),
    ],
)
def test_damaged_files(tmp_path, out, name, text, message):
    with pytest.raises(InputError, match=message):
        convert(write(tmp_path, **{name: text}), out)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("form", ["npy", "savetxt", "labelled", "header", "counters", "R"])
def test_dense_matrices(tmp_path, out, form):
    graph = random_graph(4, directed=True)
    graph = nx.relabel_nodes(graph, "n{}".format)
    if form in ("npy", "savetxt", "counters"):
        graph = nx.convert_node_labels_to_integers(graph)
    frame, path = nx.to_pandas_adjacency(graph), tmp_path / ("a.npy" if form == "npy" else "a.csv")
    if form == "npy":
        np.save(path, frame.to_numpy())
    elif form == "savetxt":
        np.savetxt(path, frame.to_numpy())
    else:
        frame.to_csv(
            path, index=form in ("labelled", "R"), index_label=False if form == "R" else None
        )
    assert_equals(dataset := strictly(path, out), graph, "weight")
    assert_valid(dataset, path)


def test_a_small_square_is_doubted_in_text_and_refused_in_an_array(tmp_path, out):
    matrix = np.array([[0, 1, 1], [0, 0, 1], [1, 0, 0]])
    np.savetxt(text := tmp_path / "a.txt", matrix, "%d")
    np.save(array := tmp_path / "a.npy", matrix)
    doubted = next(message for message in doubts_of(text, out) if "matrix" in message)
    for path, message, as_rows in ((text, doubted, "text"), (array, refusal(array, out), "rows")):
        dense = [("0", "1"), ("0", "2"), ("1", "2"), ("2", "0")]
        assert edges_of(follow(message, path, out, "dense")) == dense
        assert edges_of(follow(message, path, out, as_rows)) == [("0", "0"), ("0", "1"), ("1", "0")]


def test_a_matrix_that_is_not_square_joins_two_types(tmp_path, out):
    path = write(tmp_path, a_csv=",jam,tea,pie\nann,2,0,0\nbob,0,3,0\ncy,0,0,\ndee,0,0,0\n")
    message = next(message for message in doubts_of(path, out) if "matrix" in message)
    dataset = follow(message, path, out, "dense")
    assert edges_of(dataset, "weight") == [("ann", "jam", 2), ("bob", "tea", 3)]
    assert sorted(map(dataset.num_nodes, dataset.node_types)) == [3, 4]


def test_a_matrix_below_its_size_with_decimal_commas(tmp_path, out):
    rows = ["0;0,5;0;0;0", "0,5;0;0;0;0", *["0;0;0;0;0"] * 3]
    dataset = strictly(write(tmp_path, a_csv="\n".join(["5", *rows])), out)
    assert edges_of(dataset, "weight") == [("0", "1", 0.5), ("1", "0", 0.5)]
    assert dataset.num_nodes("node") == 5


def test_an_edge_index_of_any_length(tmp_path, out):
    pairs = np.random.default_rng(0).integers(50, size=(2, 70_000))
    np.save(tmp_path / "e.npy", pairs)
    graph = strictly(tmp_path / "e.npy", out).graph
    assert graph.indices.tolist() == pairs[0, np.lexsort(pairs)].tolist()


@pytest.mark.parametrize(("field", "value"), [("pattern", ""), ("integer", " 2")])
@pytest.mark.parametrize("sizes", ["% 5 5 2", "% 5 5 2\n5 5 2", "% 1 1 9\n5 5 2"])
def test_matrix_markets_sizes_may_be_in_a_comment(tmp_path, out, field, value, sizes):
    text = f"%%MatrixMarket matrix coordinate {field} general\n{sizes}\n2 2{value}\n3 1{value}\n"
    dataset = strictly(write(tmp_path, m_mtx=text), out)
    assert (edges_of(dataset), dataset.num_nodes("node")) == ([("1", "1"), ("2", "0")], 5)


def test_the_remedies_for_other_matrix_market_files(tmp_path, out):
    path = write(tmp_path, m_mtx="%%MatrixMarket matrix coordinate pattern general\n2 1\n3 1\n")
    assert edges_of(follow(refusal(path, out), path, out)) == [("2", "1"), ("3", "1")]
    scipy.io.mmwrite(path, np.array([[0, 2.5], [0, 0]]))
    assert edges_of(run_lines(path, tmp_path / "o", scipy=scipy), "weight") == [("0", "1", 2.5)]


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 30)


def write_json_lines(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    "save",
    [
        feather.write_feather,
        lambda table, path: feather.write_feather(table, path, compression="uncompressed"),
        write_stream,
        orc.write_table,
        write_json_lines,
    ],
    ids=["feather", "file", "stream", "orc", "json"],
)
def test_typed_tables_are_recognised_by_content(tmp_path, out, save):
    rows = [(f"n{u}", f"n{v}", w / 2, [u, v]) for u, v, w in random_graph(5).edges(data="weight")]
    save(
        pa.table(list(zip(*rows, strict=True)), ["src", "dst", "w", "pair"]), path := tmp_path / "e"
    )
    dataset = strictly(path, out)
    assert edges_of(dataset, "w", "pair") == sorted(rows)
    assert_valid(dataset, path)


def test_json_keys_and_fractions_that_come_late(tmp_path, out, monkeypatch):
    monkeypatch.setattr("graphprep.tables.readers.json_lines._SCHEMA_BLOCK", 64)
    text = '{"src":"2020-01-01","dst":"b","w":1}\n' * 9 + '{"dst":"b","src":"a","w":0.5,"k":"x"}\n'
    (path := tmp_path / "e.json.gz").write_bytes(gzip.compress(text.encode()))
    expected = [("2020-01-01", "b", 1, "")] * 9 + [("a", "b", 0.5, "x")]
    assert edges_of(convert(path, out), "w", "k") == expected


def test_a_whole_dataset_is_no_table_of_a_recipe(tmp_path, out):
    np.savez(tmp_path / "g.npz", edge_index=[[0, 1, 2], [1, 2, 0]], x=np.ones((4, 2)))
    assert "convert it alone" in refusal(recipe(tmp_path, '[[edge_tables]]\nfiles = "g.npz"'), out)
    assert convert(tmp_path / "g.npz", out).node_data["node"]["feat"].shape == (4, 2)


def test_a_text_file_may_begin_like_orc(tmp_path, out):
    assert edges_of(
        convert(write(tmp_path, e_csv="ORC1,ORC2\nORC2,ORC3\n"), out, header=False)
    ) == [
        ("ORC1", "ORC2"),
        ("ORC2", "ORC3"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e_bin", np.arange(40).tobytes(), "binary, and of no known format"),
        ("e_bin", np.random.default_rng(0).bytes(2000), "binary, and of no known format"),
        ("e_h5", b"\x89HDF\r\n\x1a\n\0\0", "HDF5"),
        ("e_csv", gzip.compress(b"1,2\n"), "add .gz to its name"),
        ("e_dat", pickle.dumps([(1, 2)]), "loads no pickle"),
        ("e_pt", b"PK", "torch.load"),
    ],
    ids=["integers", "noise", "hdf5", "gzip", "pickle", "torch"],
)
def test_binary_files_get_no_advice_on_encodings(tmp_path, out, name, content, message):
    said = refusal(write(tmp_path, **{name: content}), out)
    assert message in said and "--encoding" not in said


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("form", ["pickle", "node-link", "records"])
def test_the_python_that_a_refusal_offers_converts_the_file(tmp_path, out, form):
    graph = nx.DiGraph([("a", "b"), ("b", "c")])
    files = {
        "pickle": {"g_pkl": pickle.dumps(graph)},
        "node-link": {"g_json": json.dumps(nx.node_link_data(graph, edges="links"))},
        "records": {"g_json": nx.to_pandas_edgelist(graph).to_json(orient="records")},
    }
    modules = {"pickle": pickle, "json": json, "networkx": nx, "pandas": pd}
    assert_equals(run_lines(write(tmp_path, **files[form]), out, **modules), graph)


FIVE = "0,1,0,1,1\n1,0,1,1,0\n0,0,1,0,1\n1,1,0,0,1\n0,1,1,1,1\n"


def test_given_ends_make_each_row_an_edge(tmp_path, out):
    path, rows = write(tmp_path, e_csv=FIVE), sorted((r[0], r[2]) for r in FIVE.split())
    dataset = strictly(path, out, src=0, dst=1)
    assert edges_of(dataset) == rows
    assert_valid(dataset, path)
    path = write(tmp_path, e_csv=f"title\n{FIVE}")
    skip = ["--skip-rows", 1]
    (message,) = doubts_of(path, out, *skip)
    assert edges_of(follow(message, path, out, "text", also=skip)) == rows
    assert follow(message, path, out, "dense", also=skip).graph.num_edges == FIVE.count("1")


def test_dimacs_as_a_table(tmp_path, out):
    path = write(tmp_path, e_gr="p sp 9 3\na 1 2 5\na 2 3 6\na 3 4 7\n")
    dataset = convert(path, out, skip_rows=1, src=1, dst=2)
    assert edges_of(dataset) == [("1", "2"), ("2", "3"), ("3", "4")]
    assert_valid(dataset, path)
    ends = ["--src", 1, "--dst", 2]
    message = refusal(path, out, "--format", "dimacs", *ends)
    assert edges_of(follow(message, path, out, also=[*ends, "--skip-rows", 1])) == edges_of(dataset)


def test_a_few_edges_are_not_taken_for_metis(tmp_path, out):
    path = write(tmp_path, e_txt="4 4\n2 3\n1 4\n1 4\n2 3\n")
    (message,) = [text for text in doubts_of(path, out) if "METIS" in text]
    assert graphprep.load(out).graph.num_edges == 5
    assert follow(message, path, out, "text", also=["--skip-rows", 0]).graph.num_edges == 5
    assert follow(message, path, out, "metis").graph.num_edges == 8


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g_gr", "p sp {0} 1\na 1 2 5\n"),
        ("g_metis", "{0} 1\n2\n1\n"),
        ("out_g", "% asym\n% 1 {0} {0}\n1 2\n"),
        ("g_txt", "{0} 2\n1 2 1\n2 1 1\n"),
    ],
)
def test_a_vast_number_of_nodes_is_refused(tmp_path, out, name, text):
    path = write(tmp_path, **{name: text.format(2_000_000)})
    assert "it states 2,000,000 nodes" in (message := refusal(path, out))
    assert originals(follow(message, path, out)) == ["1", "2"]


def test_dimacs_edges_that_may_be_missing_or_repeated(tmp_path, out):
    path = write(tmp_path, g_col="p edge 5 4\ne 1 2\ne 2 3\n")
    (message,) = doubts_of(path, out)
    assert "cut short" in message
    assert follow(message, path, out).graph.num_edges == 4
    path = write(tmp_path, g_col="p edge 4 3\ne 1 2\ne 2 1\ne 3 4\n")
    (message,) = doubts_of(path, out)
    assert follow(message, path, out).graph.num_edges == 6
    assert follow(message, path, out, "--dedup").graph.num_edges == 4


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_compressed_batch_must_fit_the_budget(tmp_path, out, new):
    note = pa.array(["x" * 2**20] * 120)
    ends = pa.array(["a", "b"] * 60).dictionary_encode()
    table = pa.table({"src": ends, "dst": ends, "note": note})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with new(path := tmp_path / "e.arrow", table.schema, options=options) as writer:
        writer.write_table(table)
    message = refusal(path, out, "--memory", "512MiB")
    assert "compressed Arrow batch must hold 120" in message
    assert follow(message, path, out, also=["--ignore", "note"]).graph.num_edges == 120
