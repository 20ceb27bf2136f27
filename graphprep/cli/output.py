"""What every command shares: its streams, warnings, errors and exit status."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import typer
from rich.console import Console, RenderableType
from rich.text import Text

from graphprep.cli.bars import Bars
from graphprep.cli.text import literal
from graphprep.errors import GraphprepError, GraphprepWarning, InputError, ResourceError

VALIDATION_FAILED, BAD_INPUT, ENVIRONMENT_FAILED, BUG = 1, 2, 3, 70
# A log has no width; this keeps a table's rows on one line each.
_LOG_WIDTH = 200


class Output:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._out = Console(highlight=False, width=None if sys.stdout.isatty() else _LOG_WIDTH)
        self._err = Console(highlight=False, stderr=True)
        self._warnings: list[str] = []
        self._notes: list[str] = []
        self.progress = Bars(self._err)

    def result(self, document: dict[str, Any], *shown: RenderableType) -> None:
        self.progress.close()
        if self._as_json:
            said = {"warnings": self._warnings} | ({"read": self._notes} if self._notes else {})
            encoded = msgspec.json.encode(document | said, enc_hook=str)
            sys.stdout.buffer.write(msgspec.json.format(encoded, indent=2) + b"\n")
        else:
            for renderable in shown:
                self._out.print(renderable, soft_wrap=isinstance(renderable, Text))

    def note(self, line: str) -> None:
        """At once, so that a wrong reading can be stopped. Only stderr can print above the bars."""
        self._notes.append(line)
        if not self._as_json:
            console = self._err if self._out.is_terminal and self._err.is_terminal else self._out
            console.print(literal(line), soft_wrap=True)

    def warning(self, message: Warning | str, category: type[Warning], *_: object) -> None:
        if issubclass(category, GraphprepWarning):
            self._warnings.append(str(message))
        self._err.print(Text("warning: ", "yellow") + literal(message), soft_wrap=True)

    def failure(self, error: GraphprepError) -> None:
        fields = ("cause", "file", "place", "remedy")
        self.result({"error": {name: getattr(error, name) for name in fields}})
        self._err.print(Text.assemble(("error: ", "bold red"), literal(error)), soft_wrap=True)


@contextmanager
def command(as_json: bool, debug: bool) -> Iterator[Output]:
    output = Output(as_json)
    # Schedulers stop a job with SIGTERM; unwinding releases the output in good order.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(action="always", category=GraphprepWarning):
            warnings.showwarning = output.warning  # type: ignore[assignment]
            yield output
    except (typer.Exit, BrokenPipeError):
        raise
    except Exception as error:
        if debug:
            raise
        reported, status = _classify(error)
        output.failure(reported)
        raise typer.Exit(status) from None
    finally:
        output.progress.close()
        signal.signal(signal.SIGTERM, previous)


def _classify(error: Exception) -> tuple[GraphprepError, int]:
    if isinstance(error, GraphprepError):
        return error, BAD_INPUT if isinstance(error, InputError) else ENVIRONMENT_FAILED
    if isinstance(error, OSError):
        return ResourceError(error.strerror or str(error), file=error.filename), ENVIRONMENT_FAILED
    if isinstance(error, MemoryError):
        return ResourceError("out of memory", remedy="Lower --memory."), ENVIRONMENT_FAILED
    remedy = "This is a bug in graphprep; --debug shows where."
    return GraphprepError(repr(error), remedy=remedy), BUG
