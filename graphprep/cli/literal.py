"""Text from users' files and arguments, made safe to show."""

from rich.text import Text


def printable(value: object) -> str:
    """With terminal control codes spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))


def literal(value: object, style: str = "") -> Text:
    """Printable, and never read as Rich markup."""
    return Text(printable(value), style)
