"""Interrupts conversions at seeded points and resumes them. `test_resume.py` runs it.

It is a process of its own so that it can fork, warm, for every run. Usage: FOLDER COUNT
"""

import errno
import gc
import itertools
import json
import os
import random
import shutil
import signal
import sys
import warnings
from pathlib import Path

import graphprep
from graphprep.api import conversion
from graphprep.build import graph_steps, journal
from graphprep.cli.app import app
from graphprep.cli.bars import Bars
from graphprep.runtime.budget import Budget
from tests.raw_data import files_of

FAULTS = {"kill": -signal.SIGKILL, "interrupt": 130, "terminate": 143, "full disk": 3}
SIGNALS = {"kill": signal.SIGKILL, "interrupt": signal.SIGINT, "terminate": signal.SIGTERM}
JOBS = {
    "mag240m": (
        3e-6,
        "--reverse-edges --dedup --self-loops add --edge-ids "
        "--derive-features --feature-dtype int8",
    ),
    "ogbl-collab": (2e-3, "--self-loops add"),
}
FILE_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")


def run(arguments, folder, fault=None, at=0):
    """Convert in a child. Returns its status, its steps, and the tasks that it recorded."""
    log = folder / "log"
    if (child := os.fork()) == 0:
        descriptor, steps = (
            os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND),
            itertools.count(),
        )
        for stream in (1, 2):
            os.dup2(os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)

        def step(kind):
            os.write(descriptor, f"step {kind}\n".encode())
            if fault and next(steps) == at:
                if fault == "full disk":
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                os.kill(os.getpid(), SIGNALS[fault])

        def on_audit(event, details):
            if event in FILE_EVENTS and "out.partial" in str(details[:2]):
                step(event)

        def save(self, name, outcome, real=journal.Journal.save):
            real(self, name, outcome)
            os.write(descriptor, f"recorded {name} {outcome.buckets_done}\n".encode())

        journal.Journal.save, Bars.__call__ = save, lambda _, event: step(event.step)
        os.fsync = lambda _: None
        sys.addaudithook(on_audit)
        try:
            app(arguments)
        except SystemExit as stop:
            os._exit(stop.code)
        finally:
            os._exit(99)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    lines = log.read_text().splitlines()
    return (
        status,
        [x for x in lines if x.startswith("step")],
        {x for x in lines if x.startswith("recorded")},
    )


def damage(work, rng):
    """Spoil one work file, whichever it is."""
    files = sorted(
        p for p in work.rglob("*") if p.is_file() and p.stat().st_size and "old" not in p.parts
    )
    if files:
        path = rng.choice(files)
        content = bytearray(path.read_bytes())
        content[rng.randrange(len(content))] ^= 0x10
        path.write_bytes(rng.choice([content, content[: len(content) // 2], content + b"x"]))


def main(folder, count):
    warnings.simplefilter("ignore")
    graph_steps.GROUP_EDGES = 1500
    conversion.plan_budget = lambda *_: Budget(2, 2**14, 2**14, 2**19, bucket_records=500)
    out, rng, trials = folder / "out", random.Random(0), []
    for name, (scale, flags) in JOBS.items():
        archive = graphprep.synth(name, folder / f"{name}.zip", scale=scale, feature_width=8).path
        plain = ["convert", name, "--raw", str(archive), "-o"]
        for target, extra in (("old", []), ("new", flags.split())):
            app([*plain, str(folder / target), "--force", *extra], standalone_mode=False)
        old, new = files_of(folder / "old"), files_of(folder / "new")
        gc.freeze()  # A child's collections would copy every page that holds an object.
        for trial in range(count // len(JOBS)):
            force = trial % 2 == 1
            command = [*plain, str(out), *flags.split(), *["--force"] * force]
            # Drawing the closing table takes a third of a run, so few of them do.
            command += ["--json"] * (trial % 7 != 0)

            def reset(force=force):
                shutil.rmtree(out, ignore_errors=True)
                if force:
                    shutil.copytree(folder / "old", out)

            if trial < 2:
                reset()
                steps = len(run(command, folder)[1])
            reset()
            fault, damaged = rng.choice(["kill", *FAULTS]), trial % 5 == 4
            # A fifth of the points fall in the last steps, where the output is put in place.
            at = rng.randrange(steps - 25 if trial % 5 == 2 else 0, steps - 3)
            status, done, recorded = run(command, folder, fault, at)
            whole = not out.exists() or files_of(out) in (old, new)
            published = out.exists() and files_of(out) == new
            if damaged:
                damage(out.with_suffix(".partial"), rng)
            second, _, again = run(command, folder)
            trials.append(
                {
                    "fault": fault,
                    "stopped": status == FAULTS[fault],
                    "status": status,
                    "where": done[min(at, len(done) - 1)],
                    "whole": whole,
                    "recorded": len(recorded),
                    "repeated": [] if damaged or published else sorted(recorded & again),
                    "identical": second == 0 and files_of(out) == new,
                    "tidy": not out.with_suffix(".partial").exists(),
                }
            )
    (folder / "trials.json").write_text(json.dumps(trials))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
