"""Plot what `scale.py --results` wrote. It needs matplotlib. Usage: RESULTS.json PICTURE.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

runs = json.loads(Path(sys.argv[1]).read_text())
edges = [run["edges"] for run in runs]
figure, (time, memory) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for key, label in (("seconds", "wall clock"), ("cpu_seconds", "CPU")):
    time.plot(edges, [run[key] / run["edges"] * 1e9 for run in runs], "o-", label=label)
time.legend()
memory.plot(edges, [run["peak_bytes"] / 2**20 for run in runs], "o-")
for axes, label in ((time, "ns for each edge"), (memory, "peak memory, MiB")):
    axes.set(xscale="log", xlabel="edges", ylabel=label, ylim=(0, axes.get_ylim()[1] * 1.1))
figure.savefig(sys.argv[2], dpi=90)
