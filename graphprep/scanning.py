"""Reading a source's tables on the workers, with progress."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from graphprep.budget import Budget
from graphprep.dtypes import Array
from graphprep.progress import OnProgress, Progress
from graphprep.sources.table import Chunk, Reading, Table
from graphprep.workers import Workers

R = TypeVar("R")


@dataclass(frozen=True)
class Scanner:
    budget: Budget
    workers: Workers
    scratch: Path
    progress: OnProgress

    @property
    def reading(self) -> Reading:
        return Reading(self.budget.chunk_bytes, self.scratch, self.workers.stop_if_asked)

    def scan(
        self,
        table: Table,
        step: str,
        work: Callable[[Array, int], R],
        *,
        floats: bool = False,
    ) -> Iterator[R]:
        """`work(rows, first row)` for every chunk, computed in parallel and given in order."""
        reading = replace(self.reading, floats=floats)

        def decode(chunk: Chunk) -> tuple[int, R]:
            return chunk.first_row + chunk.rows, work(chunk.decode(), chunk.first_row)

        done = 0
        with table.blaming_damage(reading):
            for done, result in self.workers.map(decode, table.chunks(reading)):
                yield result
                self.progress(Progress(step, done, table.rows, "rows"))
        self.progress(Progress(step, done, done, "rows"))
