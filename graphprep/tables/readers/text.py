"""CSV, TSV and whitespace-separated text, in a layout that is already decided."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graphprep.recipe.table_specs import ReadOptions
from graphprep.tables.readers.dialect import WHITESPACE, Dialect
from graphprep.tables.readers.rows import RowBatch, Rows
from graphprep.tables.readers.shards import open_text
from graphprep.tables.readers.text_blocks import TextBlock, TextParser


@dataclass(frozen=True)
class ShardLayout:
    # Lines up to the end of the file's header, or of its titles.
    skip: int
    # The header's line, which may occur again where files were joined.
    header: str | None
    # Where the table's columns are in this file.
    order: Sequence[int]


class TextRows(Rows):
    """A subclass decides how the files are written."""

    _read_options: ReadOptions
    _dialect: Dialect
    # A line such as `#a,b` could be a row as well as a comment.
    _hash_is_doubtful: bool

    @abstractmethod
    def layout_of(self, path: Path) -> ShardLayout: ...

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        for path in self.files:
            shard = self.layout_of(path)
            header = shard.header
            if header and self._dialect.separator == WHITESPACE:
                header = header.replace("\t", " ")
            parser = TextParser(path, self._dialect, self.width, header, self._hash_is_doubtful)
            with open_text(path, self._read_options.encoding) as (text, file):
                for number in range(shard.skip):
                    line = text.readline()
                    if number >= (self._read_options.skip_rows or 0) and not shard.header:
                        parser.refuse_if_row(line, number + 1)
                in_file = {position: shard.order[position] for position in wanted}
                for block in parser.blocks(text, shard.skip + 1, chunk_bytes):
                    yield partial(_decode, parser, block, in_file, path, file.tell())


def _decode(
    parser: TextParser, block: TextBlock, in_file: dict[int, int], path: Path, done: int
) -> RowBatch:
    columns, skipped = parser.columns(block, list(in_file.values()))
    place = partial(parser.place, block)
    return RowBatch(dict(zip(in_file, columns, strict=True)), path, place, done, skipped)
