"""An edge list with string IDs, converted beside pandas and scipy, and at a tenth of its size.

    python benchmarks/tables.py FOLDER [--edges 100000000]

The data is synthetic: a CSV with a tenth as many IDs as rows. FOLDER needs 40 bytes for each edge.
"""

import argparse
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.measure import GRAPHPREP, machine, measure

STEPS = [sys.executable, Path(__file__).with_name("tables_steps.py")]
TARGET_RATIO, TARGET_GROWTH = 3, 12


def convert(label, edges, out, memory):
    return measure(label, *GRAPHPREP, "convert", edges, "-o", out, "--memory", memory, "--force")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edges", type=int, default=100_000_000)
    parser.add_argument("--memory", default="2GiB")
    arguments = parser.parse_args()
    folder, count, memory = arguments.folder, arguments.edges, arguments.memory
    folder.mkdir(parents=True, exist_ok=True)
    files = {rows: folder / f"edges-{rows}.csv" for rows in (1000, count // 10, count)}
    for rows, path in files.items():
        if not path.exists():
            measure(f"write {rows:,} rows", *STEPS, "write", path, rows)
    out, peer_out = folder / "out", folder / "peer"
    print(f"{machine()}; {files[count].stat().st_size / 1e9:.2f} GB of CSV")

    convert("graphprep, 1,000 rows (compiles)", files[1000], out, memory)
    small = convert(f"graphprep, a tenth, --memory {memory}", files[count // 10], out, memory)
    ours = convert(f"graphprep, --memory {memory}", files[count], out, memory)
    peer = measure("pandas and scipy", *STEPS, "peer", files[count], peer_out)
    measure("compare the two", *STEPS, "compare", out, peer_out)
    validate = ("validate", out, "--raw", files[count], "--memory", memory)
    measure(f"validate --raw, --memory {memory}", *GRAPHPREP, *validate)
    manifest = (out / "manifest.json").read_bytes()
    convert("graphprep, --memory 512MiB", files[count], out, "512MiB")
    if (out / "manifest.json").read_bytes() != manifest:
        sys.exit("the two budgets gave different datasets")
    shutil.rmtree(out)
    shutil.rmtree(peer_out)

    ratio, growth = peer.seconds / ours.seconds, ours.seconds / small.seconds
    print(f"{ratio:.1f} times as fast as the peer; the target is {TARGET_RATIO}")
    print(f"ten times the rows take {growth:.1f} times as long; the target is {TARGET_GROWTH}")
    sys.exit(0 if ratio >= TARGET_RATIO and growth <= TARGET_GROWTH else 1)


if __name__ == "__main__":
    main()
