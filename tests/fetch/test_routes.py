"""Mirrors, redirects, proxies, credentials and options."""

import base64
import traceback

import platformdirs
import pytest

from graphprep.fetch.download import download
from graphprep.runtime.errors import GraphprepWarning, InputError
from tests.fetch.archives import ARCHIVE, flipped
from tests.fetch.server import nothing_past, web_page


def not_found(exchange):
    exchange.answer(404)


def damaged(exchange):
    exchange.answer(200, flipped(ARCHIVE, 90_000))


@pytest.mark.parametrize("fault", [not_found, web_page, damaged, nothing_past(50_000)])
def test_a_mirror_takes_over(toy, server, mirror, fault):
    toy.describe([server.url, mirror.url])
    server.fault = fault
    with pytest.warns(GraphprepWarning, match="next mirror"):
        toy.gets(ARCHIVE)
    assert not list(toy.root.glob("*.partial"))


def test_the_next_run_goes_on_with_the_mirror_that_got_furthest(toy, server, mirror):
    toy.describe([server.url, mirror.url])
    server.fault, mirror.fault = not_found, nothing_past(50_000)
    with pytest.warns(GraphprepWarning, match="404.*trying the next mirror"):
        message = str(toy.fails("404"))
    assert server.url in message and mirror.url in message
    server.heal()
    mirror.heal()
    toy.gets(ARCHIVE)
    assert (server.log, mirror.bytes_sent) == ([], len(ARCHIVE) - 50_000)


def test_a_redirect_keeps_ranges_and_drops_credentials(toy, server, mirror):
    server.fault = lambda exchange: exchange.answer(302, Location=mirror.url)
    toy.gets(ARCHIVE, url=server.url.replace("//", "//ada:hunter2@"))
    login = "Basic " + base64.b64encode(b"ada:hunter2").decode()
    assert {each.request["Authorization"] for each in server.log} == {login}
    assert {(each.status, each.request["Authorization"]) for each in mirror.log} == {(206, None)}


@pytest.mark.parametrize(
    ("target", "cause"), [("/toy.zip", "loop"), ("ftp://127.0.0.1/", "unusable")]
)
def test_bad_redirects(toy, server, target, cause):
    server.fault = lambda exchange: exchange.answer(302, Location=target)
    toy.fails(cause)


def test_a_proxy_from_the_environment_is_used(toy, server, mirror, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mirror.origin)
    toy.gets(ARCHIVE)
    assert server.log == []
    assert {each.path for each in mirror.log} == {server.url}


def test_no_proxy_is_honoured(toy, mirror, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mirror.origin)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    toy.gets(ARCHIVE)
    assert mirror.log == []


def test_an_unusable_proxy_is_bad_usage(toy, mirror, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mirror.origin.replace("http://", "gopher://ada:hunter2@"))
    with pytest.raises(InputError, match="HTTP_PROXY") as caught:
        toy.download()
    assert "hunter2" not in str(caught.value)


def test_secrets_reach_neither_messages_nor_disk(toy, server):
    url = server.url.replace("//", "//ada:hunter2@") + "?token=hunter2"
    server.fault = nothing_past(50_000)
    error = toy.fails(server.url, url=url)
    assert "hunter2" not in "".join(traceback.format_exception(error))
    server.heal()
    toy.gets(ARCHIVE, url=url)
    assert not any(b"hunter2" in path.read_bytes() for path in toy.root.iterdir())


@pytest.mark.parametrize(
    "url",
    ["", "toy.zip", "file:///toy.zip", "http://", "http://a..b/", "http://127.0.0.1:99999/",
     "http://ada:hunter2/x@127.0.0.1/"],
)  # fmt: skip
def test_bad_urls(toy, url):
    with pytest.raises(InputError, match="not a valid http") as caught:
        toy.download(url=url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("connections", [0, 33])
def test_bad_connection_counts(toy, connections):
    with pytest.raises(InputError, match="connections"):
        toy.download(connections=connections)


def test_a_recipe_without_urls_needs_one_once(toy, server):
    toy.describe(urls=[])
    with pytest.raises(InputError, match="--url"):
        toy.download()
    toy.gets(ARCHIVE, url=server.url)
    assert toy.gets(ARCHIVE).reused


def test_a_root_that_is_a_file(toy):
    toy.root.touch()
    with pytest.raises(InputError, match="not a folder"):
        toy.download()


def test_default_roots(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setenv("GRAPHPREP_HOME", str(tmp_path / "home"))
    assert download(toy.recipe).archive == tmp_path / "home/toy.zip"
    monkeypatch.delenv("GRAPHPREP_HOME")
    assert download(toy.recipe).archive == tmp_path / "cache/graphprep/toy.zip"
