"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import graphprep
from graphprep.cli import views
from graphprep.cli.convert import convert
from graphprep.cli.init import init
from graphprep.cli.options import (
    Debug,
    Force,
    Json,
    Memory,
    Name,
    Root,
    Scratch,
    Seed,
    Stored,
    Threads,
)
from graphprep.cli.output import VALIDATION_FAILED, command
from graphprep.cli.sample import sample
from graphprep.cli.subgraphs import partition, subset
from graphprep.cli.text import literal
from graphprep.recipe import NO_PCQM4MV2, builtin_recipes
from graphprep.sizes import format_size
from graphprep.store.manifest import PARTITION_NAME, read_manifest
from graphprep.store.partition import read_report


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Trainer(StrEnum):
    graphbolt = "graphbolt"
    pyg = "pyg"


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


app.command()(init)
app.command()(convert)


@app.command()
def validate(
    out: Stored,
    raw: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Prove it equal to this archive or folder.")
    ] = None,
    ogb: Annotated[
        bool, typer.Option("--ogb", help="Compare with ogb's own loader, in memory.")
    ] = False,
    parent: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="Prove a subset or a partition equal to this parent."),
    ] = None,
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
            parent=parent,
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
    """Describe a dataset from its manifest, or a partition from its report."""
    with command(as_json, debug) as output:
        if (out / PARTITION_NAME).is_file():
            report = read_report(out)
            output.result(views.partition_document(out, report), *views.partition_summary(report))
            return
        manifest = read_manifest(out)
        output.result(views.dataset_document(out, manifest), *views.dataset_summary(manifest))


app.command()(sample)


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


app.command()(subset)
app.command()(partition)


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
