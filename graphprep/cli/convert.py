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
    Comment,
    Debug,
    Decimal,
    EdgesIn,
    Encoding,
    Force,
    Header,
    Json,
    Memory,
    Quote,
    Root,
    Scratch,
    Separator,
    SkipRows,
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


class Dangling(StrEnum):
    error = "error"
    drop = "drop"
    add = "add"


class DuplicateNodes(StrEnum):
    error = "error"
    drop = "drop"


def _column(help: str) -> object:
    return typer.Option(metavar="COLUMN", help=help)


def convert(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="A recipe's name or file; an edge table, or its shards; "
            "or an OGB, GraphBolt or graphprep dataset.",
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
    src: Annotated[str | None, _column("The edges' sources. Positions count from 0.")] = None,
    dst: Annotated[str | None, _column("The edges' destinations.")] = None,
    relation: Annotated[str | None, _column("The edges' relations.")] = None,
    src_type: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sources' node type.")
    ] = None,
    dst_type: Annotated[str | None, typer.Option(metavar="NAME", help="The destinations'.")] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column to leave out; may be repeated."),
    ] = None,
    nodes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A node table, or a .npy of features.")
    ] = None,
    node_id: Annotated[
        str | None, _column("The IDs in --nodes; `none` if row i is node i.")
    ] = None,
    num_nodes: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The IDs are 0 to N-1, used or not.")
    ] = None,
    dangling: Annotated[
        Dangling | None, typer.Option(help="For edges with an end that no node table has.")
    ] = None,
    duplicate_nodes: Annotated[
        DuplicateNodes | None, typer.Option(help="`drop` keeps the first row of each ID.")
    ] = None,
    separator: Separator = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    decimal: Decimal = None,
    comment: Comment = None,
    quote: Quote = None,
    encoding: Encoding = None,
    edges_in: EdgesIn = None,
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
            "note": output.note,
        }
        options |= {
            "src": src,
            "dst": dst,
            "relation": relation,
            "src_type": src_type,
            "dst_type": dst_type,
            "ignore": ignore or None,
            "nodes": nodes,
            "node_id": node_id,
            "num_nodes": num_nodes,
            "dangling": dangling and dangling.value,
            "duplicate_nodes": duplicate_nodes and duplicate_nodes.value,
            "separator": separator,
            "header": header,
            "skip_rows": skip_rows,
            "decimal": decimal,
            "comment": comment,
            "quote": quote,
            "encoding": encoding,
            "edges_in": edges_in,
        }
        if dry_run:
            options["scratch"] = scratch or next(filter(Path.is_dir, out.absolute().parents))
            sizes = graphprep.estimate(sources, on_cluster=bool(scheduler), **options)
            output.result(asdict(sizes), *views.estimate_summary(sizes))
            return
        result = graphprep.convert(
            sources, out, threads=threads, scheduler=scheduler, force=force, **options
        )
        manifest, seconds = result.dataset.manifest, time.monotonic() - started
        document = views.dataset_document(out, manifest)
        document |= {"up_to_date": result.up_to_date, "seconds": round(seconds, 3)}
        if result.up_to_date:
            output.result(document, literal(f"{out} is already up to date; nothing was done."))
        else:
            closing = literal(f"\nWrote {out} in {seconds:.1f} s.")
            output.result(document, *views.dataset_summary(manifest), closing)
