"""GML, GraphML, GEXF and Pajek files."""

import gzip
import re

import networkx as nx
import pytest

import graphprep
from tests.tables.helpers import assert_valid, by_id, convert, edges_of, write


@pytest.mark.parametrize("suffix", ["gml", "graphml.gz", "gexf"])
@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_what_networkx_writes_is_the_graph_that_it_holds(tmp_path, suffix, kind):
    graph, path = kind(), tmp_path / f"g.{suffix}"
    graph.add_nodes_from((node, {"height": 3 * node}) for node in range(5))
    graph.add_weighted_edges_from([(0, 1, 0.1), (0, 1, 2.0), (3, 1, 1e-5), (2, 2, 4.0)])
    getattr(nx, f"write_{suffix.removesuffix('.gz')}")(graph, path)
    dataset = convert(path, tmp_path / "out", strict=True)
    expected = graph.to_directed().edges(data="weight")
    assert edges_of(dataset, "weight") == sorted((str(u), str(v), w) for u, v, w in expected)
    assert list(by_id(dataset, "height").values()) == [0, 3, 6, 9, 12]
    assert_valid(dataset, path)


def test_gml_with_repeated_edges_and_labels(tmp_path):
    text = """Creator "a graph [ tool ]"
    graph
    [ directed 1 node [ id 5 label "é" ] node [ id 7 label "é" ] node [ id 9 ]
      edge [ source 5 target 7 value 1e-2 ] edge [ source 5 target 7 value 2 ] ]"""
    dataset = convert(write(tmp_path, g_txt=gzip.compress(text.encode())), tmp_path / "out")
    assert edges_of(dataset, "value") == [("5", "7", 0.01), ("5", "7", 2)]
    assert by_id(dataset, "name") == {"5": "é", "7": "é", "9": ""}
    assert dataset.manifest.task is None


def test_graphml_with_defaults_mixed_directions_and_repeated_edge_ids(tmp_path):
    text = """<graphml><key id="h" attr.type="int"><default>1</default></key>
    <graph edgedefault="directed"><node id="a"><data key="h">9</data></node><node id="b"/>
    <node id="c"/><edge id="e" source="a" target="b"/><edge id="e" source="a" target="b"/>
    <edge source="b" target="c" directed="false"/></graph></graphml>"""
    dataset = convert(write(tmp_path, g_xml=text), tmp_path / "out")
    assert edges_of(dataset) == [("a", "b"), ("a", "b"), ("b", "c"), ("c", "b")]
    assert by_id(dataset, "h") == {"a": 9, "b": 1, "c": 1}


def test_gexf_edges_state_their_own_direction_and_weigh_one(tmp_path):
    text = """<gexf xmlns="http://gexf.net/1.3"><graph><nodes><node id="a"/><node id="b"/></nodes>
    <edges><edge source="a" target="b" type="directed" weight="3"/><edge source="a" target="b"/>
    </edges></graph></gexf>"""
    dataset = convert(write(tmp_path, g_gexf=text), tmp_path / "out")
    assert edges_of(dataset, "weight") == [("a", "b", 1), ("a", "b", 3), ("b", "a", 1)]


def test_pajek_with_several_sections_and_shared_labels(tmp_path):
    text = '% note\n*Vertices 4\n1 "a b"\n2 "a b"\n*Arcs\n1 2 5\n*Edges\n2 3\n*Arcslist\n3 1 2\n'
    dataset = convert(path := write(tmp_path, g_net=text), tmp_path / "out")
    edges = [("1", "2", 5), ("2", "3", 1), ("3", "1", 1), ("3", "2", 1), ("3", "2", 1)]
    assert edges_of(dataset, "weight") == edges
    assert by_id(dataset, "name") == {"1": "a b", "2": "a b", "3": "", "4": ""}
    assert_valid(dataset, path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g_gml", "graph [ node [ id 1 ]", "not valid GML"),
        ("g_gexf", "<gexf><graph>", "not valid GEXF"),
        ("g_graphml", "<graphml><graph/><graph/></graphml>", "2 graphs"),
        (
            "g_graphml",
            '<graphml><graph><node id="a"><graph><node id="b"/></graph></node></graph></graphml>',
            "nested",
        ),
        ("g_net", "*Vertices 2\n*Arcs\n1 3\n", "line 3.*nodes 1 to 2"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, name, text, cause):
    with pytest.raises(graphprep.InputError, match=cause):
        convert(write(tmp_path, **{name: text}), tmp_path / "out")


def test_a_large_file_is_refused_with_a_budget_that_works(tmp_path, monkeypatch):
    monkeypatch.setattr("graphprep.sources.markup._BYTES_PER_BYTE", 2**24)
    path = write(tmp_path, g_net="*Vertices 2\n*Arcs\n1 2\n")
    with pytest.raises(graphprep.InputError) as caught:
        convert(path, tmp_path / "out", memory="512MiB")
    memory = re.search(r"--memory (\S+)", caught.value.remedy)[1]
    assert edges_of(convert(path, tmp_path / "out", memory=memory)) == [("1", "2")]
