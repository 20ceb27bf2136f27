"""Output appears whole or not at all, and is never mistaken for another."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphprep
from graphprep.store.arrays import ArrayWriter
from tests.expected_warnings import unlike_published_counts
from tests.raw_data import files_of, write_csv, write_recipe, zip_folder

pytestmark = unlike_published_counts


@pytest.fixture
def convert(arxiv, out):
    return lambda raw=arxiv, **options: graphprep.convert("ogbn-arxiv", out, raw=raw, **options)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_rerun_does_nothing(convert, arxiv, out):
    assert not convert().up_to_date
    before = stamps(out)
    assert convert(threads=1, memory="600MiB").up_to_date
    assert stamps(out) == before
    archive = zip_folder(arxiv)
    assert convert(archive).up_to_date
    # Its content had to be read once; now its stamps are known.
    assert convert(archive, progress=pytest.fail).up_to_date


@pytest.mark.parametrize(
    "option", [{"reverse_edges": True}, {"dedup": True}, {"self_loops": "add"}, {"edge_ids": True}]
)
def test_other_options_need_force(convert, option):
    convert()
    with pytest.raises(graphprep.InputError, match=r"other options\nPass --force"):
        convert(**option)
    assert not convert(**option, force=True).up_to_date
    with pytest.raises(graphprep.InputError, match="other options"):
        convert()


def test_a_change_that_keeps_size_and_mtime_is_noticed(convert, arxiv):
    path = arxiv / "split/time/valid.csv.gz"
    convert()
    before = path.stat()
    write_csv(path, [4])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    with pytest.raises(graphprep.InputError, match="made from other data"):
        convert()


def test_a_new_column_another_recipe_or_a_lost_array_is_noticed(convert, arxiv, out, tmp_path):
    convert()
    with pytest.raises(graphprep.InputError, match="another recipe"):
        graphprep.convert(write_recipe(tmp_path / "toy.toml"), out, raw=arxiv)
    write_csv(arxiv / "raw/node_extra.csv.gz", range(6))
    with pytest.raises(graphprep.InputError, match="other data"):
        convert()
    (out / "graph/indices.npy").unlink()
    with pytest.raises(graphprep.InputError, match="is damaged"):
        convert()


def test_a_source_that_changes_during_the_run(convert, arxiv, out):
    with pytest.raises(graphprep.InputError, match="changed while it was being read"):
        convert(progress=lambda _: (arxiv / "raw/edge.csv.gz").touch())
    assert not out.exists()


@pytest.mark.parametrize("name", ["out", "out/notes.txt", "out/manifest.json", "out.partial/new/x"])
def test_force_never_deletes_what_is_not_a_dataset(convert, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(graphprep.InputError):
        convert(force=True)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_force_never_deletes_a_users_file_inside_a_dataset(convert, out):
    convert()
    (out / "nodes/model.pt").write_text("weights")
    with pytest.raises(graphprep.InputError, match=r"holds nodes/model\.pt"):
        convert(force=True)


def test_an_empty_folder_or_a_link_to_one_is_filled(convert, tmp_path, out):
    (tmp_path / "elsewhere").mkdir()
    out.symlink_to(tmp_path / "elsewhere")
    convert()
    assert out.is_symlink() and (tmp_path / "elsewhere/manifest.json").exists()


def test_a_full_disk_leaves_the_old_dataset(convert, tmp_path, out, monkeypatch):
    convert()
    before = files_of(out)

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(ArrayWriter, "append", full)
    with pytest.raises(graphprep.ResourceError, match="No space left"):
        convert(force=True, dedup=True)
    assert files_of(out) == before


def test_a_run_that_cannot_fit_is_refused_at_the_start(convert, monkeypatch):
    usage = shutil.disk_usage(Path.cwd())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10))
    with pytest.raises(graphprep.ResourceError, match="not enough disk space"):
        convert(progress=pytest.fail)


def test_a_second_run_on_one_output_is_refused(convert):
    refusals = []

    def try_again(_):
        with pytest.raises(graphprep.InputError, match="another graphprep run") as caught:
            convert()
        refusals.append(caught)

    assert convert(progress=try_again).dataset.graph.num_edges == 5
    assert refusals


DIE_AT_RENAME = """
import os, sys, graphprep
rename, left = os.rename, int(sys.argv[3])
def dying(*paths):
    global left
    left -= 1
    rename(*paths) if left else os._exit(9)
os.rename = dying
graphprep.convert("ogbn-arxiv", sys.argv[2], raw=sys.argv[1], reverse_edges=True, force=True)
"""


@pytest.mark.parametrize(("rename", "reversed_"), [(1, False), (2, False), (3, True)])
def test_a_run_killed_while_replacing_loses_nothing(convert, arxiv, out, rename, reversed_):
    convert()
    died = subprocess.run(
        [sys.executable, "-c", DIE_AT_RENAME, arxiv, out, str(rename)], capture_output=True
    )
    assert died.returncode == 9, died.stderr
    assert convert(reverse_edges=reversed_).up_to_date
    assert not out.with_suffix(".partial").exists()


def test_scratch_is_left_as_it_was(convert, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch/mine").touch()
    convert(scratch=tmp_path / "scratch")
    assert [path.name for path in (tmp_path / "scratch").iterdir()] == ["mine"]
