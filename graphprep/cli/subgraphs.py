"""`graphprep subset` and `graphprep partition`."""

import csv
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import graphprep
from graphprep.cli import views
from graphprep.cli.options import (
    Debug,
    Force,
    Json,
    Memory,
    Scratch,
    Seed,
    Stored,
    Threads,
    integers,
)
from graphprep.cli.output import command
from graphprep.cli.text import literal

Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")]


class Direction(StrEnum):
    incoming = "in"
    outgoing = "out"
    both = "both"


def _names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


def _seeds(text: str, original_ids: bool) -> list[str] | list[int]:
    if original_ids:
        # As CSV, so that an ID with a comma can be quoted.
        return next(csv.reader([text], skipinitialspace=True), [])
    return integers(text, "--seeds")


def subset(
    out: Stored,
    folder: Folder,
    node_types: Annotated[
        str | None, typer.Option(metavar="A,B", help="Keep the nodes of these types.")
    ] = None,
    edge_types: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Keep these edge types or relations, and their ends."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Such as 'year>=2018'. Repeat it for more."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="3,8", help="Start from these nodes.")
    ] = None,
    seed_type: Annotated[str | None, typer.Option(metavar="NAME", help="The seeds' type.")] = None,
    original_ids: Annotated[
        bool, typer.Option("--original-ids", help="The seeds are IDs as your files had them.")
    ] = False,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from this split's nodes.")
    ] = None,
    fraction: Annotated[
        float | None,
        typer.Option(metavar="F", help="A random share of the seeds, or of all nodes."),
    ] = None,
    hops: Annotated[
        int | None, typer.Option(metavar="K", help="Grow this far. Default: 1 around seeds.")
    ] = None,
    fanouts: Annotated[
        str | None,
        typer.Option(
            "--fanouts", "--fanout", metavar="15,10", help="Edges to follow a node; -1 is all."
        ),
    ] = None,
    direction: Annotated[
        Direction, typer.Option(help="The edges that hops follow.")
    ] = Direction.incoming,
    selector: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A selector of your own.")
    ] = None,
    largest_component: Annotated[
        bool, typer.Option("--largest-component", help="Keep the largest connected piece.")
    ] = False,
    label: Annotated[
        bool, typer.Option("--label", help="Store each node's subgraph as _subgraph.")
    ] = False,
    seed: Seed = 0,
    memory: Memory = None,
    threads: Threads = None,
    scratch: Scratch = None,
    force: Force = False,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Cut a smaller dataset out of one. Options apply in the order listed."""
    with command(as_json, debug) as output:
        started = time.monotonic()
        manifest = graphprep.subset(
            out,
            folder,
            node_types=_names(node_types),
            edge_types=_names(edge_types),
            where=where or (),
            seeds=None if seeds is None else _seeds(seeds, original_ids),
            seed_type=seed_type,
            original_ids=original_ids,
            split=split,
            fraction=fraction,
            hops=hops,
            fanouts=() if fanouts is None else integers(fanouts, "--fanouts"),
            direction=direction.value,
            selector=selector,
            largest_component=largest_component,
            label=label,
            seed=seed,
            memory=memory,
            threads=threads,
            scratch=scratch,
            force=force,
            progress=output.progress,
        ).manifest
        seconds = time.monotonic() - started
        document = views.dataset_document(folder, manifest) | {"seconds": round(seconds, 3)}
        closing = literal(f"\nWrote {folder} in {seconds:.1f} s.")
        output.result(document, *views.dataset_summary(manifest), closing)


def partition(
    out: Stored,
    folder: Folder,
    parts: Annotated[int, typer.Option(metavar="K", help="How many parts.")],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="stream, metis, random or MODULE:NAME.")
    ] = "stream",
    halo: Annotated[
        int, typer.Option(metavar="HOPS", help="How far a part reaches beyond its own nodes.")
    ] = 1,
    balance_edges: Annotated[
        bool, typer.Option("--balance-edges", help="Balance the parts' edges too.")
    ] = False,
    seed: Seed = 0,
    memory: Memory = None,
    threads: Threads = None,
    scratch: Scratch = None,
    force: Force = False,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Cut a dataset into balanced parts with halos, to train on several machines."""
    with command(as_json, debug) as output:
        started = time.monotonic()
        report = graphprep.partition(
            out, folder, parts=parts, method=method, halo=halo, balance_edges=balance_edges,
            seed=seed, memory=memory, threads=threads, scratch=scratch, force=force,
            progress=output.progress,
        ).report  # fmt: skip
        seconds = time.monotonic() - started
        document = views.partition_document(folder, report) | {"seconds": round(seconds, 3)}
        closing = literal(f"\nWrote {folder} in {seconds:.1f} s.")
        output.result(document, *views.partition_summary(report), closing)
