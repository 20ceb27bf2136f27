"""`graphprep sample`."""

import csv
from typing import Annotated

import typer

import graphprep
from graphprep.cli.options import Debug, Json, Seed, Stored, integers
from graphprep.cli.output import command


def sample(
    out: Stored,
    seeds: Annotated[str, typer.Option(metavar="3,8", help="Node IDs, local to their type.")],
    fanouts: Annotated[str, typer.Option(metavar="15,10", help="From the seeds out; -1 is all.")],
    node_type: Annotated[str | None, typer.Option(metavar="NAME", help="The seeds' type.")] = None,
    original_ids: Annotated[
        bool, typer.Option("--original-ids", help="The seeds are IDs as your files had them.")
    ] = False,
    seed: Seed = 0,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Draw how one batch is sampled, hop by hop."""
    with command(as_json, debug) as output:
        from graphprep.cli.sample_tree import sample_document, sample_tree

        dataset = graphprep.load(out)
        blocks = graphprep.sample_blocks(
            dataset,
            dataset.local_ids(node_type, next(csv.reader([seeds]), []))
            if original_ids
            else integers(seeds, "--seeds"),
            fanouts=integers(fanouts, "--fanouts"),
            node_type=node_type,
            seed=seed,
        )
        output.result(sample_document(dataset, blocks), sample_tree(dataset, blocks))
