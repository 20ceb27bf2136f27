"""For `validate --raw`: a check of the numbering that owes nothing to how it was made.

Each ID is hashed as it is read. The node that it became must have an original ID with that hash,
and no two nodes of a type may have one original ID.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.wording import excerpt
from graphprep.sources.io.table import RowBuffer
from graphprep.tables.arrow import Values, to_arrow, to_numpy
from graphprep.tables.ids.hash_table import id_hashes
from graphprep.tables.ids.numbering import NumberedNodes
from graphprep.tables.placing import place_arrays
from graphprep.tables.spool import Spool, SpoolFolder

# A table's name, its nodes, and a spool whose column `hash` has the hashes of their IDs.
Evidence = tuple[str, Spool | range, Spool]


def numbering_fault(
    numbered: NumberedNodes, tables: Sequence[Evidence], scratch: SpoolFolder
) -> str | None:
    by_node = scratch.spool()
    for type in numbered.counts:
        keyed = scratch.spool()
        for ids in _originals(numbered, type):
            nodes = np.arange(by_node.rows, by_node.rows + len(ids))
            hashed = id_hashes(ids)
            by_node.append(hash=hashed)
            # Among billions of IDs, one hash of 64 bits repeats by chance.
            keyed.append(key=hashed, second=id_hashes(ids, salt=1), node=nodes)
        if (node := _repeated(keyed, scratch)) is not None:
            return f"two nodes of {type} have the ID {excerpt(numbered.original(node))}"
    known, window = RowBuffer(by_node.column("hash")), rows_in(scratch.memory, 16)
    for first, stop in spans(0, by_node.rows, window):
        expected = known.take(stop - first)
        for name, places, hashes in tables:
            found = RowBuffer(batch.reshape(-1) for batch in hashes.column("hash"))
            for nodes in place_arrays(places):
                inside = (nodes >= first) & (nodes < stop)
                wrong = expected.take(nodes - first, mode="clip") != found.take(len(nodes))
                if len(faulty := nodes[inside & wrong]):
                    original = excerpt(numbered.original(int(faulty[0])))
                    return f"an ID in {name} became the node of {original}"
    return None


def _originals(numbered: NumberedNodes, type: str) -> Iterator[Values]:
    if ids := numbered.originals.get(type):
        return (records["id"] for records in ids.spool.read(ids.start, ids.stop))
    return (to_arrow(own).cast(pa.string()) for own in place_arrays(range(numbered.counts[type])))


def _repeated(keyed: Spool, scratch: SpoolFolder) -> int | None:
    last = np.empty((3, 0), np.int64)
    for records in scratch.sorted(keyed):
        rows = np.hstack([last, np.stack([to_numpy(column) for column in records.columns])])
        if (same := (rows[:2, 1:] == rows[:2, :-1]).all(axis=0)).any():
            return int(rows[2, same.argmax()])
        last = rows[:, -1:]
    return None
