"""torch's legacy `.pt` container, written without torch."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO

from graphprep.synthetic.lazy_arrays import LazyArray, whole

_MAGIC, _VERSION = 0x1950A86A20F9469CFC6C, 1001
# Measured. Protocol 2 keeps an array, its bytes, those as a string, and UTF-8 copies of that.
_COPIES = 6


@dataclass(frozen=True)
class Pt:
    """A dict held in memory whole. Tables become NumPy arrays, 1-D if they have one column."""

    path: str
    content: Mapping[str, LazyArray | int | None]

    @property
    def tables(self) -> tuple[LazyArray, ...]:
        return tuple(value for value in self.content.values() if isinstance(value, LazyArray))

    @property
    def memory_needed(self) -> int:
        return _COPIES * sum(table.nbytes for table in self.tables)

    def write(self, out: IO[bytes], advance: Callable[[int], None]) -> None:
        _write_header(out)
        pickle.dump({key: _loaded(value) for key, value in self.content.items()}, out, protocol=2)
        pickle.dump([], out, protocol=2)
        advance(sum(table.nbytes for table in self.tables))


@dataclass(frozen=True)
class TensorPt:
    """A dict of dicts of (n, 2) int64 tensors, each the `.t()` view of its two tables."""

    path: str
    content: Mapping[str, Mapping[str, tuple[LazyArray, LazyArray]]]

    @property
    def tables(self) -> tuple[LazyArray, ...]:
        return tuple(table for pair in self._storages().values() for table in pair)

    def write(self, out: IO[bytes], advance: Callable[[int], None]) -> None:
        _write_header(out)
        # Assembled from opcodes, because `pickle` names only globals that it can import.
        inner = {
            name: _dict({key: _tensor(f"{name}.{key}", pair[0].rows) for key, pair in part.items()})
            for name, part in self.content.items()
        }
        out.write(pickle.PROTO + b"\x02" + _dict(inner) + pickle.STOP)
        storages = self._storages()
        pickle.dump(list(storages), out, protocol=2)
        for pair in storages.values():
            out.write((2 * pair[0].rows).to_bytes(8, "little"))
            for table in pair:
                for chunk in table.chunks():
                    out.write(chunk.tobytes())
                    advance(chunk.nbytes)

    def _storages(self) -> dict[str, tuple[LazyArray, LazyArray]]:
        return {
            f"{name}.{key}": pair
            for name, part in self.content.items()
            for key, pair in part.items()
        }


def _write_header(out: IO[bytes]) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": sizes}
    for part in (_MAGIC, _VERSION, system):
        pickle.dump(part, out, protocol=2)


def _loaded(value: LazyArray | int | None) -> object:
    if not isinstance(value, LazyArray):
        return value
    array = whole(value)
    return [value.names[code] for code in array] if value.names else array


def _tensor(key: str, rows: int) -> bytes:
    kind = _global("torch", "LongStorage")
    storage = _tuple(_plain("storage"), kind, _plain(key, "cpu", 2 * rows, None)) + pickle.BINPERSID
    hooks = _global("collections", "OrderedDict") + _tuple() + pickle.REDUCE
    arguments = _tuple(storage, _plain(0, (rows, 2), (1, rows), False), hooks)
    return _global("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE


def _plain(*values: object) -> bytes:
    """The opcodes that push these values: their pickles, less PROTO and STOP."""
    return b"".join(pickle.dumps(value, protocol=2)[2:-1] for value in values)


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _dict(items: dict[str, bytes]) -> bytes:
    pairs = b"".join(_plain(key) + value for key, value in items.items())
    return pickle.EMPTY_DICT + pickle.MARK + pairs + pickle.SETITEMS
