"""The attributes of PyG's graphs as NumPy arrays, and the columns that they become."""

from typing import Any

import numpy as np

from graphprep.sources.assembly import Assembly, ColumnValues
from graphprep.store.manifest import Role

# `feat` and `label` are taken by `x` and `y`.
_NODE_NAMES = {"x": "feat", "y": "label", "feat": "feat_", "label": "label_"}
_EDGE_NAMES = {"edge_attr": "feat", "edge_feat": "feat_", "feat": "feat_"}


def as_values(value: Any) -> ColumnValues | None:
    """An array, a scipy matrix or a list of strings; else None. A dense tensor is not copied."""
    if hasattr(value, "detach") and hasattr(value, "layout"):
        tensor = value.as_tensor() if hasattr(value, "as_tensor") else value
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
        if str(tensor.layout) == "torch.strided":
            return as_values(tensor.numpy())
        from scipy.sparse import coo_array

        entries = tensor.to_sparse_coo().coalesce()
        return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tensor.shape)
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return list(value)
    if not isinstance(value, np.ndarray | np.generic | list | tuple | int | float):
        return None
    try:
        array = np.atleast_1d(value)
    except (ValueError, TypeError, RuntimeError):
        return None
    if array.dtype.kind in "UO" and array.ndim == 1:
        return array.tolist() if all(isinstance(v, str) for v in array) else None
    return array if array.dtype.kind in "biuf" else None


def length(values: ColumnValues) -> int:
    return len(values) if isinstance(values, list) else int(values.shape[0])


def lists_ids(name: str) -> bool:
    """PyG's rule for the attributes that have a column, and not a row, for each item."""
    return name.endswith("_index") or name == "face"


def role_of(name: str, fits_nodes: bool, fits_edges: bool) -> Role | None:
    """Where there are as many edges as nodes, the name decides, as it does in PyG."""
    if fits_edges and (not fits_nodes or "edge" in name):
        return "edge_data"
    return "node_data" if fits_nodes else None


def column_name(role: Role, attribute: str) -> str:
    if role == "edge_data":
        return _EDGE_NAMES.get(attribute, attribute.removeprefix("edge_"))
    return _NODE_NAMES.get(attribute, attribute)


def add_attribute(
    assembly: Assembly, role: Role, attribute: str, values: ColumnValues, type: str | None = None
) -> None:
    if attribute == "y" and role != "edge_data":
        assembly.add_labels(role, values, type)
    else:
        assembly.add_column(role, column_name(role, attribute), values, type)
