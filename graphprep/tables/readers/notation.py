"""How a column of text writes its numbers."""

import re
from dataclasses import dataclass

import pyarrow.compute as pc

from graphprep.tables.arrow import Values

_SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
# A number with spaces between its thousands. The group is its decimal mark, if it has one.
SPACED_NUMBER = rf"^[+-]?[1-9]\d{{0,2}}(?:{_SPACE}\d{{3}})+(?:([.,])\d+)?$"


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    # It is known that the other mark groups thousands, so `1,234` is not ambiguous.
    grouped: bool = False
    # The sign that amounts have before or after their digits.
    currency: str | None = None
    # Spaces group its thousands.
    spaced: bool = False

    @property
    def grouping(self) -> str:
        return "." if self.decimal == "," else ","

    @property
    def grouped_number(self) -> str:
        """A pattern for a number with marks between its thousands."""
        return rf"^[+-]?\d{{1,3}}([{self.grouping}]\d{{3}})+([{self.decimal}]\d*)?$"

    @property
    def plainly_grouped_number(self) -> str:
        """A pattern for one that has two marks, so that the first cannot be decimal."""
        group = rf"[{self.grouping}]\d{{3}}"
        return rf"^[+-]?\d{{1,3}}({group})+({group}|[{self.decimal}]\d+)$"

    def without_currency(self, values: Values) -> Values:
        """Accountants write a negative amount in brackets."""
        if self.currency is None:
            return values
        sign = re.escape(self.currency)
        signed = pc.replace_substring_regex(values, r"^\((.+)\)$", r"-\1")
        return pc.replace_substring_regex(signed, rf"^([+-]?){sign}\pZ?|\pZ?{sign}$", r"\1")

    def without_spaces(self, values: Values) -> Values:
        if not self.spaced:
            return values
        joined = pc.replace_substring_regex(values, _SPACE, "")
        return pc.if_else(pc.match_substring_regex(values, SPACED_NUMBER), joined, values)
