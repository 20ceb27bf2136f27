"""Text that is an adjacency matrix, and not an edge in each row."""

from graphprep.runtime.errors import InputError
from graphprep.tables.guessing.column_evidence import cells, holds_fractions, numbers
from graphprep.tables.readers.rows import SAMPLE_ROWS, Rows

# A wider table without a header is more often a matrix than edges with features.
_WIDEST_BARE_EDGES = 8


def is_labelled_matrix(rows: Rows) -> bool:
    """The first row and the first column name the same nodes."""
    if rows.width < 3 or rows.shape:
        return False
    down = cells(rows, 0)
    if rows.names:
        across = list(rows.names[1:])
    else:
        across = [str(column[0]) for column in rows.sample[1:] if len(column)]
        down = down[1:] if len(down) == len(rows.sample[0]) else down
        # Without a header, only words or an empty corner tell names from values.
        if numbers(rows, 0) and len(cells(rows, 0)) == len(rows.sample[0]):
            return False
    is_whole = len(down) == len(across) or len(rows.sample[0]) >= SAMPLE_ROWS
    return len(down) > 1 and is_whole and down == across[: len(down)]


def refuse_matrix(rows: Rows) -> None:
    height = len(rows.sample[0])
    is_square = rows.width == height or (height >= SAMPLE_ROWS and rows.width > height)
    widest = 4 if height == 2 else _WIDEST_BARE_EDGES
    if is_square and rows.width > 2 and _holds_adjacency(rows):
        cause = "it is square and holds only numbers, like a matrix, and not an edge in each row"
    elif rows.width > widest and not rows.names:
        cause = f"it has {rows.width:,} columns and no header, like a matrix"
        cause += ", and not an edge in each row"
    else:
        return
    other = "If it is an adjacency matrix, pass --format dense."
    if not is_square:
        other = "Otherwise save it with numpy.save (an edge index) or scipy.sparse.save_npz."
    remedy = f"If its first two columns are the ends, pass --src 0 --dst 1. {other}"
    raise InputError(cause, file=rows.name, remedy=remedy)


def _holds_adjacency(rows: Rows) -> bool:
    """A few edges with their weights may be square by chance, but seldom have these marks."""
    size = min(len(rows.sample[0]), 64)
    columns = [numbers(rows, at)[:size] for at in range(size)]
    if any(len(column) < size for column in columns):
        return False
    values = [value for column in columns for value in column]
    if rows.names and size < 5:
        return False
    if set(values) <= {0, 1} or holds_fractions(rows, 0) or holds_fractions(rows, 1):
        return True
    is_symmetric = columns == list(map(list, zip(*columns, strict=True)))
    has_no_loops = not any(column[at] for at, column in enumerate(columns))
    return has_no_loops or (size > 3 and is_symmetric) or 2 * values.count(0) > len(values)
