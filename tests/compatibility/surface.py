"""The public surface, as one line for each fact that a user's program may rely on.

`python -m tests.compatibility.surface` adds new facts to surface.txt. It never removes one.
"""

import inspect
import json
import tempfile
import typing
import warnings
from pathlib import Path

import typer
from typer.testing import CliRunner

import graphprep
from graphprep.cli.app import app
from tests.raw_data import tiny_arxiv, write_recipe, zip_folder

SNAPSHOT = Path(__file__).with_name("surface.txt")
# Below these keys, the names in a JSON document are the data's and not ours.
_DATA_KEYS = ("recipe", "nodes", "edges", "selection", "replaced", "split_parents")


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


def current(folder):
    with warnings.catch_warnings(action="ignore", category=graphprep.GraphprepWarning):
        return {*_exports(), *_results(folder), *_flags(), *_json_keys(folder)}


def _exports():
    for name in graphprep.__all__:
        value = getattr(graphprep, name)
        yield f"python {name}"
        if inspect.isfunction(value):
            yield from _signature(name, value)
        elif inspect.isclass(value):
            for base in value.__mro__[1:]:
                if base.__module__ == "builtins" or base.__name__ in graphprep.__all__:
                    yield f"python {name} is a {base.__name__}"
            for member, function in inspect.getmembers(value, inspect.isfunction):
                ours = function.__module__.startswith("graphprep")
                if ours and member in ("__init__", "__len__", *_public(value)):
                    yield from _signature(f"{name}.{member}", function)


def _signature(name, function):
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(parameter.annotation):
                yield from (f"python {name}({key}=None)" for key in options.__annotations__)
            continue
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"python {name} takes {parameter.name} at {place}"
        if parameter.default is not parameter.empty:
            default = getattr(parameter.default, "__name__", None) or repr(parameter.default)
            yield f"python {name}({parameter.name}={default})"
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            required.append(parameter.name)
    yield f"python {name} requires ({', '.join(required)})"


def _public(value):
    return [name for name in dir(value) if not name.startswith("_") and name not in dir(Exception)]


def _attributes(name, value, seen):
    """Of a result and of the graphprep objects inside it, whatever their classes are called."""
    if isinstance(value, list | tuple) and value:
        name, value = f"{name}[0]", value[0]
    if not type(value).__module__.startswith("graphprep") or type(value) in seen:
        return
    seen.add(type(value))
    for attribute in _public(value):
        yield f"result {name}.{attribute}"
        yield from _attributes(f"{name}.{attribute}", getattr(value, attribute), seen)


def _results(folder):
    raw, out, events = tiny_arxiv(folder / "arxiv"), folder / "out", []
    converted = graphprep.convert(raw, out, progress=events.append)
    dataset, requests = converted.dataset, []

    def method(request):
        requests.append(request)
        return [0, 0, 0, 1, 1, 1]

    zip_folder(raw).rename(folder / "toy.zip")
    results = {
        "load()": graphprep.load(out),
        "convert()": converted,
        "estimate()": graphprep.estimate(raw),
        "validate()": graphprep.validate(out, device="cpu"),
        "export()": graphprep.export(out, folder / "pyg", to="pyg"),
        "partition()": graphprep.partition(out, folder / "parts", parts=2, method=method),
        "synth()": graphprep.synth("ogbn-arxiv", folder / "synth.zip", scale=1e-3),
        "download()": graphprep.download(write_recipe(folder / "toy.toml"), root=folder),
        "Batch": [*graphprep.BatchLoader(dataset, "train", fanouts=[2]).epoch(0)],
        "progress event": events[0],
        "error": graphprep.InputError("cause"),
    }
    seen = set()
    for name, value in results.items():
        yield from _attributes(name, value, seen)
    for name in set(_public(requests[0])) - {"budget", "progress"}:
        yield f"result PartitionRequest.{name}"


def _flags():
    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        prefix, required = f"graphprep {name}".strip(), []
        for parameter in command.params:
            is_option = parameter.opts[0].startswith("-")
            spellings = [*parameter.opts, *parameter.secondary_opts] if is_option else ["ARGUMENT"]
            for spelling in spellings:
                yield f"{prefix} {spelling} defaults to {parameter.default}"
                for choice in _choices(parameter.type_descriptor.annotation):
                    yield f"{prefix} {spelling} may be {choice}"
            if parameter.required:
                required.append(spellings[0])
        yield f"{prefix} requires ({', '.join(required)})"


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def _json_keys(folder):
    raw, out, edges = folder / "arxiv", folder / "cli", folder / "edges.csv"
    edges.write_text("source,target\na,b\nb,c\n")
    commands = {
        "list": [],
        "download": [folder / "toy.toml", "--root", folder],
        "init": [edges],
        "convert": [raw, "-o", out, "--feature-dtype", "int8"],
        "convert (tables)": [edges, "-o", folder / "tables"],
        "convert (dry run)": [raw, "-o", out, "--dry-run"],
        "validate": [out, "--device", "cpu"],
        "info": [out],
        "info (partition)": [folder / "parts"],
        "info (part)": [folder / "parts/part-0"],
        "info (error)": [folder / "nothing"],
        "sample": [folder / "tables", "--seeds", "1", "--fanouts", "2"],
        "export": [out, "--to", "pyg", "-o", folder / "cli-pyg"],
        "subset": [out, "-o", folder / "cli-subset", "--seeds", "3"],
        "partition": [out, "-o", folder / "cli-parts", "--parts", "2", "--method", "random"],
        "synth": ["ogbn-arxiv", "-o", folder / "cli.zip", "--scale", "0.001"],
    }
    for label, arguments in commands.items():
        done = CliRunner().invoke(app, [label.split()[0], *map(str, arguments), "--json"])
        assert done.exit_code == (2 if "error" in label else 0), done.output
        yield from (f"json {label} {key}" for key in _keys(json.loads(done.stdout), ""))


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in _DATA_KEYS or isinstance(item, list):
                yield from _keys(item, f"{path}.{key}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        facts = recorded() | current(Path(temporary))
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
