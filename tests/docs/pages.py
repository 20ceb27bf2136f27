"""Reads the manual's pages, and runs their blocks as a reader would."""

import contextlib
import io
import re
import runpy
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from graphprep.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_SECONDS = re.compile(r"in \d+\.\d s\.")


class CodeBlock(NamedTuple):
    language: str
    text: str


def code_blocks(text):
    return [CodeBlock(*found) for found in FENCE.findall(text)]


def run_console(block):
    """Runs each `$ command`, and compares its stdout with what the page shows below it, if any."""
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        printed = run_command(command)
        assert not shown or is_shown(printed, shown), f"$ {command}\n{printed}"


def run_command(command):
    """Python runs in this process, which saves starting numba for each command."""
    program, *arguments = shlex.split(command)
    if program == "graphprep":
        done = CliRunner().invoke(app, arguments)
        assert done.exit_code == 0, f"$ {command}\n{done.output}"
        return done.stdout
    if program == "python":
        (script,) = arguments
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(script, run_name="__main__")
        return printed.getvalue()
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    return printed.getvalue()


def is_shown(printed, shown):
    """`...` stands for any text. Times, and spaces at the ends of lines, are not compared."""
    pattern = ".*".join(map(re.escape, _comparable(shown).split("...")))
    return re.fullmatch(pattern, _comparable(printed), re.DOTALL) is not None


def _comparable(text):
    return "\n".join(line.rstrip() for line in _SECONDS.sub("in N s.", text).splitlines())
