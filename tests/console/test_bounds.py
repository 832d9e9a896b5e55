"""What a crowd can make `serve` do at once, and what the page cache may hold."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from metrics_agent.surfaces import work_queue
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.console import cache
from metrics_agent.surfaces.web.console.cache import Content, PageCache
from metrics_agent.surfaces.web.console.lists import Listing
from metrics_agent.surfaces.web.console.sizes import size_in_bytes
from metrics_agent.surfaces.work_queue import WorkQueue
from tests.support.slack_socket import wait_for
from tests.support.telemetry import assistant


def test_two_run_at_once_and_equal_requests_share_one():
    queue, gate, started = WorkQueue(), threading.Event(), []

    def ask(key):
        return queue.share(key, lambda: (started.append(key), gate.wait(30), queue.share("part", lambda: key))[-1])

    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(ask, "abc" * 4)
        wait_for(lambda: queue.requests == 12 and len(started) >= 2)
        at_once = len(started)
        gate.set()
    assert (at_once, sorted(started), "".join(answers)) == (2, ["a", "b", "c"], "abc" * 4)
    assert queue.share("a", lambda: "anew") == "anew"


def test_a_request_after_a_change_shares_nothing_from_before_it():
    queue, gate = WorkQueue(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(queue.share, "a", lambda: gate.wait(5))
        wait_for(lambda: queue.requests)
        queue.change(lambda: None)
        assert queue.share("a", lambda: "after") == "after"
        gate.set()


def test_a_full_queue_puts_off_all_that_needs_computing(project, claude, monkeypatch):
    claude(assistant("m1"))
    app = create_app(project.agent(), Access("127.0.0.1", True, "token", None))
    client = TestClient(app, "http://127.0.0.1", headers={"Authorization": "Bearer token"})
    assert client.get("/console/spend?by=session").status_code == 200
    monkeypatch.setattr(work_queue, "MOST_REQUESTS", 0)
    addresses = ["/api/health", "/agents", "/api/profiles", "/metrics", "/", "/console/spend?csv=spend"]
    replies = [
        *map(client.get, [*addresses, "/console/spend?by=session&spend.find=a"]),
        client.patch("/agents/nux/settings", json={"alerts": False}),
        client.post("/console/unsilence", data={"id": "x"}),
    ]
    assert [(reply.status_code, reply.headers.get("Retry-After")) for reply in replies] == [(503, "10")] * 9
    assert [client.get(address).status_code for address in ("/healthz", "/console/spend?by=session")] == [200, 200]


def test_the_size_of_a_page_counts_the_rows_of_its_lists():
    page = {"tasks": Listing((), [{"title": "x" * 10_000} for _ in range(1000)])}
    assert size_in_bytes(page) == pytest.approx(10_000_000, rel=0.05)


def test_the_cache_drops_what_does_not_fit_and_does_not_keep_recomputing_it(project, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_BYTES", 2_500_000)
    pages, computed = PageCache(project.agent(), WorkQueue()), []

    def content(name):
        return Content(name, lambda: computed.append(name) or name * 1_000_000)

    for name in "abacab":
        pages.get(content(name))
    assert computed == list("abcb")

    class FivePolls(threading.Event):
        polls = iter([False] * 5)

        def wait(self, _):
            return next(self.polls, True)

    pages.keep_ready(FivePolls())
    assert computed[4] == "c"
    assert len(computed) <= 7
