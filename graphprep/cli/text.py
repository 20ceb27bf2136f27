"""Text from users' files and arguments, made safe to show."""

from rich.text import Text


def literal(value: object, style: str = "") -> Text:
    """Never read as Rich markup, and with terminal control codes spelled out."""
    characters = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))
    return Text("".join(characters), style)
