"""Ranges, resuming, retries and servers that misbehave."""

import gzip
import itertools
import threading
import time

import pytest

from tests.fetch.archives import ARCHIVE, OTHER_ARCHIVE
from tests.fetch.server import cut, first, nothing_past, web_page

HALF = 100_000


def leave_half(toy, server):
    server.fault = nothing_past(HALF)
    toy.fails("kept for the next run")
    server.heal()


def test_connections_run_together_and_fetch_each_byte_once(toy, server):
    together = threading.Barrier(4, timeout=5)
    server.fault = first(4, lambda exchange: together.wait())
    events = []
    assert not toy.gets(ARCHIVE, progress=events.append).reused
    assert not together.broken
    assert server.bytes_sent == len(ARCHIVE)
    assert {each.request["Accept-Encoding"] for each in server.log} == {"identity"}
    assert {event.step: event.done for event in events} == dict.fromkeys(
        ["download", "verify"], len(ARCHIVE)
    )
    assert not list(toy.root.glob("*.partial"))


def test_progress_resets_the_count_of_failures(toy, server):
    server.fault = cut(7_000)
    toy.gets(ARCHIVE, connections=1)
    assert server.bytes_sent == len(ARCHIVE)


def test_retries_are_bounded_even_with_progress(toy, server, tune):
    tune(total_retries=10)
    server.fault = cut(5)
    toy.fails("too many retries")
    assert len(server.log) <= 1 + 10 + 4


def test_a_stall_times_out_and_resumes(toy, server, tune):
    tune(timeout=0.3)
    server.fault = first(1, nothing_past(5_000, stall=True))
    toy.gets(ARCHIVE, connections=1)
    assert server.bytes_sent == len(ARCHIVE)


def test_a_server_that_always_stalls_is_given_up(toy, server, tune):
    tune(timeout=0.05)
    server.fault = nothing_past(0, stall=True)
    toy.fails("timed out")


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_the_next_run_fetches_only_what_is_missing(toy, server, validator):
    server.validator_header = validator
    leave_half(toy, server)
    toy.gets(ARCHIVE, connections=3)
    assert server.bytes_sent == len(ARCHIVE) - HALF
    assert all("If-Range" in each.request for each in server.log[1:])


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_a_file_changed_between_runs_is_not_spliced(toy, server, validator):
    assert len(ARCHIVE) == len(OTHER_ARCHIVE)
    leave_half(toy, server)
    server.content, server.validator_header = OTHER_ARCHIVE, validator
    toy.gets(OTHER_ARCHIVE)


@pytest.mark.parametrize("honours_if_range", [True, False])
def test_a_file_changed_during_a_run_is_not_spliced(toy, server, honours_if_range):
    def replace_file(exchange):
        server.content = OTHER_ARCHIVE

    server.honours_if_range, server.fault = honours_if_range, first(1, replace_file)
    toy.gets(OTHER_ARCHIVE, connections=1)


def test_a_file_changed_behind_the_same_etag_is_caught(toy, server):
    server.honours_if_range = False

    def constant_etag(exchange):
        exchange.headers["ETag"] = '"constant"'

    server.fault = lambda exchange: (constant_etag(exchange), nothing_past(HALF)(exchange))
    toy.fails("kept")
    server.content, server.fault = OTHER_ARCHIVE, constant_etag
    toy.fails("damaged")
    toy.gets(OTHER_ARCHIVE)


@pytest.mark.parametrize("etag", [None, 'W/"weak"'])
def test_without_a_strong_validator_a_cut_starts_over(toy, server, etag):
    server.validator_header = None
    cut_once = first(1, cut(HALF))

    def fault(exchange):
        exchange.headers |= {"ETag": etag} if etag else {}
        cut_once(exchange)

    server.fault = fault
    toy.gets(ARCHIVE)
    assert server.bytes_sent == HALF + len(ARCHIVE)


def test_a_server_that_ignores_range_is_asked_once(toy, server):
    leave_half(toy, server)
    server.honours_range = False
    toy.gets(ARCHIVE)
    assert len(server.log) == 1


def test_a_server_that_ignores_range_and_always_cuts_leaves_nothing(toy, server):
    server.honours_range, server.fault = False, cut(HALF)
    toy.fails("3 tries")
    assert not list(toy.root.glob("*.partial"))


def shifted_range(exchange):
    exchange.answer(
        206, ARCHIVE[:50], ETag=exchange.headers["ETag"], Content_Range=f"bytes 0-49/{len(ARCHIVE)}"
    )


def overlong_body(exchange):
    exchange.answer(206, exchange.body + b"extra", **exchange.headers)


def compressed_range(exchange):
    exchange.answer(206, gzip.compress(exchange.body), Content_Encoding="gzip", **exchange.headers)


def whole_file(exchange):
    exchange.answer(200, ARCHIVE)


@pytest.mark.parametrize("fault", [shifted_range, overlong_body, compressed_range, whole_file])
def test_broken_ranges_end_in_one_plain_request(toy, server, fault):
    server.fault = lambda each: each.asked and not each.is_probe and fault(each)
    toy.gets(ARCHIVE)
    assert sum(each.asked is None for each in server.log) == 1


def test_a_server_may_send_less_of_a_range(toy, server):
    def cap(exchange):
        body, start = exchange.body[:9_000], exchange.asked.start
        served = f"bytes {start}-{start + len(body) - 1}/{len(ARCHIVE)}"
        exchange.answer(206, body, ETag=exchange.headers["ETag"], Content_Range=served)

    server.fault = cap
    toy.gets(ARCHIVE)
    assert server.bytes_sent == len(ARCHIVE)


def test_a_server_that_admits_one_request_at_a_time(toy, server):
    slot = threading.Lock()

    def limit(exchange):
        if not slot.acquire(blocking=False):
            return exchange.answer(429)
        time.sleep(0.02)
        return slot.release()

    server.fault = limit
    toy.gets(ARCHIVE)
    assert any(each.status == 429 for each in server.log)
    assert server.bytes_sent == len(ARCHIVE)


def test_a_transfer_compressed_against_our_wish_is_decoded(toy, server):
    server.fault = lambda each: each.answer(200, gzip.compress(ARCHIVE), Content_Encoding="gzip")
    toy.gets(ARCHIVE)


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_cut_is_noticed_without_content_length(toy, server, honours_range):
    turns = itertools.count()

    def fault(exchange):
        del exchange.headers["Content-Length"]
        if next(turns) < 2:
            cut(5_000)(exchange)

    server.honours_range, server.fault = honours_range, fault
    toy.gets(ARCHIVE)
    assert any(each.cut_at for each in server.log)


def test_a_web_page_is_refused_and_costs_no_progress(toy, server):
    leave_half(toy, server)
    server.fault = web_page
    assert server.url in str(toy.fails("web page"))
    server.heal()
    toy.gets(ARCHIVE)
    assert server.bytes_sent == len(ARCHIVE) - HALF


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<html>Moved</html>", "web page"), (b"\x1f\x8b data", "not a zip"), (b"", "empty")],
)
def test_other_content_is_refused(toy, server, content, cause):
    server.content = content
    toy.fails(cause)


@pytest.mark.parametrize(("status", "requests"), [(404, 1), (403, 1), (500, 3), (503, 3)])
def test_only_passing_errors_are_retried(toy, server, status, requests):
    server.fault = lambda exchange: exchange.answer(status)
    toy.fails(f"answered {status}")
    assert len(server.log) == requests


def test_retry_after_is_honoured_up_to_the_longest_backoff(toy, server, tune):
    tune(longest_backoff=0.3)
    server.fault = first(1, lambda exchange: exchange.answer(503, Retry_After="3600"))
    started = time.monotonic()
    toy.gets(ARCHIVE, connections=1)
    assert 0.3 <= time.monotonic() - started < 10


@pytest.mark.parametrize("pattern", ["*.data", "*.json"])
def test_damaged_resume_state_starts_over(toy, server, pattern):
    leave_half(toy, server)
    (path,) = toy.root.glob(f"*.partial/{pattern}")
    path.write_bytes(path.read_bytes()[:20])
    toy.gets(ARCHIVE)
    assert server.bytes_sent == len(ARCHIVE)


@pytest.mark.parametrize("honours_range", [True, False])
def test_free_space_is_checked_first(toy, server, free_space, honours_range):
    server.honours_range = honours_range
    free_space(len(ARCHIVE) - 1)
    toy.fails("not enough disk space")
    assert len(server.log) == 1


def test_a_resume_needs_space_only_for_the_rest(toy, server, free_space):
    leave_half(toy, server)
    free_space(len(ARCHIVE) - HALF)
    toy.gets(ARCHIVE)
