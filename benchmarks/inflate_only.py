"""The floor: inflate every member of an archive, nested ones too, and keep nothing."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graphprep.runtime.progress import silent
from graphprep.runtime.zipped import Gunzip
from graphprep.sources.io.tree import File
from graphprep.sources.ogb.folders import open_tree


def inflate(file: File) -> int:
    buffer, total = bytearray(2**19), 0
    with Gunzip(file.open(), file.name) if file.name.endswith(".gz") else file.open() as stream:
        while count := stream.readinto(buffer):
            total += count
    return total


if __name__ == "__main__":
    files = []
    for file in open_tree(Path(sys.argv[1]), ()).files.values():
        files += file.members(silent).values() if file.name.endswith(".npz") else [file]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        print(sum(pool.map(inflate, sorted(files, key=lambda file: -file.size))))
