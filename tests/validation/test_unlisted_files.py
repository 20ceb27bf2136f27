"""`validate` warns of files that the manifest does not list."""

import pytest

import graphprep
from tests.tables.helpers import write


@pytest.fixture
def dataset(tmp_path, out):
    return graphprep.convert(
        write(tmp_path, edges_csv="src,dst\n0,1\n1,2\n2,3\n3,0\n"), out
    ).dataset


def unlisted(folder):
    report = graphprep.validate(folder, device="cpu")
    assert report.ok
    return {c.name: (c.status, c.detail) for c in report.checks if c.name.endswith("files")}


def test_in_a_dataset(dataset, out):
    (out / ".DS_Store").touch()
    assert unlisted(out) == {}
    (out / "graph/edge_ids.npy").touch()
    assert unlisted(out) == {"files": ("warning", "the manifest does not list graph/edge_ids.npy")}


def test_in_a_partition_and_in_its_parts(dataset, tmp_path):
    folder = graphprep.partition(dataset, tmp_path / "parts", parts=2, method="random").path
    assert unlisted(folder) == {}
    (folder / "notes.txt").touch()
    (folder / "part-1/x.npy").touch()
    assert unlisted(folder) == {
        "files": ("warning", "the manifest does not list notes.txt"),
        "part-1/files": ("warning", "the manifest does not list x.npy"),
    }
