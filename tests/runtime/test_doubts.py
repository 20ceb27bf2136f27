"""Doubts are warned of once, stored, repeated and inherited, and `strict` makes them errors."""

import json

import pytest

import graphprep
from graphprep.runtime.doubts import Doubts, collecting, doubt
from graphprep.runtime.workers import Workers
from tests.cli.helpers import document, run

TWO_KINDS = "user,item\n1,1\n1,2\n2,1\n3,2\n"


@pytest.fixture
def edges(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text(TWO_KINDS)
    return path


@pytest.fixture
def doubted(edges, tmp_path):
    with pytest.warns(graphprep.GraphprepWarning, match="--src-type"):
        return graphprep.convert(edges, tmp_path / "out").dataset


def test_a_doubt_on_a_worker_is_collected_and_warned_of_once():
    def job():
        doubt("it may be so", file="/data/edges.csv")

    with (
        collecting(Doubts()) as doubts,
        Workers(2) as workers,
        pytest.warns(graphprep.GraphprepWarning) as warned,
    ):
        workers.run([job])
        workers.run([job, job])
    assert [str(warning.message) for warning in warned] == ["/data/edges.csv: it may be so"]
    assert doubts.texts() == ("edges.csv: it may be so",)


def test_the_manifest_keeps_a_doubt_but_not_its_path(doubted, tmp_path):
    (kept,) = doubted.manifest.doubts
    assert "--src-type" in kept
    assert str(tmp_path) not in (doubted.path / "manifest.json").read_text()


def test_a_manifest_without_doubts_has_no_such_key(edges, tmp_path):
    out = tmp_path / "out"
    graphprep.convert(edges, out, src_type="user", dst_type="item", strict=True)
    assert "doubts" not in json.loads((out / "manifest.json").read_text())
    assert run("validate", out, "--raw", edges).output.rstrip().endswith("Valid.")


def test_validate_and_info_repeat_a_doubt(doubted, edges):
    assert "Valid, with 1 doubt." in run("validate", doubted.path).output
    assert "doubt: " in run("info", doubted.path).output
    report = document("validate", doubted.path, "--raw", edges)
    assert report["doubts"] == list(doubted.manifest.doubts)


def test_validate_finds_a_doubt_that_an_earlier_release_did_not_record(edges, tmp_path):
    edges.write_text("src,dst\n1.23457E+17,5\n1.23457E+17,6\n7,5\n")
    with pytest.warns(graphprep.GraphprepWarning, match="spreadsheet"):
        doubted = graphprep.convert(edges, tmp_path / "out").dataset
    path = doubted.path / "manifest.json"
    manifest = json.loads(path.read_text())
    doubts = tuple(manifest.pop("doubts"))
    path.write_text(json.dumps(manifest))
    assert graphprep.validate(doubted.path, raw=edges).doubts == doubts


@pytest.mark.parametrize("more", [(), ("--dry-run",)])
def test_strict_makes_a_doubt_an_error(edges, tmp_path, more):
    result = document("convert", edges, "-o", tmp_path / "out", "--strict", *more, status=2)
    assert "--src-type" in result["error"]["cause"]
    assert list(tmp_path.iterdir()) == [edges]


def test_strict_refuses_an_up_to_date_dataset_with_a_doubt(doubted, edges):
    with pytest.raises(graphprep.InputError, match="--src-type"):
        graphprep.convert(edges, doubted.path, strict=True)
    assert graphprep.validate(doubted.path).ok


def test_what_is_made_from_a_dataset_inherits_its_doubts(doubted, tmp_path):
    with pytest.warns(graphprep.GraphprepWarning, match="--src-type"):
        copy = graphprep.convert(doubted.path, tmp_path / "copy", dedup=True).dataset
    assert copy.manifest.doubts == doubted.manifest.doubts
    run("partition", doubted.path, "-o", tmp_path / "parts", "--parts", 2)
    assert graphprep.load(tmp_path / "parts/part-0").manifest.doubts == doubted.manifest.doubts
    assert graphprep.validate(tmp_path / "parts").doubts == doubted.manifest.doubts
