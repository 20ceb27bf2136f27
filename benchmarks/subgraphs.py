"""Time and peak memory of `subset` and `partition`, on a synthetic ogbn-products.

python benchmarks/subgraphs.py FOLDER [--scale 0.25] [--memory 512MiB]

The synthetic graph has no communities, so its halos are as large as halos get. Parts are assigned
at random, which leaves only the cost of cutting them out.
"""

import argparse
import json
import shutil
from pathlib import Path

from measure import GRAPHPREP, machine, measure

SUBSETS = (
    "--seeds 0 --hops 1",
    "--split valid --fraction 0.01 --fanouts 15,10",
    "--where label<5",
    "--fraction 0.5",
    "--largest-component",
)


def size(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.rglob('*.npy')) / 2**20:,.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", default="0.25")
    parser.add_argument("--memory", default="512MiB")
    parser.add_argument("--parts", type=int, nargs="*", default=[8, 64])
    arguments = parser.parse_args()
    raw, parent, out = (arguments.folder / name for name in ("raw.zip", "parent", "out"))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(machine())
    if not parent.exists():
        name = "ogbn-products"
        measure("synth", *GRAPHPREP, "synth", name, "-o", raw, "--scale", arguments.scale)
        measure("convert", *GRAPHPREP, "convert", name, "--raw", raw, "-o", parent)
        raw.unlink()

    def run(command: str, options: str) -> dict:
        common = (parent, "-o", out, "--memory", arguments.memory, "--json")
        done = measure(f"{command} {options}"[:43], *GRAPHPREP, command, *common, *options.split())
        result = json.loads(done.output) | {"size": size(out)}
        shutil.rmtree(out)
        return result

    for command, variants in (("convert", [""]), ("subset", SUBSETS)):
        for options in variants:
            made = run(command, options)
            print(f"    {made['num_nodes']:,} nodes, {made['num_edges']:,} edges, {made['size']}")
    for parts in arguments.parts:
        for halo in (0, 1):
            made = run("partition", f"--parts {parts} --halo {halo} --method random")
            print(f"    halo overhead {made['halo_overhead']:.1f}, {made['size']}")


if __name__ == "__main__":
    main()
