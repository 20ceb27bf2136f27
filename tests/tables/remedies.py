"""Follows a message's remedy as a user would: its flags go to the real CLI, as they are printed.

message = refusal(path, out)                      # or: (message,) = doubts_of(path, out)
dataset = follow(message, path, out, "--src")     # the offer that holds --src
"""

import re
import shlex

import typer

import graphprep
from graphprep.cli.app import app
from tests.cli.helpers import document

_OPTIONS = {
    name: option
    for option in typer.main.get_command(app).commands["convert"].params
    for name in (*option.opts, *option.secondary_opts)
}
_VALUE = r"""'[^']*'|"[^"]*"|(?!--)\S+?(?=[.,;:)`]*(?:\s|$))"""


def offers(message):
    """Each run of adjacent flags is one offer: `--a 1 --b, or --c` gives two."""
    found, end = [], None
    for flag in re.finditer(r"(?<![\w-])--[a-z][a-z-]*", message):
        assert flag[0] in _OPTIONS, f"convert has no option {flag[0]}"
        if end is None or message[end : flag.start()] != " ":
            found.append([])
        found[-1].append(flag[0])
        end = flag.end()
        value = re.match(f" ({_VALUE})", message[end:])
        if value and not _OPTIONS[flag[0]].is_flag:
            found[-1] += shlex.split(value[1])
            end += value.end()
    return found


def offer(message, holding=""):
    """The first offer that holds these words, such as `--header` or `--comment none`."""
    fitting = [flags for flags in offers(message) if set(holding.split()) <= set(flags)]
    assert fitting, f"no offer of {holding or 'flags'} in: {message}"
    return fitting[0]


def _convert(source, out, flags, status=0):
    sources = source if isinstance(source, list) else [source]
    return document("convert", *sources, "-o", out, "--force", *flags, status=status)


def refusal(source, out, *flags):
    """The cause and remedy of a conversion that must end with status 2."""
    error = _convert(source, out, flags, status=2)["error"]
    return "\n".join(filter(None, (error["place"], error["cause"], error["remedy"])))


def doubts_of(source, out, *flags):
    """The warnings of a conversion that must succeed."""
    return _convert(source, out, flags)["warnings"]


def summary_of(source, out, *flags):
    """What a conversion that must be free of doubts says about how it read the files."""
    return "\n".join(_convert(source, out, (*flags, "--strict")).get("read", ()))


def follow(message, source, out, holding="", *, also=(), strict=True):
    """The dataset that an offer gives. With `strict`, the offer must leave no doubt."""
    flags = [*offer(str(message), holding), *also]
    _convert(source, out, [*flags, "--strict"] if strict else flags)
    return graphprep.load(out)
