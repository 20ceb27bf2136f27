"""`graphprep init`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from graphprep.cli.options import (
    Comment,
    Debug,
    Decimal,
    EdgesIn,
    Encoding,
    Force,
    Header,
    Json,
    Quote,
    Separator,
    SkipRows,
)
from graphprep.cli.output import command
from graphprep.cli.text import literal
from graphprep.errors import InputError


def init(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILES...", help="Node and edge tables, or their folder."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.toml", help="Default: print the recipe."),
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
    """Draft a recipe for your own node and edge tables."""
    with command(as_json, debug) as output:
        from graphprep.sources.tables.drafting.graph import draft_recipe
        from graphprep.sources.tables.drafting.toml_text import recipe_text

        if out and out.suffix != ".toml":
            raise InputError("a recipe's name must end in .toml", file=out)
        if out and out.exists() and not force:
            raise InputError("it exists", file=out, remedy="Pass --force to replace it.")
        spelling: Any = {
            "separator": separator,
            "header": header,
            "skip_rows": skip_rows,
            "decimal": decimal,
            "comment": comment,
            "quote": quote,
            "encoding": encoding,
            "edges_in": edges_in,
        }
        folder = out.absolute().parent if out else Path.cwd()
        text = recipe_text(draft_recipe(files, folder, spelling))
        if out:
            out.write_text(text, "utf-8")
        shown = (
            f"Wrote {out}. Check it, then run: graphprep convert {out} -o OUT"
            if out
            else text.rstrip()
        )
        output.result({"path": out, "recipe": text}, literal(shown))
