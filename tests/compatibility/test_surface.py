"""A program written against a release keeps working: the public surface only grows."""

import pytest

from tests.compatibility import surface


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return surface.current(tmp_path_factory.mktemp("surface"))


def test_nothing_that_was_released_is_gone(current):
    assert sorted(surface.recorded() - current) == []


def test_whatever_is_new_was_added_on_purpose(current):
    """If it is meant to be public for ever, run `python -m tests.compatibility.surface`."""
    assert sorted(current - surface.recorded()) == []
