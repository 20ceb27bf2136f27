"""The arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from graphprep.runtime.errors import InputError


def option(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help)


def switch(name: str, help: str) -> object:
    """A flag with no --no- form."""
    return typer.Option(name, help=help)


RecipeName = Annotated[
    str, typer.Argument(metavar="NAME", help="A name from `graphprep list`, or a recipe file.")
]
DatasetFolder = Annotated[Path, typer.Argument(metavar="OUT", help="A converted dataset.")]
Json = Annotated[bool, switch("--json", "Print one JSON document on stdout.")]
Debug = Annotated[bool, switch("--debug", "Show tracebacks.")]
Force = Annotated[bool, switch("--force", "Replace an earlier output.")]
Seed = Annotated[int, typer.Option(help="Seed of the random numbers.")]
Root = Annotated[
    Path | None,
    option("DIR", "Where downloads go. Default: GRAPHPREP_HOME, else the user's cache."),
]
Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")]
ByOriginalIds = Annotated[
    bool, switch("--original-ids", "The seeds are IDs as your files had them.")
]
Memory = Annotated[
    str | None, option("SIZE", "Peak memory, 512MiB or more. Default: half of the machine's.")
]


@dataclass
class ResourceFlags:
    memory: Memory = None
    threads: Annotated[int | None, option("N", "Threads to use. Default: one for each core.")] = (
        None
    )
    scratch: Annotated[Path | None, option("DIR", "Where temporary files go.")] = None


@dataclass
class ReadFlags:
    """How users' tables are written. Each is worked out from the file unless it is given."""

    format: Annotated[
        str | None,
        option(
            "NAME",
            "If the files do not tell: text, adjlist, metis, dimacs, dense, jsonl or mtx.",
        ),
    ] = None
    separator: Annotated[
        str | None,
        option("TEXT", "What separates fields, such as `;`, `::`, `tab` or `whitespace`."),
    ] = None
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether a line names the columns.")
    ] = None
    skip_rows: Annotated[int | None, option("N", "Lines above the table.")] = None
    decimal: Annotated[str | None, option(".|,", "The decimal mark.")] = None
    comment: Annotated[str | None, option("#|%|none", "What starts a comment line.")] = None
    quote: Annotated[str | None, option("\"|'|none", "What surrounds a field.")] = None
    escape: Annotated[
        str | None, option("backslash|none", "What escapes a quote inside a quoted field.")
    ] = None
    trim: Annotated[
        bool | None,
        typer.Option(
            "--trim/--no-trim", help="Whether to trim spaces inside quotes, and no-break spaces."
        ),
    ] = None
    encoding: Annotated[str | None, option("NAME", "The text's encoding, if not UTF-8.")] = None
    edges_in: Annotated[
        str | None,
        option("rows|columns", "Where an array's edges lie, if its shape does not tell."),
    ] = None


def integers(text: str, option: str) -> list[int]:
    try:
        return [int(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes integers separated by commas, not {text!r}") from None
