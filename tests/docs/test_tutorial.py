"""The tutorial and the README's example run as written, and print what they show."""

import re

import pytest

import graphprep
from tests.docs.pages import ROOT, code_blocks, is_shown, run_command, run_console, run_python

DECIMAL = re.compile(r"\d+\.\d+")


def follow(page):
    """Runs the page's blocks in order, and gives what each Python block printed."""
    install, *blocks = code_blocks(page)
    assert install.text.startswith("pip install")
    namespace, printed = {}, []
    for language, text in blocks:
        if language == "console":
            run_console(text)
        elif language == "python":
            printed.append(run_python(text, namespace))
        else:
            assert language == "text", f"no test would run this block:\n{text}"
            assert_close(printed[-1], text)
    return printed


def assert_close(printed, shown):
    """Another build of torch may round its sums differently."""
    assert DECIMAL.sub("N", printed) == DECIMAL.sub("N", shown), printed
    assert decimals(printed) == pytest.approx(decimals(shown), abs=0.03), printed


def decimals(text):
    return [float(number) for number in DECIMAL.findall(text)]


def test_the_tutorial_leads_to_trained_models(clone):
    # `convert ogbn-arxiv` finds this in the cache, and so has nothing to download.
    graphprep.synth("ogbn-arxiv", clone / "cache/arxiv.zip")

    _, from_csv, from_ogb = follow((ROOT / "docs/tutorial.md").read_text("utf-8"))

    *losses, accuracy = decimals(from_csv)
    assert losses[-1] < losses[0] / 2
    assert accuracy > 0.8
    # These labels are random, so the model can only memorise them.
    *losses, _ = decimals(from_ogb)
    assert losses[-1] < losses[0] / 2
    assert graphprep.load("arxiv").manifest.synthetic


def test_the_readme_shows_real_output(clone):
    readme = (ROOT / "README.md").read_text("utf-8")
    first = code_blocks(readme)[0]
    assert first.language == "console"
    run_command(re.search(r"`(python examples/\S+)`", readme)[1])
    run_console(first.text)


def test_only_times_and_elisions_may_differ():
    printed = "read a.csv\n3 nodes  \nWrote out in 0.3 s.\n"
    assert is_shown(printed, "...\n3 nodes\nWrote out in 12.0 s.\n")
    assert not is_shown(printed, "...\n4 nodes\n...\n")
    assert not is_shown(printed, "read a.csv\n3 nodes\n")
