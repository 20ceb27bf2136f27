"""papers100M's shape at growing sizes and one budget, up to its real counts.

The input is synthetic: an uncompressed npz of int32 edges with heavy-tailed degrees and one
feature, so that it fits the disk. The largest size needs about 45 GB, all removed at the end.
"""

import argparse
import json
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from measure import GRAPHPREP, machine, measure

HERE = Path(__file__).parent
REAL_ROWS, REAL_NODES = 1_615_685_872, 111_059_956
# Input 8 bytes a row, spill files 16, and some room.
BYTES_PER_ROW = 28


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = [10**7, 10**8, 10**9, REAL_ROWS]
    parser.add_argument("--rows", type=int, nargs="+", default=rows, help="each gives two edges")
    parser.add_argument("--memory", default="4GiB")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--results", type=Path, help="write the figures here, for scale_plot.py")
    arguments = parser.parse_args()
    print(machine())
    results = []
    for count in [10**4, *arguments.rows]:  # The first run fills the JIT's cache.
        if shutil.disk_usage(arguments.work).free < BYTES_PER_ROW * count:
            sys.exit(f"{count:,} rows need {BYTES_PER_ROW * count / 1e9:.0f} GB of free disk")
        with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
            results.append(run(count, arguments.memory, Path(folder)))
        if arguments.results:
            arguments.results.write_text(json.dumps(results[1:], indent=1))


def run(rows: int, memory: str, work: Path) -> dict[str, float]:
    raw, out = work / "papers100M-bin", work / "converted" / "out"
    nodes = rows * REAL_NODES // REAL_ROWS
    measure(
        f"generate {rows:,} rows", sys.executable, HERE / "scale_data.py", "write", raw, nodes, rows
    )
    command = [
        *GRAPHPREP,
        "convert",
        raw,
        "-o",
        out,
        "--reverse-edges",
        "--dedup",
        "--memory",
        memory,
        "--json",
    ]
    predicted = json.loads(measure("  dry run", *command, "--dry-run").output)

    finished, disk = threading.Event(), [0]

    def watch_disk() -> None:
        while not finished.wait(0.5):
            with suppress(FileNotFoundError):
                disk.append(sum(path.stat().st_size for path in out.parent.rglob("*")))

    threading.Thread(target=watch_disk, daemon=True).start()
    converted = measure("  convert", *command)
    finished.set()
    dataset = json.loads(converted.output)
    edges, dtypes = dataset["num_edges"], {a["name"]: a["dtype"] for a in dataset["arrays"]}
    print(f"  {edges:,} edges; {dtypes['indices']} indices, {dtypes['indptr']} indptr")
    wall, cpu = (seconds / edges * 1e9 for seconds in (converted.seconds, converted.cpu_seconds))
    print(f"  {wall:.1f} ns an edge, and {cpu:.1f} ns of CPU")
    print(f"  peak disk {max(disk) / 1e9:.2f} GB; predicted {predicted['disk_bytes'] / 1e9:.2f}")
    measure("  validate", *GRAPHPREP, "validate", out, "--memory", memory)
    if edges > 2**31:
        print(
            measure(
                "  sample past 2^31", sys.executable, HERE / "scale_data.py", "sample", out
            ).output
        )
    return {
        "edges": edges,
        "seconds": converted.seconds,
        "cpu_seconds": converted.cpu_seconds,
        "peak_bytes": converted.peak_bytes,
    }


if __name__ == "__main__":
    main()
