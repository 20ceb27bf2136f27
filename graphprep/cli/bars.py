"""Progress on stderr: bars on a terminal, sparse plain lines in a log."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from graphprep.cli.literal import literal
from graphprep.runtime.progress import Progress
from graphprep.runtime.sizes import format_size

_LOG_INTERVAL = 10.0
# Steps shorter than this are not worth a line.
_NOTICEABLE = 1.0
_FIGURES_WIDTH = 48


@dataclass
class _Step:
    first: Progress
    latest: Progress
    started: float
    updated: float
    logged: float

    @property
    def finished(self) -> bool:
        return self.latest.done == self.latest.total

    def cells(self) -> tuple[str, str, str]:
        """Amount, rate and time."""
        event, elapsed = self.latest, self.updated - self.started
        rate = (event.done - self.first.done) / elapsed if elapsed else 0
        amount = _amount(event.done, event.unit)
        if event.total:
            amount = f"{event.done * 100 // event.total}% of {_amount(event.total, event.unit)}"
        clock = ""
        if self.finished:
            clock = f"took {timedelta(seconds=round(elapsed))}"
        elif event.total and rate > 0:
            clock = f"{timedelta(seconds=round((event.total - event.done) / rate))} left"
        return amount, f"{_amount(rate, event.unit)}/s" if rate else "", clock


class Bars:
    """A progress callback."""

    def __init__(self, console: Console) -> None:
        self._console, self._lock = console, threading.Lock()
        self._steps: dict[str, _Step] = {}
        self._live: Live | None = None

    def __call__(self, event: Progress) -> None:
        now = time.monotonic()
        with self._lock:
            step = self._steps.get(event.step)
            if step is None or event.done < step.latest.done:
                step = self._steps[event.step] = _Step(event, event, now, now, now)
            if step.finished:
                return
            step.latest, step.updated = event, now
            if self._console.is_terminal:
                if self._live is None:
                    self._live = Live(
                        console=self._console, get_renderable=self._render, redirect_stdout=False
                    )
                    self._live.start()
            elif now - step.logged >= _LOG_INTERVAL or (
                step.finished and now - step.started >= _NOTICEABLE
            ):
                step.logged = now
                line = f"{event.step}: {', '.join(filter(None, step.cells()))}"
                self._console.print(literal(line), soft_wrap=True)

    def close(self) -> None:
        if self._live is not None:
            self._live.stop()

    def _render(self) -> Table:
        table = Table.grid(padding=(0, 1))
        # The name gets what the other columns leave of the line.
        name_width = max(self._console.width - _FIGURES_WIDTH, 10)
        for max_width in (name_width, None, None, None, None):
            table.add_column(no_wrap=True, max_width=max_width)
        for step in list(self._steps.values()):
            if not step.finished or step.updated - step.started >= _NOTICEABLE:
                bar = ProgressBar(step.latest.total, step.latest.done, width=10)
                amount, rate, clock = step.cells()
                table.add_row(
                    literal(step.latest.step), bar, amount.partition(" of ")[0], rate, clock
                )
        return table


def _amount(value: float, unit: str) -> str:
    if unit == "bytes":
        return format_size(value)
    for factor, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= factor:
            return f"{value / factor:.1f}{suffix} {unit}"
    return f"{value:.0f} {unit}"
