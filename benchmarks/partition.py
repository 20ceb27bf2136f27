"""`stream` beside METIS: the cut, the balance, and the time and peak memory of the assignment.

Each run is a process of its own that starts from the stored CSC. METIS needs 12 GiB at --scale 1.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import machine, measure

HERE = Path(__file__).parent
REAL, SYNTHETIC = ("ca_hepph", "wikipedia_squirrel"), ("grid", "planted")
# The most that stream may have of METIS's figure, at 8 parts and full size.
TARGETS = {name: {"cut": 1.1} for name in REAL}
TARGETS["planted"] = {"cut": 1.25, "time": 1 / 3, "memory": 0.1}


def run(method: str, dataset: Path, parts: int, seed: int) -> dict[str, float]:
    once, result = [sys.executable, HERE / "partition_once.py"], dataset.with_suffix(".npy")
    cost = measure(f"  {method}, seed {seed}", *once, method, dataset, result, parts, seed)
    score = json.loads(subprocess.check_output([*once, "score", dataset, result]))
    print(
        f"    {score['nodes']:,} nodes, {score['edges']:,} stored edges: cut {score['cut']:.2%};"
        f" nodes within {score['node_spread']:.1%}, training nodes within"
        f" {score['train_spread']:.1%}",
        flush=True,
    )
    return {"cut": score["cut"], "time": cost.seconds, "memory": cost.peak_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", help=f"default: {' '.join(REAL + SYNTHETIC)}")
    parser.add_argument("--data", default=HERE.parents[1] / "shared/data", help="the real graphs")
    parser.add_argument("--scale", type=float, default=1, help="1 is 104 M planted edges")
    parser.add_argument("--mixing", type=float, default=0.2, help="edges between communities")
    parser.add_argument("--parts", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scratch", help="for 3 GiB of temporary files")
    options = parser.parse_args()
    if unknown := set(options.graphs) - {*REAL, *SYNTHETIC}:
        parser.error(f"there is no graph named {unknown.pop()}")
    print(f"{machine()}; {options.parts} parts", flush=True)
    for number, name in enumerate(options.graphs or REAL + SYNTHETIC):
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            dataset, writer = Path(folder, name), [sys.executable, HERE / "partition_data.py"]
            print(f"\n{name} ({'real' if name in REAL else 'synthetic'})", flush=True)
            arguments = (name, dataset, options.data, options.scale, options.mixing)
            subprocess.run([*writer, *map(str, arguments)], check=True)
            if number == 0:
                print("  a first run, to fill numba's cache:", flush=True)
                run("stream", dataset, options.parts, 0)
            ours, theirs = (
                [run(method, dataset, options.parts, seed) for seed in range(options.seeds)]
                for method in ("stream", "METIS")
            )
        for figure in ("cut", "time", "memory"):
            ratio = max(r[figure] for r in ours) / median(r[figure] for r in theirs)
            applies = options.parts == 8 and (name in REAL or options.scale == 1)
            target = TARGETS.get(name, {}).get(figure) if applies else None
            verdict = (
                f" (at most {target:.2f}: {'met' if ratio <= target else 'MISSED'})"
                if target
                else ""
            )
            print(f"  {figure}: stream's worst is {ratio:.3f} of METIS's median{verdict}")


if __name__ == "__main__":
    main()
