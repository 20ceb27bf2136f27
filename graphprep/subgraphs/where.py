"""`--where`: a condition on a node column. It is parsed, and never evaluated as code."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.store.encodings import decode, parts_of
from graphprep.store.manifest import ArrayInfo
from graphprep.subgraphs import kernels
from graphprep.subgraphs.reader import ParentReader

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "=": operator.eq, "!=": operator.ne, "in": operator.eq,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CONDITION = re.compile(rf"\s*({_QUOTED}|[^<>=!]+?)\s*([=!<>]=|[=<>]|(?<=\s)in\s)(.*)", re.DOTALL)
_LISTED = re.compile(rf"(?:^|,)\s*({_QUOTED}(?=\s*(?:,|$))|[^,]*)")
_BOOLEANS = {"true": 1, "false": 0}
_HOW = "Write a column, one of == != < <= > >= in, and a value: 'year>=2018' or 'label in 1,2'."

# Whether each row from the first to the one before the second passes.
_Test = Callable[[int, int], Array]


class Where:
    """A selector. Nodes of the types that lack the column all pass."""

    def __init__(self, parent: ParentReader, condition: str) -> None:
        self._parent, self._condition = parent, condition
        if not (match := _CONDITION.fullmatch(condition)):
            raise self._error("it is not a condition", _HOW)
        name, sign, rest = (group.strip() for group in match.groups())
        written = [text.strip() for text in _LISTED.findall(rest)] if sign == "in" else [rest]
        if not all(written) or rest[0] in "<>=":
            raise self._error("it is not a condition", _HOW)
        self._compare, self._values = _OPERATORS[sign], list(map(_unquoted, written))
        self._tests = [
            (*parent.span(info.type or ""), self._test(info))
            for info in self._columns(_unquoted(name))
        ]

    def starts(self, nodes: Array) -> Array:
        passed = np.ones(len(nodes), bool)
        for start, stop, test in self._tests:
            low, high = nodes.searchsorted([start, stop])
            if len(rows := nodes[low:high] - start):
                passed[low:high] = test(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]
        return passed

    def _error(self, cause: str, remedy: str | None = None) -> InputError:
        return InputError(f"--where {self._condition!r}: {cause}", remedy=remedy)

    def _columns(self, name: str) -> list[ArrayInfo]:
        known = [a for a in self._parent.manifest.arrays if a.role == "node_data" and not a.part]
        found = [info for info in known if info.name == name]
        found = found or [info for info in known if f"{info.type}.{info.name}" == name]
        if not found:
            typed = len(self._parent.node_counts) > 1
            names = ", ".join(f"{a.type}.{a.name}" if typed else a.name for a in known)
            raise self._error(f"no node column is named {name!r}", f"There are: {names or 'none'}.")
        return found

    def _test(self, info: ArrayInfo) -> _Test:
        parent = self._parent
        if info.encoding == "utf8":
            return self._text_test(info)
        if (width := int(np.prod(info.shape[1:]))) != 1:
            raise self._error(f"{info.label()} has {width} values for each node, not one")
        if info.vocabulary is not None:
            # The last entry is for -1, which stands for no word.
            verdicts = np.append(self._word_verdicts(info, info.vocabulary), False)
            return lambda start, stop: verdicts[parent.read(info, start, stop).reshape(-1)]
        numbers = [self._number(info, text) for text in self._values]
        parts = {n: parent.read(at, 0, 1) for n, at in parts_of(parent.manifest, info).items()}

        def test(start: int, stop: int) -> Array:
            values = decode(info.encoding, parts, parent.read(info, start, stop)).reshape(-1)
            if values.dtype == bool:
                values = values.view(np.uint8)
            # A float is rounded as the column's own were, so that 0.1 equals 0.1.
            cast = values.dtype.type if values.dtype.kind == "f" else lambda number: number
            with np.errstate(over="ignore"):
                passed = self._any(values, list(map(cast, numbers)))
            present = values != info.replaced["nan"] if "nan" in info.replaced else values == values
            return np.asarray(passed & present)

        return test

    def _any(self, values: Array, others: Sequence[object]) -> Array:
        passed = np.zeros(len(values), bool)
        for other in others:
            passed |= self._compare(values, other)
        return passed

    def _word_verdicts(self, info: ArrayInfo, words: Sequence[str]) -> Array:
        if self._compare in (operator.eq, operator.ne):
            for value in self._values:
                if value not in words:
                    some = ", ".join(words[:20]) + ", ..." * (len(words) > 20)
                    raise self._error(f"{info.label()} has no {value!r}", f"It has: {some}")
        return self._any(np.array(words, object), self._values)

    def _text_test(self, info: ArrayInfo) -> _Test:
        others = [np.frombuffer(v.encode(errors="surrogatepass"), np.uint8) for v in self._values]

        def test(start: int, stop: int) -> Array:
            passed = np.zeros(stop - start, bool)
            for first, offsets, data in self._parent.texts(info, start, stop):
                signs = np.empty(len(offsets) - 1, np.int8)
                for other in others:
                    kernels.compare_texts(data, offsets, other, signs)
                    passed[first - start :][: len(signs)] |= self._compare(signs, 0)
            return passed

        return test

    def _number(self, info: ArrayInfo, text: str) -> int | float:
        if info.dtype == "bool" and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        with suppress(ValueError):
            # As a float, a large ID would equal its neighbours.
            if abs(whole := int(text)) < 2**64:
                return whole
        with suppress(ValueError):
            if not np.isnan(number := float(text)):
                return number
        raise self._error(
            f"{info.label()} holds numbers, and {text!r} is not one",
            "Give one condition to each --where; all of them must hold.",
        )


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
