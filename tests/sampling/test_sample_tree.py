import json
from pathlib import Path

from rich.console import Console

from graphprep.cli.sample_tree import sample_document, sample_tree
from graphprep.sampling.blocks import sample_blocks
from tests.sampling.datasets import write_dataset, write_example


def drawn(dataset, blocks):
    console = Console(width=100, color_system=None)
    with console.capture() as capture:
        console.print(sample_tree(dataset, blocks))
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def test_the_manual_shows_what_is_drawn(tmp_path):
    dataset = write_example(tmp_path)
    text = drawn(dataset, sample_blocks(dataset, [3], fanouts=[-1, -1]))
    assert "hop 2, blocks[0]: 3 destinations, 3 sources, 3 edges" in text
    assert f"{text}\n```" in (Path(__file__).parents[2] / "docs/sampling.md").read_text("utf-8")


def test_names_stay_text_and_ids_are_local_to_their_type(tmp_path):
    nodes = {"[/bold]": 2, "b\x1b[2J": 2}
    edges = {"[/bold]:smile:b\x1b[2J": ([1], [0]), "[/bold]:[red]:[/bold]": ([0], [1])}
    dataset = write_dataset(tmp_path, nodes, edges, damage=lambda graph: graph.pop("edge_ids"))
    text = drawn(dataset, sample_blocks(dataset, [0], fanouts=[1, 1], node_type="b\x1b[2J"))
    assert "b\\x1b[2J 0 [0]" in text
    assert "← [/bold] 1 [1]  [/bold]:smile:b\\x1b[2J\n" in text
    assert text.endswith("← [/bold] 0 [2]  [/bold]:[red]:[/bold]")


def test_the_document_is_json(tmp_path, device):
    dataset = write_example(tmp_path)
    blocks = sample_blocks(dataset, [1], fanouts=[-1, 0], device=device)
    nodes = [{"type": "node", "id": node, "global_id": node} for node in (1, 0)]
    edge = {"src": 1, "dst": 0, "type": "node:to:node", "row": 0, "position": 0}
    assert json.loads(json.dumps(sample_document(dataset, blocks))) == {
        "blocks": [
            {"hop": 2, "num_dst": 2, "nodes": nodes, "edges": []},
            {"hop": 1, "num_dst": 1, "nodes": nodes, "edges": [edge]},
        ]
    }
