"""`random`: parts that ignore the edges, as a baseline."""

from graphprep.runtime.dtypes import Array, edge_type_dtype
from graphprep.subgraphs.methods.loads import stored_level, total_loads
from graphprep.subgraphs.methods.refine import Refiner, scattered
from graphprep.subgraphs.methods.request import PartitionRequest


def uniform(request: PartitionRequest) -> Array:
    nodes = request.dataset.num_nodes()
    request.require_memory(nodes * edge_type_dtype(request.parts).itemsize + nodes // 8)
    level, part = stored_level(request), scattered(request, nodes)
    Refiner(request, total_loads(level), level.num_edges).balance(level, part, mind_cut=False)
    return part
