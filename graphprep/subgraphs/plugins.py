"""Selectors and partition methods from other packages, named as `module:name`."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from typing import Any

from graphprep.runtime.errors import GraphprepError, InputError


def load_plugin(reference: str, what: str) -> Callable[..., Any]:
    """`what` says in errors what was asked for, such as "selector"."""
    module_name, _, name = reference.partition(":")
    if not all(word.isidentifier() for word in (*module_name.split("."), *name.split("."))):
        raise InputError(f"{reference!r} does not name a {what}", remedy="Write it as module:name.")
    try:
        module = import_module(module_name)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError)
        raise InputError(
            f"cannot import the {what} {reference}: {type(error).__name__}: {error}",
            remedy="Install it, or add its folder to PYTHONPATH." if missing else None,
        ) from error
    try:
        found: object = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(f"the module {module_name} has no {what} named {name}") from None
    if not callable(found):
        raise InputError(f"the {what} {reference} is not a function or a class")
    return found


@contextmanager
def blaming(plugin: str) -> Iterator[None]:
    """A plug-in's failure is bad input, and no bug of graphprep's."""
    try:
        yield
    except (GraphprepError, CancelledError, MemoryError):
        raise
    except Exception as error:
        cause = f"{plugin} failed: {type(error).__name__}: {error}"
        raise InputError(cause, remedy="--debug shows where.") from error


def plugin_name(plugin: object) -> str:
    """For records and errors. Unlike a `repr`, it is the same in every run."""
    if isinstance(plugin, str):
        return plugin
    named: Any = plugin if hasattr(plugin, "__qualname__") else type(plugin)
    return f"{named.__module__}:{named.__qualname__}"
