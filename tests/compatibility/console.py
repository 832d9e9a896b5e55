"""The console's addresses and the gauges, which the OpenAPI document leaves out. Each is found by asking for it."""

import re
from datetime import datetime

from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import metrics_agent
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from tests.compatibility.samples import NOW

_TOKEN = "dummy-console-token"
_SIGN_IN = "/console/sign-in"
_AGENT = "/console/agents/coder-agent"
# No page of the sample links to these.
_UNLINKED = ("/console", "/console/", _SIGN_IN, "/console/search", "/console/authors/nobody")
# A parameter works on a page whose words change with it.
_PARAMETERS = {"profile": "coder", "days": "2", "before": "2026-01-06", "download": "true", "saved": "restart"}


def open_console(config):
    agent = metrics_agent.open(config, now=NOW)
    # By the real clock the sample is old, and a page would collect.
    agent.clock = lambda: datetime.fromisoformat(NOW)
    app = create_app(agent, Access("127.0.0.1", True, _TOKEN, None))
    return TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": f"Bearer {_TOKEN}"})


def visit_pages(client, wanted=None):
    """Follow the links from the first page, to one page of each kind. Returns each kind's address and words.

    With `wanted`, which is a release's interface, only that release's pages are visited.
    """
    pages, waiting = {}, ["/", *_UNLINKED]
    while waiting:
        address = waiting.pop(0)
        if _kind(address) not in pages and (wanted is None or f"page GET {_kind(address)}" in wanted):
            reply = client.get(address)
            assert reply.status_code == 200, f"{address}: {reply.text[-500:]}"
            pages[_kind(address)] = address, _words(reply)
            waiting += re.findall(r'href="(/console/[^"?#]+)', reply.text)
    missing = client.get("/console/agents/nobody")
    assert missing.status_code == 404, missing.text[-500:]
    return pages


def address_lines(client, pages, wanted=None):
    """List each of the visited pages and each form, with the parameters that work on it. It changes a toggle.

    Each parameter costs a view of the page, so with `wanted` only those of these lines are tried.
    """
    for kind, (address, words) in pages.items():
        yield f"page GET {kind}"
        for name, value in _PARAMETERS.items():
            if wanted is not None and f"page GET {kind} {name}" not in wanted:
                continue
            reply = client.get(address, params={name: value})
            assert reply.status_code == 200, f"{reply.url}: {reply.text[-500:]}"
            if _words(reply) != words:
                yield f"page GET {kind} {name}"
    for address, query, form in (
        (_SIGN_IN, {"next": _AGENT}, {"token": _TOKEN}),
        (_AGENT, {"days": "2", "profile": "coder"}, {"alerts": "on", "digest": "on"}),
        ("/console/sign-out", {}, {}),
    ):
        reply = client.post(address, params=query, data=form, follow_redirects=False)
        if reply.status_code == 303:
            title = f"page POST {_kind(address)}"
            yield title
            yield from (f"{title} field {name}" for name in form)
            yield from (f"{title} {name}" for name, value in query.items() if _is_carried(name, value, reply))


def gauge_lines(client):
    """List each gauge with its labels, and the values that they take in the sample."""
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for sample in family.samples:
            yield f"{family.type} {sample.name}{{{','.join(sorted(sample.labels))}}}"
            labels = (f"{name}={value}" for name, value in sample.labels.items() if name != "repository")
            yield from (f"{family.type} {sample.name} {label}" for label in labels)


def _is_carried(name, value, redirect):
    target = redirect.next_request.url
    return value in (target.path, target.params.get(name))


def _kind(address):
    return re.sub(r"^(/console/(?:reports/\w+|(?!reports/)\w+))/.+", r"\1/{name}", address)


def _words(reply):
    return re.sub(r"<[^>]*>", "", reply.text)
