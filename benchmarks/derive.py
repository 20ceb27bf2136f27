"""--derive-features on a scaled MAG240M beside an in-RAM scipy product, and a projection."""

import argparse
import json
import math
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import GRAPHPREP, machine, measure

ONCE = [sys.executable, Path(__file__).parent / "derive_once.py"]
# Each derived type, whose features it averages, and over what.
STEPS = [
    ("author", "paper", "author:writes:paper"),
    ("institution", "author", "author:affiliated_with:institution"),
]
WIDTH, ITEM_SIZE = 768, 2
GB = 10**9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", default="0.01")
    parser.add_argument("--dataset", type=Path, help="use this converted MAG240M; generate none")
    parser.add_argument("--memory", default="512MiB")
    parser.add_argument("--runs", type=int, default=1, help="pairs of runs")
    parser.add_argument("--work", type=Path, help="where to write; a scale of 0.01 needs 12 GB")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        sys.exit(0 if run(arguments, Path(folder)) else 1)


def run(arguments: argparse.Namespace, work: Path) -> bool:
    dataset, memory = arguments.dataset or work / "dataset", arguments.memory
    if not arguments.dataset:
        archive = work / "raw.zip"
        measure("synth", *GRAPHPREP, "synth", "mag240m", "-o", archive, "--scale", arguments.scale)
        measure("convert", *GRAPHPREP, "convert", "mag240m", "--raw", archive, "-o", dataset)
        archive.unlink()

    ours, theirs, cache = [], [], {"NUMBA_CACHE_DIR": str(work / "jit")}
    for number in range(arguments.runs):
        for side in ("ours", "theirs"):
            shutil.rmtree(work / side, ignore_errors=True)
        label = f"graphprep, {memory}, {'warm' if number else 'cold'} JIT"
        forget_cached_pages(dataset)
        ours.append(measure(label, *ONCE, "graphprep", dataset, work / "ours", memory, env=cache))
        forget_cached_pages(dataset)
        theirs.append(measure("scipy in RAM", *ONCE, "scipy", dataset, work / "theirs"))
    difference = json.loads(
        measure("compare", *ONCE, "compare", work / "ours", work / "theirs").output
    )

    # Imported late, because a child's peak starts at this process's.
    from graphprep.runtime.sizes import parse_size

    seconds, peer_seconds = (statistics.median(r.seconds for r in runs) for runs in (ours, theirs))
    peak = max(result.peak_bytes for result in ours)
    targets = {
        f"{difference['different']:.2%} of values differ, by at most {difference['steps']:g}"
        " float16 steps": difference["steps"] <= 1,
        f"{seconds / peer_seconds:.2f} times scipy's time": seconds <= 2 * peer_seconds,
        f"a peak of {peak / 2**20:.0f} MiB in {memory}": peak < parse_size(memory),
    }
    for text, met in targets.items():
        print(f"{'met' if met else 'MISSED':7}{text}")
    for label, result in (("graphprep", ours[-1]), ("scipy", theirs[-1])):
        counted = json.loads(result.output)
        print(
            f"{label} read {counted['rchar'] / GB:.2f} GB and wrote {counted['wchar'] / GB:.2f} GB;"
            f" {on_device(counted) / GB:.2f} GB of both reached the device"
        )
    project(json.loads(ours[-1].output), dataset, memory, shutil.disk_usage(work).free)
    return all(targets.values())


def forget_cached_pages(dataset: Path) -> None:
    """Both sides read their input from the device."""
    os.sync()
    for path in dataset.rglob("*.npy"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def on_device(counted: dict[str, float]) -> float:
    return counted["read_bytes"] + counted["write_bytes"] - counted["cancelled_write_bytes"]


def project(counted: dict[str, float], dataset: Path, memory: str, free: int) -> None:
    from graphprep.recipe.lookup import find_recipe
    from graphprep.store.manifest import read_manifest

    manifest, recipe = read_manifest(dataset), find_recipe("mag240m")
    scaled = {t.name: t.count for t in (*manifest.node_types, *manifest.edge_types)}
    full = {name: entities.count for name, entities in (recipe.nodes | recipe.edges).items()}
    read, written, _, _ = model(scaled, memory, free)
    print(f"the model's bound for this run: {read / GB:.2f} GB read, {written / GB:.2f} GB written")

    fast = (counted["rchar"] + counted["wchar"]) / counted["seconds"]
    slow = min(on_device(counted) / counted["seconds"], fast) or fast
    print("\nPROJECTION, not a measurement: full MAG240M, by the same model.")
    print(f"Hours are at this run's {fast / 1e6:.0f} MB/s in all, which the page cache helped,")
    print(f"and at its {slow / 1e6:.0f} MB/s on the device. Room is free space beyond the output.")
    print("  memory  room GB  passes  scratch GB  read GB  written GB       hours")
    for budget in ("512MiB", "8GiB", "128GiB"):
        for room in (100 * GB, 400 * GB, 2000 * GB):
            read, written, passes, scratch = model(full, budget, room)
            hours = " to ".join(f"{(read + written) / rate / 3600:.1f}" for rate in (fast, slow))
            sizes = f"{scratch / GB:12.0f}{read / GB:9.0f}{written / GB:12.0f}"
            print(f"{budget:>8}{room / GB:9.0f}{passes:8}{sizes}{hours:>12}")


def model(counts: dict[str, int], memory: str, room: int) -> tuple[int, int, int, int]:
    """(bytes read, bytes written, most passes over features, most scratch) by the real layout.

    It lets no two edges share a spilled row: at full scale blocks are too many for that to help.
    """
    from graphprep.build.derive.layout import KEY_BYTES, Problem, choose_layout, round_bytes
    from graphprep.runtime.budget import plan_budget

    read = written = most_passes = most_scratch = 0
    for target, neighbour, relation in STEPS:
        problem = Problem(counts[target], counts[neighbour], counts[relation], WIDTH, ITEM_SIZE)
        keys = KEY_BYTES * problem.edges
        layout = choose_layout(problem, plan_budget(memory, None), room - keys)
        spilled = problem.spill_bytes if layout.spills else 0
        per_round = min(round_bytes(problem, room - keys), spilled)
        passes = math.ceil(spilled / per_round) if layout.spills else layout.blocks
        # An int32 source and a type for every edge into the relation's destination type.
        destination = ":" + relation.rpartition(":")[2]
        graph = 5 * sum(count for name, count in counts.items() if name.endswith(destination))
        read += graph + passes * (problem.feature_bytes + keys) + spilled
        written += keys + spilled + problem.output_bytes
        most_passes, most_scratch = max(most_passes, passes), max(most_scratch, keys + per_round)
    return read, written, most_passes, most_scratch


if __name__ == "__main__":
    main()
