"""One small graph as people save it. Each spelling must give the clean file's arrays."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphprep
from graphprep import InputError
from tests.expected_warnings import may_warn
from tests.tables.helpers import arrays_of, convert, edges_of, originals, recipe, use_budget, write

CLEAN = "src,dst,weight\nann,bob,0.5\nbob,007,1.25\n7,NA,-3\nNA,ann,2\n"
EDGES = [("7", "NA", -3), ("NA", "ann", 2), ("ann", "bob", 0.5), ("bob", "007", 1.25)]
HEADER, BODY = CLEAN.split("\n", 1)


def quoted(text, separator=","):
    return "".join(separator.join(f'"{c}"' for c in row.split(",")) + "\n" for row in text.split())


SPELLINGS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join(f"  {line.replace(',', '    ')} \n" for line in CLEAN.split()),
    "aligned and quoted": "".join(f" {line} \n" for line in quoted(CLEAN, "   ").splitlines()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "quotes": quoted(CLEAN),
    "spaces before quotes": quoted(CLEAN, ", "),
    "spaces around fields": CLEAN.replace(",", " , "),
    "header case": " SRC , Dst,WEIGHT\n" + BODY,
    "other header words": "Source Node,targetNode,weight\n" + BODY,
    "no header": BODY,
    "commented header": "# made by hand\n# " + CLEAN,
    "comments": "# it's a \"graph\n" + CLEAN.replace("\n7", "\n# 1,2,3\n  #\n7"),
    "percent comments": "% asym weighted\n% 4 5 5\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("\n7", "\n\n,,\n  \n\"\",\"\",\"\"\n7") + ",,\n\n",
    "title": "My graph\n\n" + CLEAN,
    "padded title": "My graph,,\nExported,2024-01-02,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows alone": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "pandas index": "".join(f"{i - 1 if i else ''},{r}\n" for i, r in enumerate(CLEAN.split())),
    "R row names": HEADER + "\n" + "".join(f'"{i}",{r}\n' for i, r in enumerate(BODY.split())),
    "column order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.split()),
    "joined shards": CLEAN.replace("\n7", f"\n{HEADER}\n7"),
    "exponents and signs": CLEAN.replace("0.5", "5E-1").replace(",2", ",+2"),
}  # fmt: skip


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    dataset = convert(write(folder, edges_csv=CLEAN), folder / "out")
    assert edges_of(dataset, "weight") == EDGES
    return arrays_of(dataset), dataset.manifest.source_hash


@pytest.mark.parametrize("chunk_bytes", [1, 2**16])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_the_clean_dataset(tmp_path, out, monkeypatch, clean, name, chunk_bytes):
    use_budget(monkeypatch, 2**22, chunk_bytes)
    dataset = convert(write(tmp_path, edges_csv=SPELLINGS[name]), out)
    assert (arrays_of(dataset), dataset.manifest.source_hash) == clean


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", data)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress, "GZ": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress,
    "zip": zipped, "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}  # fmt: skip


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_text(tmp_path, out, clean, suffix):
    data = COMPRESSORS[suffix](CLEAN.encode())
    assert arrays_of(convert(write(tmp_path, **{f"e.csv_{suffix}": data}), out)) == clean[0]
    with pytest.raises(InputError, match=r"damaged|does not say which dataset"):
        convert(write(tmp_path, **{f"e.csv_{suffix}": data[:-9]}), out)


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1,2\n", [("1", "2")]),
        ("a,b\n1,2\n", [("1", "2")]),
        ("ann,1\n2,3\n3,4\n", [("2", "3"), ("3", "4"), ("ann", "1")]),
        ("ann,bob\nbob,cy\n", [("ann", "bob"), ("bob", "cy")]),
        ("follower,followee\nann,book\n", [("ann", "book")]),
        ("user1,item7\nuser2,item8\n", [("user1", "item7"), ("user2", "item8")]),
        ("user1,user2\nann,bob\n", [("ann", "bob")]),
        ("admin,u9\nu1,u2\n", [("admin", "u9"), ("u1", "u2")]),
        ("ann,bob,?\ncy,dan,1\n", [("ann", "bob"), ("cy", "dan")]),
        ("protein1 protein2\n9606.E1 9606.E2\n", [("9606.E1", "9606.E2")]),
        ('"V1","V2"\n"ann","bob"\n', [("ann", "bob")]),
        ("_c0,_c1\nann,bob\n", [("ann", "bob")]),
        ("0,1\nann,bob\n", [("ann", "bob")]),
        (",0,1\n0,5,6\n1,6,7\n", [("5", "6"), ("6", "7")]),
        ("0,1\n1,2\n", [("0", "1"), ("1", "2")]),
        ("%wa,ann\nann,bob\n", [("%wa", "ann"), ("ann", "bob")]),
        ("user1,user2,start,end\n1,2,2001,2005\n", [("1", "2")]),
        ("subject,from,to\nhi,ann,bob\n", [("ann", "bob")]),
        ("u,v,start_pos,end_pos\n1,2,3,4\n", [("1", "2")]),
        ("from,to,ip\n1,2,192.168.100.200\n", [("1", "2")]),
        ("from,to\nNew York,Los Angeles\n", [("New York", "Los Angeles")]),
        ("from\tto\nDoe, Jo\tRoe, Al\n", [("Doe, Jo", "Roe, Al")]),
        ('from,to\n5" disk,"a ""b"", c"\n', [('5" disk', 'a "b", c')]),
        ('from,to\n"a\n# b\n\nc",d#e\n', [("a\n# b\n\nc", "d#e")]),
        ("1 2\t7\n2 3\t8\n", [("1", "2"), ("2", "3")]),
        ("1 2 {}\n2 3 {}\n", [("1", "2"), ("2", "3")]),
        ("#1 2\n3 4\n#5 6\n", [("3", "4")]),
        ("from,to\né,e\n\ufeffa,a\n", [("a", "a"), ("é", "e")]),
    ],
)
def test_headers_and_values_are_told_apart(tmp_path, out, text, edges):
    assert edges_of(convert(write(tmp_path, edges_txt=text), out)) == edges


@pytest.mark.parametrize(
    ("text", "message", "options", "edges"),
    [
        (
            "a;b,c\nc;d,a\n",
            "split at ';' as well as at ','.*\n.*--separator",
            {"separator": ";"},
            [("a", "b,c"), ("c", "d,a")],
        ),
        (
            "from,to\na,b\n#me,a\n",
            "line 3: '#me,a' could be a comment.*\n.*--comment",
            {"comment": "none"},
            [("#me", "a"), ("a", "b")],
        ),
        (
            "#me,a\na,b\nb,a\n",
            "line 1: '#me,a' could be a comment",
            {"comment": "#"},
            [("a", "b"), ("b", "a")],
        ),
        (
            'from\tto\n"Al" Y\tb\n',
            "line 2: a quoted field.*\n.*--quote none",
            {"quote": "none"},
            [('"Al" Y', "b")],
        ),
        (
            'from,to\na,"b\nc,d\n',
            "line 2: a quoted field is not closed",
            {"quote": "none"},
            [("a", '"b'), ("c", "d")],
        ),
        (
            "3 2 9\n1 2\n2 3\n",
            "line 1: expected 2 .*\n.*--skip-rows 1",
            {"skip_rows": 1},
            [("1", "2"), ("2", "3")],
        ),
        (
            "from,to\né,b\n".encode("cp1252"),
            "not UTF-8.*\n.*--encoding",
            {"encoding": "cp1252"},
            [("é", "b")],
        ),
        (
            "from,to\né,b\n".encode("utf-16"),
            "--encoding utf-16",
            {"encoding": "utf-16"},
            [("é", "b")],
        ),
        ("1:2\n", "one|1 column.*\n.*--separator", {"separator": ":"}, [("1", "2")]),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(tmp_path, out, text, message, options, edges):
    path = write(tmp_path, edges_txt=text)
    with pytest.raises(InputError, match=message):
        convert(path, out)
    assert edges_of(convert(path, out, **options)) == edges


def test_a_mark_that_could_group_thousands_is_not_guessed(tmp_path, out):
    path = write(tmp_path, edges_csv="src;dst;weight\n1;2;7\n2;3;1,234\n")
    with pytest.raises(
        InputError, match=r"line 3: '1,234' in 'weight' is ambiguous.*\n.*--decimal"
    ):
        convert(path, out)
    assert edges_of(convert(path, out, decimal="."), "weight")[1][2] == 1234
    assert edges_of(convert(path, out, decimal=","), "weight")[1][2] == pytest.approx(1.234)


@pytest.mark.parametrize(
    ("text", "warning", "edges"),
    [
        ("EGFR,KRAS\nZNF1,SLC1A1\nZNF2,SLC2\n", "line 1 is read as a row", 3),
        ("ann,bob\ncy,dan\n1,2\n2,3\n3,4\n", "line 1 is read as a row", 5),
        ("Paris,France\nRome,Italy\nEast End,South Head\nBern,Swiss\n", "as a row", 4),
        ("source,target\nsource,sink\n", "line 1 is read as a header", 1),
        ("0,1,2\n5,6,0.5\n6,7,1.5\n", "line 1 is read as a header", 2),
        ("Exported by,Jo\nsource,target\n1,2\n", "before line 2 are taken for a title", 1),
        ("a,b,from,to\n1,2,2001,2005\n", "from 'from' to 'to'.* from 'a' to 'b'", 1),
        ("userId,movieId\n1,1\n", "--src-type user --dst-type movie", 1),
        ("a b {'weight': 4, 'color': 'red'}\nb c {}\n", "attributes are left out", 2),
        ("from,to\n1,2\nTotal,3\n", "ends in a row 'Total'", 2),
    ],
)
def test_a_doubt_is_never_silent(tmp_path, out, text, warning, edges):
    with pytest.warns(graphprep.GraphprepWarning, match=warning):
        assert convert(write(tmp_path, edges_csv=text), out).graph.num_edges == edges


def test_options_for_what_cannot_be_guessed(tmp_path, out):
    path = write(tmp_path, edges_csv="\ufeffuserId,movieId,Rating\n1,1,2\n")
    dataset = convert(path, out, src_type="u", dst_type="m", ignore=["Rating"], encoding="utf-8")
    assert (dataset.num_nodes(), dataset.edge_data) == (2, {"u:to:m": {}})
    with (
        pytest.warns(graphprep.GraphprepWarning, match="seems to join two kinds of node"),
        pytest.raises(InputError, match="no column 'x' to ignore; there are: rating"),
    ):
        convert(path, out, ignore=["x"])
    path = write(tmp_path, edges_csv="a,b\nadmin,root\nu1,u2\n")
    assert len(edges_of(convert(path, out, header=True))) == 2
    for matrix in ("1 0 2 3 4\n1 2 3 4 0\n", "0,1,1,0,0,0,0,0,1\n" * 5):
        with pytest.raises(InputError, match=r"like a matrix.*\n.*--src 0 --dst 1"):
            convert(write(tmp_path, edges_csv=matrix), out)


@pytest.mark.parametrize("last", ["1.5", "-0", "9" * 20, "x" * 600_000], ids=range(4))
def test_neither_result_nor_refusal_depends_on_the_chunks(tmp_path, out, monkeypatch, last):
    rows = "src,dst,rel,w\n1,2,r,0.5\n"
    rows += "1,2,s,1700000000123456789\n" * 1100 + f"1,2,r,{last}\n"
    outcomes = []
    for chunk_bytes in (2000, 2**21):
        use_budget(monkeypatch, 2**22, chunk_bytes)
        try:
            outcomes.append(arrays_of(convert(write(tmp_path, e_csv=rows), out, relation="rel")))
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
    assert isinstance(outcomes[0], str) == (len(last) > 3)


def test_a_late_leading_zero_is_not_lost_in_silence(tmp_path, out):
    text = "src,dst,zip\n" + "1,2,0\n1,2,0.5\n1,2,10115\n" * 400 + "2,3,01067\n"
    with pytest.raises(InputError, match=r"line 1,202: '01067' in 'zip' would lose its leading"):
        convert(write(tmp_path, edges_csv=text), out)
    table = '[[edge_tables]]\nfiles = "edges.csv"\nsrc = 0\ndst = 1\ncolumns.zip = '
    for stated, value in (('kind = "text"', "01067"), ('dtype = "float32"', 1067)):
        dataset = convert(recipe(tmp_path, f'{table}{{ from = "zip", {stated} }}'), out)
        assert edges_of(dataset, "zip")[-1] == ("2", "3", value)


def test_a_first_row_that_could_be_a_header_is_kept_with_a_warning(tmp_path, out):
    path = write(tmp_path, edges_csv="hunter,prey\nfox,hen\n")
    with pytest.warns(graphprep.GraphprepWarning, match="--header or --no-header"):
        assert len(edges_of(convert(path, out))) == 2
    assert len(edges_of(convert(path, out, header=False))) == 2
    assert edges_of(convert(path, out, header=True)) == [("fox", "hen")]
    assert edges_of(convert(path, out, src="Prey")) == [("hen", "fox")]


@pytest.mark.parametrize("chunk_bytes", [7, 2**16])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,x,y", "expected 4 comma-separated fields, not 5"),
        ("1", "expected 4 comma-separated fields, not 2"),
        ("1,,3", "the ID in 'dst' is empty"),
        ("1,2,3 kg", "'3 kg' in 'weight' is not a number"),
        ("1,2,99999999999999999999", "is not an integer of 64 bits"),
    ],
)
def test_an_error_names_its_line(tmp_path, out, monkeypatch, chunk_bytes, row, message):
    use_budget(monkeypatch, 2**22, chunk_bytes if "fields" in message else 500)
    rows = "1,2,3,x\r\n" * 1100 + '\r\n# note\r\n1,2,3,"two\r\nlines"\r\n'
    path = write(tmp_path, edges_csv=f"Title\r\nsrc,dst,weight,note\r\n{rows}{row},x\r\n")
    with pytest.raises(InputError, match=message) as error:
        convert(path, out)
    assert error.value.place == "line 1,107"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        pytest.param("src,dst\n", "no edges", marks=may_warn(r".*edges\.csv has no rows")),
        ("1,2\n" + "x" * 2**20, "longer than the limit of 512"),
        ("1," * 70_000 + "1\n", "the limit is 65,536"),
        ("1,2\n" + "x" * 70_000 + ",1\n", "ID is longer than the limit of 64"),
        ("\0\1\2", "it is binary"),
    ],
    ids=["empty", "header", "line", "columns", "id", "binary"],
)
def test_limits_and_empty_files(tmp_path, out, text, message):
    with pytest.raises(InputError, match=message):
        convert(write(tmp_path, edges_csv=text), out)


IDS = st.text('ab7 ,;"\n\t#é', min_size=1, max_size=5).filter(lambda id: id == id.strip(" \t"))


@settings(max_examples=40)
@given(
    st.lists(st.tuples(IDS, IDS), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.integers(1, 40),
)
def test_whatever_pythons_csv_writes_is_read_back(tmp_path_factory, edges, separator, chunk_bytes):
    folder, text = tmp_path_factory.mktemp("csv"), io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("src", "dst"), *edges])
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_budget(monkeypatch, 2**22, chunk_bytes)
        path = write(folder, edges_csv=text.getvalue())
        dataset = convert(path, folder / "out", separator=separator, comment="none")
    assert edges_of(dataset) == sorted(edges)
    assert set(originals(dataset)) == {id for edge in edges for id in edge}
