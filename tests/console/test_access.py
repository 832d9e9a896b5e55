"""Who may read and who may write."""

import os
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient

from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.tries import TooManyTriesError, Tries
from tests.console.conftest import BEARER, TOKEN

SETTINGS, OFF = "/agents/writer/settings", {"alerts": False}


def test_another_address_needs_a_token_to_start(project):
    reply = project.cli("serve", "--host", "metrics.example")
    assert (reply.code, "METRICS_AGENT_TOKEN" in reply.err) == (2, True)


def test_loopback_reads_are_open_to_its_own_names_only(swarm, serve):
    client = serve(public_url="https://metrics.example")
    names = ("localhost:1", "[::1]:1", "other.example", "127.0.0.1.other.example", "[", "metrics.example")
    assert [client.get("/agents", headers={"Host": name}).status_code for name in names] == [
        200,
        200,
        400,
        400,
        400,
        401,
    ]
    assert client.get("/agents", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401
    assert client.get("/agents", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_beyond_loopback_all_but_healthz_needs_it(project, swarm, serve):
    client = serve(is_loopback=False)
    for path in ("/", "/agents", "/metrics", "/openapi.json", "/console/ledger", "/api/profiles"):
        refused = client.get(path, headers={"Authorization": "Bearer wrong"})
        assert (refused.status_code, "shop" in refused.text, client.get(path, headers=BEARER).status_code) == (
            401,
            False,
            200,
        )
    assert client.get("/healthz").status_code == 200
    assert "shop" not in client.get("/console/sign-in").text


def test_a_write_needs_the_token_and_our_own_page(project, swarm, serve):
    assert serve(None).patch(SETTINGS, json=OFF, headers={"Authorization": "Bearer"}).status_code == 403
    client = serve()
    assert client.patch(SETTINGS, json=OFF).status_code == 401
    assert client.post("/console/sign-in", data={"token": "wrong"}).status_code == 401
    signed = client.post("/console/sign-in?next=//other.example", data={"token": TOKEN})
    assert (signed.headers["Location"], TOKEN in signed.headers["Set-Cookie"]) == ("/", False)
    for foreign in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("/console/agents/writer", data={"alerts": "off"}, headers=foreign).status_code == 403
    assert project.rows("FROM agent_toggles") == []
    reply = client.patch(SETTINGS, json=OFF).json()
    assert (reply["toggles"][0]["value"], reply["restart_required"]) == (False, False)


def remote_app(project, token=TOKEN):
    return create_app(project.agent(), Access("0.0.0.0", False, token, None))


def visitor(app, address="192.0.2.1", port=8765, **options):
    return TestClient(app, f"http://metrics.example:{port}", client=(address, 1), follow_redirects=False, **options)


def signed_in(app, **options):
    client = visitor(app, **options)
    assert client.post("/console/sign-in", data={"token": TOKEN}).status_code == 303
    return client


def is_let_in(app, cookies, **options):
    return visitor(app, cookies=dict(cookies), **options).get("/console/").status_code == 307


def test_a_cookie_ends_with_its_sign_out_its_token_or_its_time(project):
    app = remote_app(project)
    leaving, staying = signed_in(app), signed_in(app)
    copy = dict(leaving.cookies)
    assert is_let_in(app, copy)
    assert [leaving.post("/console/sign-out").status_code for _ in range(2)] == [303, 303]
    for started in (app, remote_app(project)):
        assert [is_let_in(started, each) for each in (copy, staying.cookies)] == [False, True]
    assert not is_let_in(remote_app(project, "another"), staying.cookies)

    (file,) = (project.agent().config.state_dir / "sign-ins").iterdir()
    os.utime(file, (0, time.time() - 30 * 24 * 3600))
    assert not is_let_in(app, staying.cookies)
    signed_in(app)
    assert not file.exists()


def test_two_consoles_on_one_host_keep_their_own_cookies(project):
    app = remote_app(project)
    first, second = signed_in(app), signed_in(app, port=9000)
    project.configure(state_dir="other")
    behind_one_proxy = signed_in(remote_app(project))
    assert len({*first.cookies, *second.cookies, *behind_one_proxy.cookies}) == 3
    assert not is_let_in(app, first.cookies, port=9000)


def test_guessing_is_slowed_and_locks_out_nobody_who_is_signed_in(project):
    app = remote_app(project)
    neighbour, guesser = signed_in(app), visitor(app)
    wrong = [guesser.post("/console/sign-in", data={"token": "wrong"}) for _ in range(5)]
    wrong += [guesser.get("/agents", headers={"Authorization": "Bearer wrong"}) for _ in range(6)]
    assert [reply.status_code for reply in wrong] == [401] * 10 + [429]
    for right in (guesser.post("/console/sign-in", data={"token": TOKEN}), guesser.get("/agents", headers=BEARER)):
        assert (right.status_code, 0 < int(right.headers["Retry-After"]) <= 60) == (429, True)
        assert ("Try again in" in right.text, "shop" in right.text) == (True, False)
    assert (is_let_in(app, neighbour.cookies), guesser.get("/healthz").status_code) == (True, 200)
    assert visitor(app, "192.0.2.2").get("/console/", headers=BEARER).status_code == 307


def test_a_page_that_needs_no_token_does_not_confirm_a_guess(project):
    client = TestClient(create_app(project.agent(), Access("127.0.0.1", True, TOKEN, None)), "http://127.0.0.1")
    assert "Sign out" in client.get("/console/nothing", headers=BEARER).text
    for _ in range(10):
        client.get("/healthz", headers={"Authorization": "Bearer wrong"})
    reply = client.get("/console/nothing", headers=BEARER)
    assert (reply.status_code, "Sign out" in reply.text) == (404, False)


def test_many_addresses_share_a_limit_that_passes_and_spares_known_ones():
    now = 0
    tries, refused = Tries(lambda: now), 0
    tries.count("scraper", is_right=True)
    for number in range(1000):
        try:
            tries.count(f"guesser {number}", is_right=False)
        except TooManyTriesError:
            refused += 1
    assert refused == 900
    tries.count("scraper", is_right=True)
    now = 59
    with pytest.raises(TooManyTriesError, match="in 1 s"):
        tries.count("newcomer", is_right=True)
    now = 60
    tries.count("newcomer", is_right=True)


@pytest.mark.parametrize(
    ("form", "page"),
    [
        ("/console/agents/a%20b?days=30", "/console/agents/a%20b?days=30"),
        ("/console/silence?back=/console/alerts%3Fdays%3D2", "/console/alerts?days=2"),
        ("/console/lift?back=//other.example", "/"),
    ],
)
def test_a_form_sent_after_the_sign_in_has_ended_leads_there_and_back(project, form, page):
    client = visitor(remote_app(project))
    assert client.post(form).status_code == 401
    sign_in = client.post(form, headers={"Accept": "text/html"}).headers["Location"]
    assert (urlsplit(sign_in).path, "unsaved" in parse_qs(urlsplit(sign_in).query)) == ("/console/sign-in", True)
    assert client.post(sign_in, data={"token": TOKEN}).headers["Location"] == page
