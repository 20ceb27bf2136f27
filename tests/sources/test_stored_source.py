"""A graphprep dataset as the input of `convert`."""

import numpy as np
import pytest

import graphprep
from graphprep.runtime.budget import Budget
from tests.expected_warnings import unlike_published_counts, unlike_published_scale
from tests.raw_data import files_of

pytestmark = unlike_published_counts


def arrays_of(folder):
    return {path: data for path, data in files_of(folder).items() if path.name != "manifest.json"}


@pytest.mark.parametrize(
    ("name", "scale", "first", "second"),
    [
        ("mag240m", 2e-6, {"edge_ids": True}, {"reverse_edges": True, "dedup": True}),
        ("mag240m", 2e-6, {"reverse_edges": True}, {"self_loops": "add", "derive_features": True}),
        ("ogbn-arxiv", 1e-3, {"self_loops": "add", "edge_ids": True}, {"reverse_edges": True}),
        ("ogbn-arxiv", 1e-3, {"dedup": True, "feature_dtype": "int8"}, {"reverse_edges": True}),
        (
            "ogbl-collab",
            1e-3,
            {"self_loops": "add"},
            {"self_loops": "remove", "feature_dtype": "bfloat16"},
        ),
        ("ogbg-molesol", 0.05, {}, {"self_loops": "add"}),
        ("ogbg-code2", 1e-4, {}, {"reverse_edges": True}),
        ("ogbl-biokg", 1e-4, {"reverse_edges": True}, {"dedup": True}),
        ("wikikg90mv2", 1e-6, {"edge_ids": True}, {"reverse_edges": True, "feature_dtype": "int8"}),
    ],
)
@unlike_published_scale
def test_two_steps_give_the_arrays_of_one(tmp_path, out, name, scale, first, second):
    archive = graphprep.synth(name, tmp_path / "raw.zip", scale=scale).path
    parent = graphprep.convert(name, tmp_path / "parent", raw=archive, **first).dataset.path
    before = files_of(parent)
    graphprep.convert(parent, out, **second)
    graphprep.convert(name, tmp_path / "direct", raw=archive, **first | second)
    assert arrays_of(out) == arrays_of(tmp_path / "direct")
    report = graphprep.validate(out, raw=parent, device="cpu")
    assert report.ok, report.failures
    assert graphprep.convert(parent, out, **second).up_to_date
    assert files_of(parent) == before


@pytest.mark.parametrize("sort_bytes", [1, 2**20])
def test_repeated_edges_end_in_row_order_however_they_arrive(
    tmp_path, mag240m, out, monkeypatch, sort_bytes
):
    pairs = np.random.default_rng(0).integers(0, 2, (2, 50))
    np.save(mag240m / "processed/paper___cites___paper/edge_index.npy", pairs)
    graphprep.convert(mag240m, tmp_path / "parent", edge_ids=True)
    graphprep.convert(mag240m, tmp_path / "direct", edge_ids=True, reverse_edges=True)
    monkeypatch.setattr(
        "graphprep.api.conversion.plan_budget", lambda *_: Budget(2, 64, 2**20, sort_bytes)
    )
    graphprep.convert(tmp_path / "parent", out, reverse_edges=True)
    assert arrays_of(out) == arrays_of(tmp_path / "direct")


def test_what_cannot_be_done_is_refused(tmp_path, arxiv, out):
    parent = graphprep.convert(arxiv, tmp_path / "parent", feature_dtype="int8").dataset.path
    for output, options, message in (
        (parent, {"force": True, "dedup": True}, "never modified"),
        (out, {"edge_ids": True}, "has no edge IDs"),
        (out, {"feature_dtype": "float16"}, "int8 already"),
    ):
        with pytest.raises(graphprep.InputError, match=message):
            graphprep.convert(parent, output, **options)
    np.load(parent / "nodes/node/year.npy", mmap_mode="r+")[0] += 1
    with pytest.raises(graphprep.InputError, match=r"year\.npy: it does not match its hashes"):
        graphprep.convert(parent, out)


def test_options_that_would_differ_from_one_step_are_refused(tmp_path, mag240m, out):
    options = {"reverse_edges": True, "edge_ids": True, "derive_features": True}
    parent = graphprep.convert(mag240m, tmp_path / "parent", **options).dataset.path
    for option, message in (("dedup", "cannot tell them apart"), ("derive_features", "already")):
        with pytest.raises(graphprep.InputError, match=message):
            graphprep.convert(parent, out, **{option: True})


def test_labels_under_graphbolts_name_are_not_quantised(tmp_path, mag240m, out):
    np.save(mag240m / "processed/paper/node_labels.npy", np.arange(9.0))
    graphprep.convert(mag240m, tmp_path / "parent")
    ds = graphprep.convert(tmp_path / "parent", out, feature_dtype="int8").dataset
    assert ds.node_data["paper"]["labels"].dtype == np.float64
