"""The process that calls METIS. Arguments: INDPTR INDICES LOADS RESULT PARTS SEED."""

import sys

import numpy as np


def main() -> None:
    import pymetis

    *inputs, result, parts, seed = sys.argv[1:]
    indptr, indices, loads = (np.load(path).astype(pymetis.zero_copy_dtype()) for path in inputs)
    found = pymetis.part_graph(
        int(parts),
        pymetis.CSRAdjacency(indptr, indices),
        vweights=loads.reshape(-1),
        recursive=False,
        options=pymetis.Options(ufactor=50, seed=int(seed)),
    )
    np.save(result, np.asarray(found.vertex_part))


if __name__ == "__main__":
    main()
