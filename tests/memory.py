"""Measures the memory of a real process, or what a block of code allocates."""

import json
import os
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from unittest import mock

# Sampling is left out, because the budget does not cover the pages that it maps.
MEASURED = """
import json, re, sys, graphprep
from graphprep.validation import run, sampling_run
run.sampling_run = lambda *_, **__: sampling_run.SamplingRun(device="none")
command, arguments, options = json.loads(sys.argv[1])
result = getattr(graphprep, command)(*arguments, memory="512MiB", **options)
assert getattr(result, "ok", True), result
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def peak_bytes(cache, command, *arguments, **options):
    call = json.dumps([command, arguments, options], default=str)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, call], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout) * 1024


@contextmanager
def allocating_under(limit):
    # pathlib interns names, and now and then that copies the interpreter's whole table of them.
    with mock.patch("sys.intern", str):
        tracemalloc.start()
        try:
            yield
            peak = tracemalloc.get_traced_memory()[1]
            assert peak < limit, f"{peak:,} bytes were allocated"
        finally:
            tracemalloc.stop()
