"""graphprep beside unzip + `ogb` + GraphBolt, on one synthetic archive in one run."""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from measure import GRAPHPREP, machine, measure

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="ogbn-products")
    parser.add_argument("--scale", default="1")
    parser.add_argument("--feature-width", help="narrow the features")
    parser.add_argument("--archive", type=Path, help="use this archive and generate none")
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--peer-python", help="a Python with DGL and ogb; without it, no peer runs")
    parser.add_argument("--runs", type=int, default=3, help="runs with a warm JIT cache")
    parser.add_argument("--work", type=Path, help="where to write; products needs 15 GB")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        run(arguments, Path(folder))


def run(arguments: argparse.Namespace, work: Path) -> None:
    name, archive, out = arguments.name, arguments.archive or work / "raw.zip", work / "out"
    if not arguments.archive:
        width = ["--feature-width", arguments.feature_width] if arguments.feature_width else []
        measure(
            "synth", *GRAPHPREP, "synth", name, "-o", archive, "--scale", arguments.scale, *width
        )
    floor = measure("inflate only", GRAPHPREP[0], HERE / "inflate_only.py", archive)

    cache, memory = {"NUMBA_CACHE_DIR": str(work / "jit")}, ["--memory", arguments.memory]
    runs = []
    for label in ["cold", *["warm"] * arguments.runs]:
        shutil.rmtree(out, ignore_errors=True)
        command = [*GRAPHPREP, "convert", name, "--raw", archive, "-o", out, *memory, "--json"]
        runs.append(measure(f"graphprep convert, {label} JIT", *command, env=cache))
    for label, extra in (
        ("--raw, cold JIT", ["--raw", archive]),
        ("", []),
        ("--raw", ["--raw", archive]),
    ):
        measure(
            f"graphprep validate {label}", *GRAPHPREP, "validate", out, *memory, *extra, env=cache
        )
    for command in (["--help"], ["list"], ["info", out]):
        measure(f"graphprep {command[0]}", *GRAPHPREP, *command)
    shutil.rmtree(out)
    warm = statistics.median(result.seconds for result in runs[1:])
    print(f"convert takes {warm / floor.seconds:.2f} times the time of inflating")
    if not arguments.peer_python:
        return

    unzip = measure("unzip", "unzip", "-q", archive, "-d", work / "peer")
    next((work / "peer").iterdir()).rename(work / "peer" / name.replace("-", "_"))
    peer = measure(
        "ogb + GraphBolt", arguments.peer_python, HERE / "peer_convert.py", name, work / "peer"
    )
    parts = json.loads(peer.output.splitlines()[-1])
    assert parts["edges"] == json.loads(runs[0].output)["num_edges"]
    total = unzip.seconds + peer.seconds
    print(f"peer: {total:.1f} s; ogb {parts['ogb']:.1f} s, GraphBolt {parts['graphbolt']:.1f} s")
    print(f"graphprep is {total / warm:.1f} times faster ({total / runs[0].seconds:.1f} cold)")


if __name__ == "__main__":
    main()
