"""The manual agrees with the code and with itself."""

import re

import pytest

import graphprep
from tests.docs import reference
from tests.docs.pages import FENCE, PAGES, ROOT, code_blocks

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# Lines that start with these programs have flags of their own.
OTHER_PROGRAMS = re.compile(r"(dask|micromamba|pip|python)\b|.*worker_extra_args")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_lines(page):
    """Of blocks, with continued lines joined, and of the code spans between them."""
    blocks = "".join(block.text for block in code_blocks(page.read_text("utf-8")))
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
    return blocks.replace("\\\n", " ").splitlines() + spans


def flags_of(command):
    return {"--help", *(flag for p in command.params for flag in reference.flags(p))}


def test_the_reference_is_current():
    is_current = reference.PAGE.read_text("utf-8") == reference.page()
    assert is_current, f"docs/reference.md is stale. Regenerate it with: {reference.REGENERATE}"


def test_the_reference_names_everything_public():
    text = reference.page()
    for name in graphprep.__all__:
        assert re.search(rf"^### (graphprep\.|class ){name}$|`{name}`", text, re.MULTILINE), name
    for command in reference.commands().values():
        assert [flag for flag in flags_of(command) if flag not in text] == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"](docs/{page.name}) |" not in prose(readme)] == []


@every_page
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@every_page
def test_paths_into_the_repository_exist(page):
    pattern = r"(?<![\w/])(?:benchmarks|docs|examples|graphprep|tests)/[\w./-]*"
    paths = [path for line in code_lines(page) for path in re.findall(pattern, line)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@every_page
def test_flags_exist(page):
    """A flag after a command's name must be that command's; a lone one, any command's."""
    by_command = {name: flags_of(command) for name, command in reference.commands().items()}
    everywhere = set().union(*by_command.values())
    for line in code_lines(page):
        if OTHER_PROGRAMS.match(line):
            continue
        named = re.match(r"(?:.*\bgraphprep )?([a-z]+) ", line)
        known = by_command.get(named[1], everywhere) if named else everywhere
        assert set(FLAG.findall(line)) <= known, line
