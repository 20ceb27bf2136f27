"""The values of features, labels and splits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from graphprep.recipe.schema import DeclaredColumn, Recipe
from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.synthetic.lazy_arrays import CHUNK_VALUES, INT64, LazyArray, SeedTree, drawn, scatter
from graphprep.synthetic.subtokens import method_names

# The sizes of the embedding tables in `ogb`'s AtomEncoder and BondEncoder.
ATOM_LIMITS = (119, 5, 12, 12, 10, 6, 6, 2, 2)
BOND_LIMITS = (5, 6, 2)
SPECIES = (3702, 4932, 6239, 7227, 7955, 9606, 10090, 511145)
UNMEASURED_SHARE = 0.3
# Half-open ranges of the integer columns that are not a molecule's.
NODE_RANGES = {"is_attributed": (0, 2), "depth": (0, 21)}
EDGE_RANGES = {"weight": (1, 5), "year": (1963, 2018)}


@dataclass(frozen=True)
class RandomSplits:
    """Disjoint subsets of `range(count)`: consecutive runs of one seeded permutation."""

    seed: SeedTree
    count: int
    sizes: dict[str, int]

    def contains(self, name: str, start: int, stop: int) -> Array:
        """Which of the IDs from `start` to `stop` are in the named split."""
        places = self._places(start, stop)
        first = sum(list(self.sizes.values())[: list(self.sizes).index(name)])
        return (places >= first) & (places < first + self.sizes[name])

    def unused(self, start: int, stop: int) -> Array:
        return self._places(start, stop) >= sum(self.sizes.values())

    def ids(self, name: str) -> LazyArray:
        def chunks() -> Iterator[Array]:
            rng = (self.seed / name).rng()
            for start, stop in spans(0, self.count, CHUNK_VALUES):
                members = start + np.flatnonzero(self.contains(name, start, stop))
                # Out of order, so that a reader that sorts a split is caught.
                yield rng.permutation(members)[:, None]

        return LazyArray(self.sizes[name], 1, INT64, chunks)

    def _places(self, start: int, stop: int) -> Array:
        return scatter(np.arange(start, stop), self.count, self.seed)


def node_column(
    seed: SeedTree, name: str, column: DeclaredColumn, rows: int, splits: RandomSplits | None
) -> LazyArray:
    dtype = np.dtype(column.dtype)

    def draw(rng: Generator, start: int, stop: int) -> Array:
        shape = (stop - start, column.width)
        if dtype.kind == "f":
            values = rng.standard_normal(shape, np.float32) / 2
            # Real files hold the odd number that prints with an exponent and no point.
            values.flat[rng.integers(values.size, size=values.size // 10_000)] = 1e-05
            return values
        if name == "species":
            return rng.choice(SPECIES, shape)
        if name in NODE_RANGES:
            return rng.integers(*NODE_RANGES[name], shape)
        if name != "year":
            return _categories(rng, shape, ATOM_LIMITS)
        years = rng.integers(1990, 2019, shape)
        for split, year in (("valid", 2019), ("test", 2020)):
            if splits and split in splits.sizes:
                years[splits.contains(split, start, stop)] = year
        return years

    return drawn(seed, rows, draw, width=column.width, dtype=dtype)


def edge_column(
    seed: SeedTree, name: str, column: DeclaredColumn, rows: int, relation: int
) -> LazyArray:
    dtype = np.dtype(column.dtype)

    def draw(rng: Generator, start: int, stop: int) -> Array:
        shape = (stop - start, column.width)
        if dtype.kind == "f":
            # Scores with three decimals, as in ogbn-proteins.
            return rng.integers(1, 1000, shape) / 1000
        if name == "reltype":
            return np.full(shape, relation)
        if name in EDGE_RANGES:
            return rng.integers(*EDGE_RANGES[name], shape)
        return _categories(rng, shape, BOND_LIMITS)

    return drawn(seed, rows, draw, width=column.width, dtype=dtype)


def one_hot(seed: SeedTree, column: DeclaredColumn, rows: int) -> LazyArray:
    def draw(rng: Generator, start: int, stop: int) -> Array:
        hot = rng.integers(column.width, size=(stop - start, 1))
        return np.asarray(hot == np.arange(column.width))

    return drawn(seed, rows, draw, width=column.width, dtype=np.dtype(column.dtype))


def relation_ids(seed: SeedTree, rows: int, relations: int) -> LazyArray:
    """IDs with Zipf's frequencies. The first is the largest, which decides the ID's width."""

    def draw(rng: Generator, start: int, stop: int) -> Array:
        ids: Array = ((relations + 1) ** rng.random(stop - start)).astype(INT64) - 1
        if start == 0:
            ids[0] = relations - 1
        return np.minimum(ids, relations - 1)

    return drawn(seed, rows, draw)


def labels(seed: SeedTree, recipe: Recipe, splits: RandomSplits) -> LazyArray:
    task = recipe.task
    if task.kind == "subtoken":
        return method_names(seed, splits.count)
    has_unmeasured = task.level == "graph" and task.kind == "binary" and task.num_tasks > 1
    # The binary layouts are those of graphs in which only the splits' nodes have labels.
    splits_only = task.level == "node" and recipe.layout != "ogb-csv"
    hides_test = recipe.layout == "lsc-npy" and "test" in splits.sizes
    dtype = INT64
    if task.kind == "regression" or has_unmeasured or splits_only:
        dtype = np.dtype("float64" if recipe.layout == "lsc-npy" else "float32")

    def draw(rng: Generator, start: int, stop: int) -> Array:
        shape = (stop - start, task.num_tasks)
        if task.kind == "regression":
            values: Array = rng.normal(-3, 2, shape).round(3)
        else:
            values = rng.integers(task.num_classes or 2, size=shape).astype(dtype)
        if has_unmeasured:
            values[rng.random(shape) < UNMEASURED_SHARE] = np.nan
        if splits_only:
            values[splits.unused(start, stop)] = np.nan
        if hides_test:
            values[splits.contains("test", start, stop)] = -1
        return values

    return drawn(seed, splits.count, draw, width=task.num_tasks, dtype=dtype)


def _categories(rng: Generator, shape: tuple[int, int], limits: tuple[int, ...]) -> Array:
    return rng.integers(np.resize(limits, shape[1]), size=shape)
