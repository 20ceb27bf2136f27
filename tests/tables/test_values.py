"""Values as warehouses write them: none changes, and no row or file vanishes, unsaid."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import graphprep
from graphprep import GraphprepWarning
from tests.tables.helpers import (
    assert_valid,
    convert,
    edges_of,
    originals,
    recipe,
    use_budget,
    write,
)
from tests.tables.remedies import doubts_of, follow, refusal, summary_of

SECOND = 1_704_067_200
NAT = np.datetime64("NaT", "ns").astype(np.int64)


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)
    return path


def chain(path, **columns):
    """Row i is the edge from i to i + 1."""
    rows = len(next(iter(columns.values())))
    return save(path, src=range(rows), dst=range(1, rows + 1), **columns)


def text_chain(folder, name, cells, separator=","):
    lines = [("src", "dst", name), *((i, i + 1, cell) for i, cell in enumerate(cells))]
    return write(folder, edges_csv="".join(separator.join(map(str, x)) + "\n" for x in lines))


def times(unit, values, tz=None):
    return pa.array(values, pa.timestamp(unit, tz))


def on_edges(dataset, name):
    return dataset.edge_data["node:to:node"][name]


def pairs(*ends):
    return sorted((str(source), str(destination)) for source, destination in ends)


def test_times_of_one_name_share_the_finest_unit(tmp_path, out):
    save(tmp_path / "a.parquet", src=[0], dst=[1], time=times("ns", [SECOND * 10**9 + 1]))
    save(tmp_path / "b.parquet", src=[1], dst=[0], time=[date(2024, 1, 2)])
    save(tmp_path / "n.parquet", id=[0, 1], time=times("us", [SECOND * 10**6] * 2))
    tables = [f'[[edge_tables]]\nfiles = "{name}.parquet"' for name in "ab"]
    tables.append('[[node_tables]]\nfiles = "n.parquet"\nid = "id"')
    path = recipe(tmp_path, "".join(f'{table}\ncolumns.time = "time"\n' for table in tables))
    assert summary_of(path, out).count("time (times in ns)") == 3
    dataset = graphprep.load(out)
    assert on_edges(dataset, "time").tolist() == [SECOND * 10**9 + 1, (SECOND + 86400) * 10**9]
    assert dataset.node_data["node"]["time"].tolist() == [SECOND * 10**9] * 2
    assert_valid(dataset, path)
    again = graphprep.convert(out, tmp_path / "again").dataset
    for made in (dataset, again):
        units = [(array.name, array.unit) for array in made.manifest.arrays if array.unit]
        assert units == [("time", "ns")] * 2


def test_times_of_two_names_keep_their_units_with_a_warning(tmp_path, out):
    path = chain(tmp_path / "e.parquet", made=times("ms", [1]), sent=times("us", [1]))
    with pytest.warns(GraphprepWarning, match="made in ms, sent in us"):
        assert edges_of(convert(path, out), "made", "sent") == [("0", "1", 1, 1)]


def test_shards_share_the_finest_unit_and_a_null_shard_has_no_type(tmp_path, out):
    shards = [pa.nulls(1), times("ms", [5]), times("us", [7])]
    for at, time in enumerate(shards):
        save(tmp_path / f"e/{at}.parquet", src=[at], dst=[0], time=time)
    with pytest.warns(GraphprepWarning, match="1 missing value"):
        assert on_edges(convert(tmp_path / "e", out), "time").tolist() == [NAT, 5000, 7]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (times("ns", [1]), [1], "is int64, and timestamp[ns]"),
        ([1], times("ns", [1]), "is timestamp[ns], and int64"),
        (times("us", [1]), times("us", [1], "UTC"), "tz=UTC], and timestamp[us]"),
        (times("ns", [1]), times("us", [datetime(9999, 1, 1, tzinfo=UTC)]), "does not fit in ns"),
    ],
)
def test_shards_whose_times_cannot_be_compared(tmp_path, out, first, second, cause):
    for at, time in enumerate((first, second)):
        save(tmp_path / f"e/{at}.parquet", src=[at], dst=[2], **{"Sent at": time})
    assert cause in (message := refusal(tmp_path / "e", out))
    assert edges_of(follow(message, tmp_path / "e", out)) == pairs((0, 2), (1, 2))


def test_shards_of_numbers_may_differ_in_type_and_in_columns(tmp_path, out):
    save(tmp_path / "e/0.parquet", src=pa.array([0], pa.int8()), dst=["1"], w=[2])
    save(tmp_path / "e/1.parquet", w=[0.5], src=[1.0], dst=[Decimal("0.00")], channel=["web"])
    with pytest.warns(GraphprepWarning, match="1.parquet.*'channel'"):
        assert edges_of(convert(tmp_path / "e", out), "w") == [("0", "1", 2), ("1", "0", 0.5)]


def test_a_missing_time_leaves_the_others_exact(tmp_path, out):
    path = chain(tmp_path / "e.parquet", seen=times("ns", [SECOND * 10**9 + 1, None]))
    with pytest.warns(GraphprepWarning, match="NaT"):
        dataset = convert(path, out, feature_dtype="bfloat16")
    assert on_edges(dataset, "seen").tolist() == [SECOND * 10**9 + 1, NAT]


@pytest.mark.parametrize(("name", "value"), [("when", SECOND + 0.5), ("timestamp", 2678373.123)])
def test_times_in_text_are_neither_rounded_nor_quantised(tmp_path, out, name, value):
    path = write(tmp_path, e_csv=f"src,dst,w,{name}\n0,1,0.5,{value}\n")
    dataset = convert(path, out, feature_dtype="float16")
    assert on_edges(dataset, name).tolist() == [value]
    assert on_edges(dataset, "w").dtype == np.float16


@pytest.mark.parametrize(("year", "unit"), [(9999, "us"), (1, "us"), (2200, "ns")])
def test_int96_times_never_wrap(tmp_path, out, year, unit):
    values = np.array(["2024-01-01", f"{year:04}-12-31"], "datetime64[us]")
    (tmp_path / "e").mkdir()
    for at in range(2):
        table = pa.table({"src": [at], "dst": [0], "until": values[at : at + 1]})
        spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        parquet.write_table(table, tmp_path / f"e/{at}.parquet", **spark)
    assert f"times in {unit}" in summary_of(tmp_path / "e", out)
    assert np.array_equal(on_edges(graphprep.load(out), "until").view(f"M8[{unit}]"), values)


@pytest.mark.parametrize("nodes", [(), ("--num-nodes", "5")])
@pytest.mark.parametrize("missing", ["", "NULL", "\\N", None, float("nan")])
def test_rows_with_a_missing_end_are_counted_or_dropped(tmp_path, out, missing, nodes):
    columns = {"src": [1, 2, 3, 4], "dst": [2, missing, 1, missing], "w": [5, 6, 7, 8]}
    path, place = tmp_path / "e.parquet", "row 2"
    if isinstance(missing, str):
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = write(tmp_path, e_csv="".join(",".join(map(str, row)) + "\n" for row in rows))
        place = "line 3"
    else:
        save(path, **columns)
    message = refusal(path, out, *nodes)
    assert all(part in message for part in (place, "'dst' is empty", "2 rows"))
    dataset = follow(message, path, out, also=nodes)
    assert edges_of(dataset, "w") == [("1", "2", 5), ("3", "1", 7)]
    assert dataset.original_ids().dtype.kind == "i"
    with pytest.warns(GraphprepWarning, match="2 rows with an empty ID"):
        assert_valid(dataset, path)


def test_missing_ends_among_spilled_ids(tmp_path, out, monkeypatch):
    use_budget(monkeypatch, 2**16, 2**12)
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 10**9, (1600, 2)).astype(str)
    lost = rng.random(ends.shape) < 0.01
    lost[:1100] = False
    ends[lost] = rng.choice(["", "NULL", "NA"], lost.sum())
    path = write(tmp_path, e_csv="src,dst\n" + "".join(f"{a},{b}\n" for a, b in ends))
    with pytest.raises(graphprep.InputError, match=f"line {lost.any(axis=1).argmax() + 2:,}"):
        convert(path, out)
    with pytest.warns(GraphprepWarning, match=f"{lost.any(axis=1).sum()} rows"):
        assert edges_of(convert(path, out, dangling="drop")) == pairs(*ends[~lost.any(axis=1)])


def test_a_null_foreign_key_may_lack_its_type_and_relation(tmp_path, out):
    edges = '[[edge_tables]]\nfiles = "e.csv"\nsrc = "a"\ndst = "b"\nsrc_type = "user"\n'
    edges += 'dst_type_column = "kind"\nrelation_column = "how"\n'
    path = recipe(tmp_path, edges, e_csv="a,b,kind,how\n1,7,post,likes\n2,,,\n")
    dataset = follow(refusal(path, out), path, out)
    assert list(dataset.edge_types) == ["user:likes:post"]
    assert edges_of(dataset) == pairs((1, 7))


def test_a_null_word_among_codes_is_a_doubt(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst\nu1,u2\nu2,nan\n", n_csv="id\nu1\nu2\nnan\n")
    (message,) = doubts_of(path, out)
    assert edges_of(follow(message, path, out)) == pairs(("u1", "u2"))
    listed = convert(path, out, nodes=tmp_path / "n.csv", strict=True)
    assert originals(listed) == ["u1", "u2", "nan"]


def test_a_null_word_among_words_is_a_word(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst\nzero,null\nnull,none\n")
    assert originals(convert(path, out, strict=True)) == ["zero", "null", "none"]


def test_a_foreign_key_that_a_null_made_floats(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst\n1,2.0\n2,\n3,1.0\n")
    assert edges_of(follow(refusal(path, out), path, out)) == pairs((1, 2), (3, 1))


def test_integers_beside_whole_floats_are_a_doubt(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst\n1,2.0\n2,1\n", n_csv="id\n1\n2\n2.0\n")
    (message,) = doubts_of(path, out)
    assert "some like 7.0" in message
    assert originals(convert(path, out, nodes=tmp_path / "n.csv", strict=True)) == ["1", "2", "2.0"]


def test_accents_written_in_two_ways_are_a_doubt(tmp_path, out):
    one, two = "Zo\xeb", "Zoe\u0308"
    (message,) = doubts_of(write(tmp_path, e_csv=f"src,dst\n{one},ann\nann,{two}\n"), out)
    assert "NFC" in message
    assert originals(graphprep.load(out)) == [one, "ann", two]
    for name in (one, two):
        path = write(tmp_path, e_csv=f"src,dst\n{name},ann\nann,{name}\n")
        assert originals(convert(path, out, strict=True)) == [name, "ann"]


def test_ids_that_a_spreadsheet_rounded(tmp_path, out):
    path = write(tmp_path, e_csv="src,dst\n1.23457E+17,11\n1.23457E+17,12\n2.3E+17,11\n")
    (message,) = doubts_of(path, out)
    assert "2 IDs such as 1.23457E+17" in message


@pytest.mark.parametrize(
    ("labels", "kind", "stored", "doubts"),
    [
        ("0.0 2.0 NA 1.0", "multiclass", [0, 2, -1, 1], 0),
        ("0.0 1.0 1.0 0.0", "regression", [0, 1, 1, 0], 1),
        ("10.0 250.0 NA 10.0", "regression", [10, 250, np.nan, 10], 0),
    ],
)
def test_labels_that_are_whole_floats(tmp_path, out, labels, kind, stored, doubts):
    rows = "".join(f"{at},{label}\n" for at, label in enumerate(labels.split()))
    path = write(tmp_path, e_csv="src,dst\n0,1\n", n_csv=f"id,label\n{rows}")
    assert len(doubts_of(path, out, "--nodes", tmp_path / "n.csv")) == doubts
    dataset = graphprep.load(out)
    assert dataset.manifest.task.kind == kind
    np.testing.assert_array_equal(dataset.node_data["node"]["label"], stored)


@pytest.mark.parametrize("kind", ["multiclass", "regression"])
def test_a_stated_task_settles_whole_floats(tmp_path, out, kind):
    text = f'task.level = "node"\ntask.kind = "{kind}"\n[[edge_tables]]\nfiles = "e.csv"\n'
    text += '[[node_tables]]\nfiles = "n.csv"\nid = "id"\ncolumns.label = "y"\n'
    path = recipe(tmp_path, text, e_csv="src,dst\n0,1\n", n_csv="id,y\n0,1.0\n1,0.0\n2,1.0\n")
    labels = convert(path, out, strict=True).node_data["node"]["label"]
    assert labels.tolist() == [1, 0, 1]
    assert labels.dtype.kind == ("i" if kind == "multiclass" else "f")


@pytest.mark.parametrize("empty", [0, 1100])
def test_an_empty_list_is_a_missing_embedding(tmp_path, out, empty):
    expected = np.arange(2202, dtype=np.float32).reshape(-1, 2)
    lists = expected.tolist()
    lists[empty], expected[empty] = [], np.nan
    with pytest.warns(GraphprepWarning, match="2 missing values"):
        dataset = convert(chain(tmp_path / "e.parquet", emb=lists), out)
    np.testing.assert_array_equal(on_edges(dataset, "emb"), expected)


@pytest.mark.parametrize("none", [None, []])
def test_embeddings_that_begin_late(tmp_path, out, none):
    with pytest.warns(GraphprepWarning, match="2,200 missing values"):
        dataset = convert(chain(tmp_path / "e.parquet", emb=[none] * 1100 + [[0.5, 1.5]]), out)
    np.testing.assert_array_equal(on_edges(dataset, "emb")[-2:], [[np.nan] * 2, [0.5, 1.5]])


def test_a_late_list_of_another_length(tmp_path, out):
    path = chain(tmp_path / "e.parquet", emb=[[1, 2]] * 1100 + [[3]])
    assert follow(refusal(path, out), path, out).graph.num_edges == 1101


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (['"1,234.50"', "12.00", '"1,000"'], ","),
        (["1.234,50", "12,00", "1.000"], ";"),
        (["1 234,50", "12", "1 000"], ";"),
        (["1\u202f234.5", "12.0", "1\xa0000"], ","),
    ],
)
def test_a_number_with_both_marks_settles_its_column(tmp_path, out, cells, separator):
    dataset = convert(text_chain(tmp_path, "amount", cells, separator), out, strict=True)
    assert on_edges(dataset, "amount").tolist() == [1234.5, 12, 1000]


@pytest.mark.parametrize(
    ("cells", "mark", "expected"),
    [
        (["1,250", "7"], ".", [1250, 7]),
        (["1,250", "7"], ",", [1.25, 7]),
        (["1.234.567", "1.000"], ",", [1234567, 1000]),
        (["7"] * 1100 + ["1,5"], ",", [7] * 1100 + [1.5]),
    ],
)
def test_one_mark_needs_the_option(tmp_path, out, cells, mark, expected):
    path = text_chain(tmp_path, "amount", cells, "\t")
    dataset = follow(refusal(path, out), path, out, f"--decimal {mark}")
    assert on_edges(dataset, "amount").tolist() == expected


def test_digits_in_groups_are_text_unless_the_recipe_says_otherwise(tmp_path, out):
    path = text_chain(tmp_path, "phone", ["555 123 456", "1 200"])
    assert list(on_edges(convert(path, out), "phone")) == ["555 123 456", "1 200"]
    table = '[[edge_tables]]\nfiles = "edges.csv"\ncolumns.n = { from = 2, kind = "number" }'
    assert on_edges(convert(recipe(tmp_path, table), out), "n").tolist() == [555123456, 1200]


def test_amounts_in_one_currency(tmp_path, out):
    table = '[[edge_tables]]\nfiles = "edges.csv"\ncolumns.paid = { from = 2, kind = "number" }'
    cells = ['"$1,234.50"', "-$3.25", "$-1", "($2.00)", "4 $", "0"]
    path = recipe(tmp_path, table)
    text_chain(tmp_path, "paid", cells)
    assert on_edges(convert(path, out), "paid").tolist() == [1234.5, -3.25, -1, -2, 4, 0]
    text_chain(tmp_path, "paid", [*cells, "€5"])
    assert "'€5' in 'paid' is not a number" in refusal(path, out)


@pytest.mark.parametrize("late", ["+01234", "01234", "many", "9" * 20])
def test_a_late_value_that_is_no_number(tmp_path, out, late):
    path = text_chain(tmp_path, "Zip code", ["1234"] * 1100 + [late])
    assert "line 1,102" in (message := refusal(path, out))
    assert follow(message, path, out).graph.num_edges == 1101
    table = '[[edge_tables]]\nfiles = "edges.csv"\ncolumns.zip = { from = 2, kind = "text" }'
    assert convert(recipe(tmp_path, table), out).gather("node:to:node", "zip", [1100])[0] == late


def test_whole_decimals_are_integers(tmp_path, out):
    def decimals(values, scale=0):
        return pa.array(map(Decimal, values), pa.decimal128(38, scale))

    big = [2**53, 2**53 + 1]
    ends = {"src": decimals([0, 10], 10), "dst": decimals([10, 10**30])}
    path = save(tmp_path / "e.parquet", **ends, order=decimals(big))
    nodes = save(tmp_path / "n.parquet", id=decimals([0, 10, 10**30]), label=decimals([0, 2, 1]))
    dataset = convert(path, out, nodes=nodes, strict=True)
    assert edges_of(dataset, "order") == [("0", "10", big[0]), ("10", str(10**30), big[1])]
    assert dataset.manifest.task.num_classes == 3


def test_decimals_that_floats_round_are_a_doubt(tmp_path, out):
    (message,) = doubts_of(chain(tmp_path / "e.parquet", wei=[Decimal(10**20 + 1)]), out)
    for stated, expected in (('kind = "text"', str(10**20 + 1)), ('dtype = "float64"', 1e20)):
        assert stated in message
        table = f'[[edge_tables]]\nfiles = "e.parquet"\ncolumns.wei = {{ from = 2, {stated} }}'
        dataset = convert(recipe(tmp_path, table), out, strict=True)
        assert edges_of(dataset, "wei") == [("0", "1", expected)]


@pytest.mark.parametrize("source", ["e", "e/*"])
def test_every_file_of_a_folder_is_used_or_named(tmp_path, out, source):
    shards = {"e/license_csv": "src,dst\n0,1\n", "e/2024/part_csv": "src,dst\n1,2\n"}
    others = {
        "e/2024/provenance_json": "{}",
        "e/LICENSE_txt": "MIT",
        "e/_old_csv": "src,dst\n5,6\n",
    }
    write(tmp_path, **shards, **others)
    summary = summary_of(tmp_path / source, out)
    assert "files left out: LICENSE.txt, _old.csv, provenance.json" in summary
    assert edges_of(graphprep.load(out)) == pairs((0, 1), (1, 2))


@pytest.mark.parametrize("source", ["e", "e/*/*.parquet"])
def test_a_key_with_one_value_is_a_column(tmp_path, out, source):
    folder = tmp_path / "seed=1"
    save(folder / "e/relation=buys/part.parquet", src=[0], dst=[1])
    dataset = convert(folder / source, out, relation="relation")
    assert list(dataset.edge_types) == ["node:buys:node"]
    assert not dataset.edge_data.get("node:buys:node")
    assert_valid(dataset, folder / source)


def test_a_type_with_no_nodes_is_said_so(tmp_path, out):
    text = '[[node_tables]]\ntype = "a"\ncount = 2\n[[node_tables]]\ntype = "b"\ncount = 0\n'
    text += '[[edge_tables]]\nfiles = "e.csv"\nsrc_type = "a"\ndst_type = "a"\n'
    assert "b: none" in summary_of(recipe(tmp_path, text, e_csv="src,dst\n0,1\n"), out)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_the_encodings_that_are_offered_work(tmp_path, out, encoding):
    path = write(tmp_path, e_csv="src,dst\nzoë,bob\nbob,cy\n".encode(encoding))
    dataset = follow(refusal(path, out), path, out, f"--encoding {encoding}")
    assert edges_of(dataset) == pairs(("zoë", "bob"), ("bob", "cy"))


@pytest.mark.parametrize(
    ("nodes", "holding", "expected"),
    [
        ("0 1", "drop", [(0, 1)]),
        ("0 1", "add", [(0, 1), (1, 2)]),
        ("0 1 2 1", "drop", [(0, 1), (1, 2)]),
    ],
)
def test_the_remedies_for_dangling_and_duplicate_ids(tmp_path, out, nodes, holding, expected):
    path = write(tmp_path, e_csv="src,dst\n0,1\n1,2\n", n_csv="\n".join(["id", *nodes.split()]))
    also = ("--nodes", tmp_path / "n.csv")
    dataset = follow(refusal(path, out, *also), path, out, holding, also=also)
    assert edges_of(dataset) == pairs(*expected)


@pytest.mark.parametrize(
    ("labels", "stated", "expected"),
    [
        ("1 -1", 'kind = "category"', [1, 0]),
        ("1 -1", 'kind = "number"', [1, -1]),
        ("Cat cat", 'vocabulary = ["cat", "Cat"]', [1, 0]),
    ],
)
def test_a_recipe_settles_doubts_about_classes(tmp_path, out, labels, stated, expected):
    path = write(
        tmp_path, e_csv="src,dst\n0,1\n", n_csv="id,label\n0,{}\n1,{}\n".format(*labels.split())
    )
    (message,) = doubts_of(path, out, "--nodes", tmp_path / "n.csv")
    assert stated.partition(" = [")[0] in message
    text = '[[edge_tables]]\nfiles = "e.csv"\n[[node_tables]]\nfiles = "n.csv"\nid = "id"\n'
    path = recipe(tmp_path, f"{text}columns.label = {{ from = 1, {stated} }}")
    assert convert(path, out, strict=True).node_data["node"]["label"].tolist() == expected
