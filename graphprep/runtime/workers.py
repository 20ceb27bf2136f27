"""Threads for streaming work. Each job reads one stream; its chunks are decoded in parallel."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """At most `threads` threads compute at once, whether they read, decode or write."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._cores = threading.Semaphore(threads)
        self._pool = ThreadPoolExecutor(threads, "graphprep-chunk")
        self._stopped = threading.Event()
        self._running_jobs: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def run(self, jobs: Sequence[Callable[[], R]]) -> list[R]:
        """Start jobs in order. The first failure, or Ctrl-C, stops the rest at their next chunk."""
        with ThreadPoolExecutor(self._threads, "graphprep-job") as streams:
            try:
                futures = [streams.submit(copy_context().run, self._job, job) for job in jobs]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self.stop()
                raise
        return [future.result() for future in futures]

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """For use inside a job: results in order, with a bounded number of items in flight."""
        pending: deque[Future[R]] = deque()
        for item in items:
            self.stop_if_asked()
            pending.append(self._pool.submit(copy_context().run, self._on_a_core, function, item))
            # Results wait until the queue is full; yielding each at once would idle the pool.
            while len(pending) >= max(self._share(), 1):
                yield self._wait(pending.popleft())
        while pending:
            yield self._wait(pending.popleft())

    def stop(self) -> None:
        self._stopped.set()

    def pause(self, seconds: float) -> None:
        self._stopped.wait(seconds)
        self.stop_if_asked()

    def stop_if_asked(self) -> None:
        if self._stopped.is_set():
            raise CancelledError

    def _share(self) -> int:
        return 2 * self._threads // max(len(self._running_jobs), 1)

    def _job(self, job: Callable[[], R]) -> R:
        self.stop_if_asked()
        self._running_jobs.add(threading.get_ident())
        try:
            with self._cores:
                return job()
        finally:
            self._running_jobs.discard(threading.get_ident())

    def _on_a_core(self, function: Callable[[T], R], item: T) -> R:
        with self._cores:
            return function(item)

    def _wait(self, future: Future[R]) -> R:
        if future.done():
            return future.result()
        self._cores.release()
        try:
            return future.result()
        finally:
            self._cores.acquire()
