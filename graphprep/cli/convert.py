"""`graphprep convert`."""

import time
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import graphprep
from graphprep.cli import views
from graphprep.cli.options import (
    Debug,
    Force,
    Json,
    Memory,
    Root,
    Scratch,
    Threads,
)
from graphprep.cli.output import command
from graphprep.cli.text import literal


class SelfLoops(StrEnum):
    keep = "keep"
    add = "add"
    remove = "remove"


class FeatureDType(StrEnum):
    float16 = "float16"
    bfloat16 = "bfloat16"
    int8 = "int8"


def convert(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A recipe's name, a recipe file, or an OGB, GraphBolt or graphprep dataset.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="The folder to write.")
    ],
    raw: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A local archive or folder, instead of downloading."),
    ] = None,
    root: Root = None,
    memory: Memory = None,
    threads: Threads = None,
    reverse_edges: Annotated[
        bool, typer.Option("--reverse-edges", help="Add each edge's reverse.")
    ] = False,
    dedup: Annotated[bool, typer.Option("--dedup", help="Keep one of each repeated edge.")] = False,
    self_loops: Annotated[
        SelfLoops, typer.Option(help="`add` leaves one on each node.")
    ] = SelfLoops.keep,
    edge_ids: Annotated[
        bool, typer.Option("--edge-ids", help="Store each edge's source row.")
    ] = False,
    feature_dtype: Annotated[
        FeatureDType | None, typer.Option(help="Store float features in fewer bits.")
    ] = None,
    derive_features: Annotated[
        bool,
        typer.Option("--derive-features", help="Give featureless types their neighbours' mean."),
    ] = False,
    scratch: Scratch = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be written.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Convert raw data to CSC, aligned features and a manifest."""
    with command(as_json, debug) as output:
        started = time.monotonic()
        options: dict[str, Any] = {
            "raw": raw,
            "root": root,
            "memory": memory,
            "reverse_edges": reverse_edges,
            "dedup": dedup,
            "self_loops": self_loops.value,
            "edge_ids": edge_ids,
            "feature_dtype": feature_dtype.value if feature_dtype else None,
            "derive_features": derive_features,
            "scratch": scratch,
            "progress": output.progress,
        }
        if dry_run:
            options["scratch"] = scratch or next(filter(Path.is_dir, out.absolute().parents))
            sizes = graphprep.estimate(source, on_cluster=bool(scheduler), **options)
            output.result(asdict(sizes), *views.estimate_summary(sizes))
            return
        result = graphprep.convert(
            source, out, threads=threads, scheduler=scheduler, force=force, **options
        )
        manifest, seconds = result.dataset.manifest, time.monotonic() - started
        document = views.dataset_document(out, manifest)
        document |= {"up_to_date": result.up_to_date, "seconds": round(seconds, 3)}
        if result.up_to_date:
            output.result(document, literal(f"{out} is already up to date; nothing was done."))
        else:
            closing = literal(f"\nWrote {out} in {seconds:.1f} s.")
            output.result(document, *views.dataset_summary(manifest), closing)
