import socket

import pytest

from tests.docs.pages import ROOT


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A working folder like a reader's, with an empty download cache and no network."""

    def refuse(*_, **__):
        pytest.fail("the manual's commands must not use the network in a test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "cache").mkdir()
    monkeypatch.setenv("GRAPHPREP_HOME", str(tmp_path / "cache"))
    # Rich would colour its output for these.
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.delenv("TTY_COMPATIBLE", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path
