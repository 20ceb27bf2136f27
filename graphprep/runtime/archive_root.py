"""Where a dataset begins inside an archive, whatever folders lead up to it."""

import re
from collections.abc import Collection, Iterable

from graphprep.runtime.errors import InputError

# What only the top folder of an OGB dataset holds. The release note alone will not do: copies
# in the wild often lack it.
_LANDMARK = re.compile(
    r"((?:[^/]*/)*?)"
    r"(?:RELEASE_v\d+\.txt|meta\.pt|raw/[^/]+\.(?:csv\.gz|npz)|processed/[^/]+/[^/]+\.npy)"
)


def is_litter(name: str) -> bool:
    """Whether macOS added this member."""
    return any(part == "__MACOSX" or part.startswith("._") for part in name.split("/"))


def find_root(names: Iterable[str], preferred: Collection[str], archive: object) -> str:
    """The dataset's prefix among the members' names: empty, or ending in a slash.

    Where an archive holds several datasets, the one in a folder named in `preferred` is taken.
    """
    matches = (_LANDMARK.fullmatch(name) for name in names if not is_litter(name))
    found = {match[1] for match in matches if match}
    roots = sorted(root for root in found if not any(root.startswith(f) for f in found - {root}))
    if len(roots) > 1:
        roots = [root for root in roots if root.split("/")[-2] in preferred] or roots
    if not roots:
        raise InputError(
            "holds no OGB dataset: no raw/ files, meta.pt or release note", file=archive
        )
    if len(roots) > 1:
        raise InputError(
            f"holds several datasets: {', '.join(roots)}",
            file=archive,
            remedy="Extract it and name one folder.",
        )
    return roots[0]
