"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from graphprep.errors import InputError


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

# How users' tables are written. Each is worked out from the file unless it is given.
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="One character, `tab` or `whitespace`.")
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether a line names the columns.")
]
SkipRows = Annotated[int | None, typer.Option(metavar="N", help="Lines above the table.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")]
Comment = Annotated[
    str | None, typer.Option(metavar="#|%|none", help="What starts a comment line.")
]
Quote = Annotated[str | None, typer.Option(metavar="\"|'|none", help="What surrounds a field.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of text. Default: UTF-8.")]
EdgesIn = Annotated[
    str | None, typer.Option(metavar="rows|columns", help="Of an array whose shape does not tell.")
]


def integers(text: str, option: str) -> list[int]:
    try:
        return [int(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes integers separated by commas, not {text!r}") from None
