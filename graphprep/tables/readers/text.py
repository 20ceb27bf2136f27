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
from graphprep.tables.readers.text_blocks import MEND_THE_LINE, TextBlock, TextParser


@dataclass(frozen=True)
class ShardLayout:
    # Lines up to the end of the file's header, or of its titles.
    skip: int
    # The header's line, which may occur again where files were joined.
    header: str | None = None
    # The file's own names, if they are not the table's.
    names: Sequence[str] | None = None


class TextRows(Rows):
    """A subclass decides how the files are written."""

    _read_options: ReadOptions
    dialect: Dialect
    # A line such as `#a,b` could be a row as well as a comment.
    _hash_is_doubtful: bool
    # What to do about a row with too many or too few fields.
    _width_remedy = MEND_THE_LINE

    @abstractmethod
    def layout_of(self, path: Path) -> ShardLayout: ...

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        for path in self.files:
            shard = self.layout_of(path)
            header = shard.header
            if header and self.dialect.separator == WHITESPACE:
                header = header.replace("\t", " ")
            width, in_file = self.width, {position: position for position in wanted}
            if shard.names:
                width, in_file = len(shard.names), self.positions_in(path, shard.names, wanted)
            parser = TextParser(
                path, self.dialect, width, header, self._hash_is_doubtful, self._width_remedy
            )
            with open_text(path, self._read_options.encoding) as (text, file):
                for number in range(shard.skip):
                    line = text.readline()
                    if number >= (self._read_options.skip_rows or 0) and not shard.header:
                        parser.refuse_if_row(line, number + 1)
                for block in parser.blocks(text, shard.skip + 1, chunk_bytes):
                    yield partial(_decode, parser, block, in_file, path, file.tell())


def _decode(
    parser: TextParser, block: TextBlock, in_file: dict[int, int], path: Path, done: int
) -> RowBatch:
    columns, skipped, doubts = parser.decode(block, list(in_file.values()))
    by_position = dict(zip(in_file, columns, strict=True))
    id_doubts = dict(zip(in_file, doubts, strict=True))
    return RowBatch(by_position, path, partial(parser.place, block), done, skipped, id_doubts)
