"""The installed package, outside the checkout, beside its declared dependencies and no others."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[1]
PROJECT = ("graphprep", "recipes", "pyproject.toml", "README.md", ".gitignore")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_dependencies(requirements, site):
    """Links stand in for an index, so that the test needs no network."""
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            distribution = metadata.distribution(requirement.name)
            for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(distribution.locate_file(name))
            link_dependencies(distribution.requires or [], site)


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    folder.mkdir()
    for name in PROJECT:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(
            CHECKOUT / name, folder / name
        )
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *command)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_main_job_runs_without_torch_or_cupy(tmp_path, repository, route):
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    shutil.rmtree(repository)
    link_dependencies(
        tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"], site
    )

    def graphprep(*arguments):
        command = [tmp_path / "env/bin/python", site / "bin/graphprep", *arguments, "--json"]
        return json.loads(run(*command, cwd=tmp_path))

    assert not {"torch", "cupy", "ogb", "pandas"} & {path.name for path in site.iterdir()}
    assert len(graphprep("list")["recipes"]) == len(list(CHECKOUT.glob("recipes/*.toml")))
    kernels = "graphprep/sampling/kernels/*.cu"
    assert {p.name for p in site.glob(kernels)} == {p.name for p in CHECKOUT.glob(kernels)} != set()
    graphprep("synth", "mag240m", "-o", "raw.zip", "--scale", "1e-5")
    graphprep("convert", "mag240m", "--raw", "raw.zip", "-o", "out", "--reverse-edges")
    report = graphprep("validate", "out", "--raw", "raw.zip")
    assert (report["ok"], report["device"]) == (True, "cpu")
