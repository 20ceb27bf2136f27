"""`stream`: its levels against scipy, its cuts against METIS, and its memory."""

from dataclasses import replace

import numpy as np
import pymetis
import pytest
import scipy.sparse

import graphprep
from graphprep.runtime.budget import Budget
from graphprep.runtime.progress import silent
from graphprep.runtime.sizes import KIB, MIB
from graphprep.subgraphs.methods.assign import assign
from graphprep.subgraphs.methods.coarsening import contract, sorting, undirected
from graphprep.subgraphs.methods.loads import stored_level
from graphprep.subgraphs.methods.request import PartitionRequest
from tests.memory import allocating_under
from tests.raw_data import real
from tests.sampling.datasets import write_library, write_plain
from tests.subgraphs.test_methods import assert_balanced, communities, run

# The sort splits its buckets, so that repeats of one edge span several slices.
SPILLING = Budget(threads=1, chunk_bytes=2**12, resident_bytes=2**14, sort_bytes=2**14)


def small_chunks(monkeypatch, nodes, edges):
    monkeypatch.setattr("graphprep.subgraphs.methods.level.CHUNK_NODES", nodes)
    monkeypatch.setattr("graphprep.subgraphs.methods.level.CHUNK_EDGES", edges)


def request_for(dataset, scratch, budget=SPILLING):
    options = {"parts": 2, "seed": 0, "balance_edges": True, "progress": silent}
    return PartitionRequest(dataset=dataset, scratch=scratch, budget=budget, **options)


def matrix_of(level):
    sources, destinations, weights = map(np.concatenate, zip(*level.edges(100), strict=True))
    assert len(set(zip(sources, destinations, strict=True))) == len(sources)
    entries = (weights if len(weights) else np.ones(len(sources), int), (sources, destinations))
    return scipy.sparse.coo_array(entries, (level.num_nodes,) * 2).toarray()


def pairs_of(dataset):
    adjacency = dataset.to_scipy()
    pairs = scipy.sparse.triu(adjacency + adjacency.T, 1).astype(bool)
    return scipy.sparse.csr_array(pairs + pairs.T)


def cut(pairs, part):
    return np.mean(part[pairs.indices] != part.repeat(np.diff(pairs.indptr)))


def cut_of_metis(pairs, parts, seed):
    adjacency = pymetis.CSRAdjacency(pairs.indptr.astype(np.int64), pairs.indices.astype(np.int64))
    options = pymetis.Options(ufactor=50, seed=seed + 1)
    found = pymetis.part_graph(parts, adjacency, recursive=False, options=options)
    return cut(pairs, np.asarray(found.vertex_part))


def test_derived_levels_equal_scipys(tmp_path, out, monkeypatch):
    small_chunks(monkeypatch, 50, 64)
    dataset, rng = write_library(out), np.random.default_rng(0)
    request = request_for(dataset, tmp_path)
    expected, loads = pairs_of(dataset).toarray().astype(int), np.zeros((273, 3), int)
    loads[:, 0], loads[:, 2] = 1, np.diff(dataset.graph.indptr)
    loads[70 + dataset.splits["train"]["paper"]["seeds"], 1] = 1
    with sorting(request, 0) as context:
        level = undirected(stored_level(request), context)
        assert np.array_equal(matrix_of(level), expected)
        for count in (40, 3):
            clusters = (count * rng.random(level.num_nodes) ** 4).astype(np.int32)
            level, members = (
                contract(level, clusters, count, 10**6, context),
                np.eye(count)[clusters],
            )
            expected, loads = (
                members.T @ expected @ members * (1 - np.eye(count)),
                members.T @ loads,
            )
            assert np.array_equal(matrix_of(level), expected)
            assert np.array_equal(level.loads(0, count), loads)


def test_chunks_hold_whole_columns_and_a_sample_of_each_hub(tmp_path, out, monkeypatch):
    small_chunks(monkeypatch, 50, 64)
    dataset, found = write_library(out), []
    for chunk in stored_level(request_for(dataset, tmp_path)).chunks():
        assert chunk.first == len(found) and len(chunk.neighbours) <= 64
        found += np.split(chunk.neighbours, chunk.offsets[1:-1])
    columns = np.split(dataset.graph.indices, dataset.graph.indptr[1:-1])
    assert max(map(len, columns)) > 64
    for sample, column in zip(found, columns, strict=True):
        assert set(sample) <= set(column) and len(sample) >= min(len(column), 32)
        assert len(column) > 64 or np.array_equal(sample, column)


def test_a_directed_graph_is_cut_as_its_undirected_copy_is(tmp_path):
    directed = communities(tmp_path / "directed")
    options = {"reverse_edges": True, "dedup": True, "self_loops": "remove"}
    both_ways = graphprep.convert(directed.path, tmp_path / "both", **options).dataset
    assert np.array_equal(run(directed, 5), run(both_ways, 5))


def test_nodes_with_only_outgoing_edges_follow_them(out):
    """Their columns are empty, so the stored CSC alone says nothing about where they belong."""
    leaves = np.arange(40, 2000)
    part = run(write_plain(out, 2000, leaves, leaves % 40), 4)
    assert np.array_equal(part[leaves], part[leaves % 40])


def test_communities_are_found_in_small_chunks_too(out, monkeypatch):
    dataset = communities(out, 6000)
    small_chunks(monkeypatch, 4096, 2**14)
    pairs, events = pairs_of(dataset), []
    part = assign(
        dataset,
        4,
        budget=replace(SPILLING, sort_bytes=64 * MIB),
        scratch=out,
        progress=events.append,
    )
    assert_balanced(dataset, part, 4)
    # METIS is not asked to break up the communities that hold the training nodes.
    assert cut(pairs, part) < 1.25 * cut_of_metis(pairs, 4, 0)
    last = {event.step: event for event in events}
    assert "cluster 6,000 nodes" in last and all(e.done == e.total for e in last.values())


def test_a_mesh_is_cut_along_short_lines(out):
    ids = np.random.default_rng(0).permutation(10_000).reshape(100, 100)
    ends = (np.append(ids[:, :-1], ids[:-1]), np.append(ids[:, 1:], ids[1:]))
    dataset = write_plain(out, 10_000, *ends)
    # Two straight lines cut 200 of the 19,800 edges.
    assert cut(pairs_of(dataset), run(dataset, 4)) * 19_800 < 260


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [
        ("ca_hepph", "CA-HepPh.txt", {}),
        ("wikipedia_squirrel", "squirrel_edges.csv", {"delimiter": ",", "skiprows": 1}),
    ],
)
def test_real_graphs_are_cut_as_well_as_by_metis(out, name, file, options):
    rows = np.loadtxt(real(name) / file, np.int64, **options)
    ids, ends = np.unique(rows, return_inverse=True)
    dataset = write_plain(out, len(ids), *ends.reshape(-1, 2).T)
    pairs = pairs_of(dataset)
    best = min(cut_of_metis(pairs, 8, seed) for seed in range(3))
    for seed in range(2):
        part = run(dataset, 8, seed=seed)
        assert_balanced(dataset, part, 8)
        assert cut(pairs, part) <= 1.1 * best


def test_nothing_is_held_for_each_edge(tmp_path, monkeypatch):
    """The graph has 11 MiB of indices, a tenth of them in one column."""
    small_chunks(monkeypatch, 2**12, 2**15)
    monkeypatch.setattr("graphprep.subgraphs.methods.stream.LEAST_SORT_BYTES", 0)
    monkeypatch.setattr("graphprep.subgraphs.methods.refine._EFFORT", 0)
    destinations = np.arange(3_000_000) // 100
    sources = destinations // 400 * 400 + np.arange(3_000_000) * 4 % 400
    destinations[-300_000:] = 29_999
    dataset = write_plain(tmp_path / "large", 30_000, sources, destinations)
    run(communities(tmp_path / "small", 6000), 2)  # Compiling is not to be measured.
    with allocating_under(10 * MIB):
        part = run(dataset, 4, Budget(1, 256 * KIB, 3 * MIB, 3 * MIB, bucket_records=2**14))
    assert_balanced(dataset, part, 4)
