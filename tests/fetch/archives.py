"""Small archives and recipes for the download tests."""

import hashlib
import io
import json
import random
import zipfile


def dataset(seed=0, size=200_000):
    return {
        "RELEASE_v1.txt": b"release one\n" * 4,
        "raw/edge.csv.gz": random.Random(seed).randbytes(size),
        "split/time/train.csv.gz": b"0\n1\n",
        "processed/": b"",
    }


def zipped(members, prefix="toy/", *, into=None, zip64=False):
    into = into or io.BytesIO()
    with zipfile.ZipFile(into, "w") as archive:
        for name, data in members.items():
            info = name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo(prefix + name)
            info.compress_type = zipfile.ZIP_DEFLATED if len(data) > 8 else zipfile.ZIP_STORED
            with archive.open(info, "w", force_zip64=zip64) as member:
                member.write(data)
    return into.getvalue()


def flipped(content, offset, mask=0x10):
    return content[:offset] + bytes([content[offset] ^ mask]) + content[offset + 1 :]


def checksum_of(content, algorithm="sha256", *, official=True):
    value = hashlib.new(algorithm, content).hexdigest()
    return {"algorithm": algorithm, "value": value, "official": official}


def write_recipe(path, urls, checksum=None):
    lines = [
        'recipe_version = 1\nname = "ogbn-toy"\narchive_folder = "toy"\nlayout = "ogb-csv"',
        'task = { level = "node", kind = "multiclass" }',
    ]
    if urls:
        lines.append(f"download.urls = {json.dumps(urls)}")
    lines += [f"download.checksum.{k} = {json.dumps(v)}" for k, v in (checksum or {}).items()]
    path.write_text("\n".join(lines))


ARCHIVE = zipped(dataset())
# Of the same length, so that only a validator or a hash tells the two apart.
OTHER_ARCHIVE = zipped(dataset(seed=1))
