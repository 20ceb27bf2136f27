"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

import time
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import graphprep
from graphprep.cli import views
from graphprep.cli.output import VALIDATION_FAILED, command
from graphprep.cli.text import literal
from graphprep.errors import InputError
from graphprep.recipe import NO_PCQM4MV2, builtin_recipes
from graphprep.sizes import format_size
from graphprep.store.manifest import read_manifest


class SelfLoops(StrEnum):
    keep = "keep"
    add = "add"
    remove = "remove"


class FeatureDType(StrEnum):
    float16 = "float16"
    bfloat16 = "bfloat16"
    int8 = "int8"


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Trainer(StrEnum):
    graphbolt = "graphbolt"
    pyg = "pyg"


def _folder(help: str) -> object:
    return typer.Option(metavar="DIR", help=help)


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="A name from `graphprep list`, or a recipe file.")
]
Stored = Annotated[Path, typer.Argument(metavar="OUT", help="A converted dataset.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show tracebacks.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]
Seed = Annotated[int, typer.Option(help="Seed of the random numbers.")]
Root = Annotated[
    Path | None, _folder("Where downloads go. Default: GRAPHPREP_HOME, else the user's cache.")
]
Scratch = Annotated[Path | None, _folder("Where temporary files go.")]
Memory = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="Peak memory, 512MiB or more. Default: half of the machine's."
    ),
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="Default: one for each core.")]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"graphprep {graphprep.__version__}")
        raise typer.Exit


@app.callback()
def _graphprep(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn raw graph datasets into compact, verified CSC arrays inside a memory budget."""


@app.command("list")
def list_recipes(as_json: Json = False, debug: Debug = False) -> None:
    """List the built-in recipes."""
    with command(as_json, debug) as output:
        recipes = builtin_recipes()
        documents = [views.recipe_document(recipe) for recipe in recipes]
        document = {"recipes": documents, "notes": [NO_PCQM4MV2]}
        output.result(document, views.recipes_table(recipes), "", literal(NO_PCQM4MV2))


@app.command()
def download(
    name: Name,
    root: Root = None,
    url: Annotated[str | None, typer.Option(help="Fetch from here instead.")] = None,
    extract: Annotated[bool, typer.Option("--extract", help="Unpack it too.")] = False,
    connections: Annotated[int, typer.Option(metavar="N", help="Connections at once.")] = 4,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Fetch a dataset's archive, resuming and verifying it."""
    with command(as_json, debug) as output:
        got = graphprep.download(
            name,
            root=root,
            url=url,
            extract=extract,
            connections=connections,
            progress=output.progress,
        )
        verb = "Already downloaded" if got.reused else "Downloaded"
        lines = [f"{verb}: {got.archive} ({format_size(got.size)})", f"sha256: {got.sha256}"]
        lines += [f"Extracted: {got.folder}"] if got.folder else []
        output.result(asdict(got), *map(literal, lines))


@app.command()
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


@app.command()
def validate(
    out: Stored,
    raw: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Prove it equal to this archive or folder.")
    ] = None,
    ogb: Annotated[
        bool, typer.Option("--ogb", help="Compare with ogb's own loader, in memory.")
    ] = False,
    device: Annotated[Device, typer.Option(help="Where to sample.")] = Device.auto,
    memory: Memory = None,
    threads: Threads = None,
    scratch: Scratch = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Check a dataset, then sample from it. Exits with 1 if it is invalid."""
    with command(as_json, debug) as output:
        report = graphprep.validate(
            out,
            raw=raw,
            ogb=ogb,
            device=device.value,
            memory=memory,
            threads=threads,
            scratch=scratch,
            progress=output.progress,
        )
        output.result({"ok": report.ok} | asdict(report), *views.report_summary(report))
        if not report.ok:
            raise typer.Exit(VALIDATION_FAILED)


@app.command()
def info(out: Stored, as_json: Json = False, debug: Debug = False) -> None:
    """Describe a dataset from its manifest."""
    with command(as_json, debug) as output:
        manifest = read_manifest(out)
        output.result(views.dataset_document(out, manifest), *views.dataset_summary(manifest))


@app.command()
def sample(
    out: Stored,
    seeds: Annotated[str, typer.Option(metavar="3,8", help="Node IDs, local to their type.")],
    fanouts: Annotated[str, typer.Option(metavar="15,10", help="From the seeds out; -1 is all.")],
    node_type: Annotated[str | None, typer.Option(metavar="NAME", help="The seeds' type.")] = None,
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
            _integers(seeds, "--seeds"),
            fanouts=_integers(fanouts, "--fanouts"),
            node_type=node_type,
            seed=seed,
        )
        output.result(sample_document(dataset, blocks), sample_tree(dataset, blocks))


def _integers(text: str, option: str) -> list[int]:
    try:
        return [int(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes integers separated by commas, not {text!r}") from None


@app.command()
def export(
    out: Stored,
    to: Annotated[Trainer, typer.Option(help="The trainer that will open it.")],
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")
    ],
    link: Annotated[
        bool, typer.Option("--link", help="Share feature files: a write to one changes both.")
    ] = False,
    memory: Memory = None,
    force: Force = False,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Write a dataset in the layout of DGL's GraphBolt or of PyG."""
    with command(as_json, debug) as output:
        path = graphprep.export(
            out, folder, to=to.value, link=link, memory=memory, force=force,
            progress=output.progress,
        ).path  # fmt: skip
        call = f"gb.OnDiskDataset({str(path)!r}).load()"
        if to == Trainer.pyg:
            call = f"graphprep.load({str(out)!r}).to_pyg(exported={str(path)!r})"
        message = literal(f"Wrote {folder}. Open it with {call}")
        output.result({"to": to.value, "path": path}, message)


@app.command()
def synth(
    name: Name,
    out: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE.zip", help="The archive to write.")
    ],
    scale: Annotated[float, typer.Option(help="A fraction of the published counts.")] = 0.01,
    seed: Seed = 0,
    feature_width: Annotated[
        int | None, typer.Option(metavar="N", help="Narrow float features to N columns.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Write a synthetic archive in a dataset's raw layout and shape."""
    with command(as_json, debug) as output:
        made = graphprep.synth(
            name,
            out,
            scale=scale,
            seed=seed,
            feature_width=feature_width,
            force=force,
            progress=output.progress,
        )
        message = f"Wrote {made.path} ({format_size(made.size)}): synthetic, shaped like {name}."
        output.result(asdict(made), literal(message))


def main() -> None:
    app(prog_name="graphprep")
