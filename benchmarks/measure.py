"""Running a command in its own process, for its time and peak memory."""

import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

GRAPHPREP = [sys.executable, "-m", "graphprep"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str

    def __str__(self) -> str:
        times = f"{self.seconds:7.2f} s {self.cpu_seconds:7.1f} CPU s"
        return f"{times} {self.peak_bytes / 2**20:8.0f} MiB"


def measure(label: str, *command: object, env: dict[str, str] | None = None) -> Measured:
    """Linux starts a child's peak at its parent's, so callers must stay small."""
    os.sync()  # so that no step pays for the writes of the one before
    started = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{label} failed with status {process.returncode}\n{output}")
    seconds = time.perf_counter() - started
    result = Measured(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output)
    print(f"{label:44}{result}", flush=True)
    return result


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"
