"""Where an archive lands, and what it may never touch."""

import stat
import zipfile

import pytest

from graphprep.runtime.errors import GraphprepWarning, InputError, ResourceError
from tests.expected_warnings import download_from_another_url
from tests.fetch.archives import ARCHIVE, OTHER_ARCHIVE, checksum_of, dataset, flipped, zipped


def tree(folder):
    """Files and empty folders, named as in an archive."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_file():
            found[name] = path.read_bytes()
        elif not any(path.iterdir()):
            found[f"{name}/"] = b""
    found.pop(".graphprep-extracted.json", None)
    return found


def besides_the_archive(toy):
    return {path.name for path in toy.root.iterdir() if not path.name.startswith("toy.zip")}


@pytest.mark.parametrize("prefix", ["", "./", "toy/", "opt/nvme/data/toy/", "../toy/", "{tmp}/x/"])
def test_leading_folders_make_no_difference(toy, server, tmp_path, prefix):
    litter = {"raw/._edge.csv.gz": b"x", zipfile.ZipInfo("__MACOSX/toy/a"): b"x"}
    server.content = zipped(dataset() | litter, prefix.format(tmp=tmp_path))
    assert toy.download(extract=True).folder == toy.folder
    assert tree(toy.folder) == dataset()
    assert besides_the_archive(toy) == {"toy"}
    assert sorted(tmp_path.iterdir()) == [toy.root, toy.recipe]


def test_members_outside_the_dataset_are_left_out(toy, server, tmp_path):
    strays = {zipfile.ZipInfo(name): b"x" for name in ("other/meta.pt", "../escaped")}
    server.content = zipped(strays | dataset(), "ogbn_toy/")
    with pytest.warns(GraphprepWarning, match="left out 2"):
        toy.download(extract=True)
    assert tree(toy.folder) == dataset()
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("prefix", ["", "toy/"])
@pytest.mark.parametrize(
    "name",
    ["../../escaped", "raw/../../escaped", "{tmp}/escaped", "..\\escaped", "link",
     "raw/./edge.csv.gz", "RELEASE_v1.txt/escaped"],
)  # fmt: skip
def test_an_unsafe_member_refuses_the_archive(toy, server, tmp_path, prefix, name):
    info = zipfile.ZipInfo(prefix + name.format(tmp=tmp_path))
    info.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    server.content = zipped(dataset() | {info: b".."}, prefix)
    with pytest.raises(InputError, match="cannot be extracted safely"):
        toy.download(extract=True)
    assert besides_the_archive(toy) == set()
    assert not list(tmp_path.rglob("*escaped"))


def test_a_bad_crc_leaves_no_folder(toy, server):
    server.content = flipped(ARCHIVE, 90_000)
    toy.describe(checksum=checksum_of(server.content))
    with pytest.raises(InputError, match=r"edge\.csv\.gz"):
        toy.download(extract=True)
    assert besides_the_archive(toy) == set()


def test_free_space_is_checked_first(toy, free_space):
    assert toy.download().folder is None
    free_space(1000)
    with pytest.raises(ResourceError, match="not enough disk space"):
        toy.download(extract=True)
    assert besides_the_archive(toy) == set()


def test_a_rerun_does_nothing_even_after_additions(toy):
    toy.download(extract=True)
    (toy.folder / "processed/data_processed").write_bytes(b"cache")
    events = []
    assert toy.download(extract=True, progress=events.append).folder == toy.folder
    assert events == []
    assert (toy.folder / "processed/data_processed").exists()


def test_a_missing_file_is_restored_and_a_killed_run_cleared(toy):
    toy.download(extract=True)
    (toy.folder / "raw/edge.csv.gz").unlink()
    (toy.root / "toy.partial/new/raw").mkdir(parents=True)
    (toy.root / "toy.partial/graphprep.lock").touch()
    toy.download(extract=True)
    assert tree(toy.folder) == dataset()
    assert besides_the_archive(toy) == {"toy"}


@download_from_another_url
def test_a_new_archive_replaces_the_folder_only_when_whole(toy, mirror):
    def interrupt(event):
        if event.step == "extract":
            raise KeyboardInterrupt

    toy.download(extract=True)
    mirror.content = OTHER_ARCHIVE
    with pytest.raises(KeyboardInterrupt):
        toy.download(extract=True, url=mirror.url, progress=interrupt)
    assert tree(toy.folder) == dataset()
    toy.download(extract=True, url=mirror.url)
    assert tree(toy.folder) == dataset(seed=1)
    assert besides_the_archive(toy) == {"toy"}


@pytest.mark.parametrize("name", ["raw/notes.txt", "RELEASE_v1.txt"])
@pytest.mark.parametrize("step", ["download", "extract"])
@download_from_another_url
def test_the_users_work_is_never_destroyed(toy, mirror, name, step):
    def edit(event):
        if event.step == step:
            (toy.folder / name).write_bytes(b"mine")

    toy.download(extract=True)
    mirror.content = OTHER_ARCHIVE
    with pytest.raises(InputError, match=name):
        toy.download(extract=True, url=mirror.url, progress=edit)
    assert tree(toy.folder) == dataset() | {name: b"mine"}


def test_a_folder_that_graphprep_did_not_make_is_left_alone(toy):
    toy.folder.mkdir(parents=True)
    (toy.folder / "notes.txt").write_bytes(b"mine")
    with pytest.raises(InputError, match="did not make"):
        toy.download(extract=True)
    assert tree(toy.folder) == {"notes.txt": b"mine"}
