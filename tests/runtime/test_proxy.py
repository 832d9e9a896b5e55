"""The loopback proxy, between Anthropic's SDK or a plain HTTP client and a scripted provider."""

import json
import logging
import os
import socket
import sqlite3
import subprocess
import sys
import threading
import tomllib
from contextlib import ExitStack, closing, contextmanager
from email.message import Message
from http.client import HTTPConnection, IncompleteRead
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import anthropic
import pytest
from metrics_agent_runtime.proxy.__main__ import main
from metrics_agent_runtime.proxy.conversations import conversation_id
from metrics_agent_runtime.proxy.server import ProxyServer
from metrics_agent_runtime.proxy.upstream import Upstream

from tests.real_agents.protocols import anthropic_messages
from tests.runtime.conftest import ANTHROPIC_TOOLS, said, user

RUNTIME = Path(__file__).parents[2] / "runtime"
KEY, SESSION = "dummy-key-4711", "11111111-1111-4111-8111-111111111111"
WORDS = "Fix the failing test in zanzibar.py"
REQUEST = {
    "model": "claude-sonnet-4-5",
    "max_tokens": 100,
    "system": "Be brief.",
    "messages": [user(WORDS)],
    "tools": ANTHROPIC_TOOLS,
    "metadata": {"user_id": json.dumps({"account_uuid": "account-0815", "session_id": SESSION})},
}
# Spaced as no serialiser of ours would, so that only the very same bytes are equal to it.
ORIGINAL = json.dumps(REQUEST, indent=3).encode()
STREAMED = json.dumps(REQUEST | {"stream": True}).encode()
WAIT_SECONDS = 10


class Provider(BaseHTTPRequestHandler):
    """Answers each request with the next function of `server.script`, and past its end with a message."""

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=self.body))
        (self.server.script.pop(0) if self.server.script else Provider.answer)(self)

    do_GET = do_HEAD = do_DELETE = do_POST

    def message(self):
        return anthropic_messages(SimpleNamespace(body=json.loads(self.body), number=1, marker=None), {"text": "Né"})

    def events(self):
        return [f"event: {each['type']}\r\ndata: {json.dumps(each)}\r\n\r\n".encode() for each in self.message().events]

    def answer(self):
        if self.message().events:
            self.reply(200, b"".join(self.events()), "text/event-stream")
        else:
            self.reply(200, json.dumps(self.message().whole).encode())

    def reply(self, status, content, kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Retry-After": "7", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def error(status):
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"Bad: {WORDS}"}}
    return lambda provider: provider.reply(status, json.dumps(body).encode())


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def provider():
    with running(ThreadingHTTPServer(("127.0.0.1", 0), Provider)) as server:
        server.script, server.seen, server.url = [], [], f"http://127.0.0.1:{server.server_port}/gateway/"
        yield server


@pytest.fixture
def serve(provider, start, caplog):
    caplog.set_level(logging.INFO, "metrics_agent_runtime")
    with ExitStack() as stack:

        def serve(**options):
            server = ProxyServer(socket.create_server(("127.0.0.1", 0)), Upstream(provider.url), start(**options))
            server.daemon_threads = False  # so that closing waits for each request
            return stack.enter_context(running(server))

        yield serve


@contextmanager
def opened(proxy, body, headers=None, method="POST", path="/v1/messages?beta=true"):
    with closing(HTTPConnection(proxy.url.removeprefix("http://"), timeout=WAIT_SECONDS)) as connection:
        connection.request(method, path, body, {"x-api-key": KEY} | (headers or {}))
        yield connection


def send(*arguments, **options):
    with opened(*arguments, **options) as connection, connection.getresponse() as response:
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def rows(proxy, columns):
    """Stops the proxy, and returns its record."""
    proxy.shutdown()
    proxy.server_close()
    proxy.runtime.close()
    with closing(sqlite3.connect(Path.home().parent / "runtime.db")) as store:
        return store.execute(f"SELECT {columns} FROM requests ORDER BY rowid").fetchall()


def test_the_sdk_gets_its_answers_and_only_counts_are_kept(serve, provider, caplog, tmp_path):
    proxy, headers = serve(), {"anthropic-beta": "one,two"}
    with anthropic.Anthropic(base_url=proxy.url, api_key=KEY, default_headers=headers, max_retries=0) as client:
        assert client.messages.create(**REQUEST).content[0].text == "Né"
        with client.messages.stream(**REQUEST) as stream:
            assert stream.get_final_text() == "Né"
    sent = client.auth_headers | headers
    assert KEY in str(sent)
    for seen in provider.seen:
        assert (seen.path, seen.headers["Host"]) == ("/gateway/v1/messages", f"127.0.0.1:{provider.server_port}")
        assert {name: seen.headers[name] for name in sent} == sent
        assert seen.headers.get_all("Accept-Encoding") == ["identity"]
        assert "find_tools" in [tool["name"] for tool in json.loads(seen.body)["tools"]]
    assert rows(proxy, "cache_read_tokens, output_tokens, failure") == [(20000, 500, None)] * 2
    kept = caplog.text + "".join(path.read_text("latin-1") for path in tmp_path.glob("runtime.db*"))
    assert [word for word in (SESSION, KEY, "zanzibar", "account-0815") if word in kept] == [SESSION]


def test_each_piece_is_passed_on_before_the_next_is_written(serve, provider):
    has_arrived, pieces = threading.Semaphore(0), []

    def in_step(provider):
        whole = b"".join(provider.events())
        pieces.extend(whole[start : start + 97] for start in range(0, len(whole), 97))
        provider.reply(200, b"", "text/event-stream; charset=utf-8")
        for piece in pieces:
            provider.wfile.write(piece)
            has_arrived.acquire(timeout=WAIT_SECONDS)

    proxy, provider.script, received = serve(), [in_step], []
    with opened(proxy, STREAMED) as connection, connection.getresponse() as response:
        while piece := response.read1():
            received.append(piece)
            has_arrived.release()
    assert received == pieces
    assert rows(proxy, "cache_read_tokens, output_tokens") == [(20000, 500)]


@pytest.mark.parametrize("has_started", [False, True])
def test_a_client_that_leaves_ends_the_call(serve, provider, has_started):
    is_waiting, has_ended = threading.Event(), threading.Event()

    def silent(provider):
        if has_started:
            provider.reply(200, provider.events()[0], "text/event-stream")
        is_waiting.set()
        if provider.rfile.read(1) == b"":
            has_ended.set()

    proxy, provider.script = serve(), [silent]
    with opened(proxy, STREAMED) as connection:
        assert is_waiting.wait(WAIT_SECONDS)
        if has_started:
            with connection.getresponse() as response:
                assert b"message_start" in response.read1()
    assert has_ended.wait(WAIT_SECONDS)
    assert rows(proxy, "cache_read_tokens") == [(20000 if has_started else None,)]


@pytest.mark.parametrize("framing", [{"Content-Length": "9999"}, {"Transfer-Encoding": "chunked"}])
def test_a_response_that_breaks_off_does_not_look_complete(serve, provider, framing):
    provider.script = [lambda provider: provider.reply(200, b"1\r\n{\r\n", **framing)]
    with pytest.raises(IncompleteRead):
        send(serve(), ORIGINAL)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_after_a_refusal_that_conversation_alone_goes_out_untouched(serve, provider, caplog, status):
    proxy, provider.script = serve(), [error(status)]
    subagent = {"X-Claude-Code-Agent-Id": "a1"}
    assert [send(proxy, ORIGINAL, headers).status for headers in ({}, {}, subagent)] == [200] * 3
    assert [seen.body == ORIGINAL for seen in provider.seen] == [False, True, True, False]
    reason = f"the provider refused a changed request (HTTP {status})"
    found = rows(proxy, "failure, coalesce(usd_after < usd_before, 0), output_tokens")
    assert [*found[:2], found[2][0]] == [(reason, 0, 500), (reason, 0, 500), None]
    assert "zanzibar" not in caplog.text


def test_a_refusal_within_a_stream_leaves_the_retry_untouched(serve, provider):
    event = b'event: error\ndata: {"type": "error", "error": {"type": "invalid_request_error"}}\n\n'
    proxy, provider.script = serve(), [lambda provider: provider.reply(200, event, "text/event-stream")]
    assert [send(proxy, STREAMED).body == event for _ in range(2)] == [True, False]
    assert [seen.body == STREAMED for seen in provider.seen] == [False, True]


@pytest.mark.parametrize("statuses", [[401], [429], [500], [529], [400, 400]])
def test_an_error_that_the_change_did_not_cause_is_passed_on_and_saves_nothing(serve, provider, statuses):
    proxy, provider.script = serve(), list(map(error, statuses))
    failed = send(proxy, ORIGINAL)
    assert (failed.status, failed.headers["Retry-After"], WORDS.encode() in failed.body) == (statuses[0], "7", True)
    assert (send(proxy, ORIGINAL).status, len(provider.seen)) == (200, len(statuses) + 1)
    assert provider.seen[-1].body == provider.seen[0].body != ORIGINAL
    assert rows(proxy, "usd_before IS NULL, output_tokens") == [(1, None), (0, 500)]


def test_retries_earn_no_savings_from_which_to_pay_for_a_cut(start):
    runtime = start()
    turn = runtime.before_request(REQUEST, "s")
    ledger = runtime._trimmer._conversations.get("s").ledger
    assert ledger.saved_usd > 0
    runtime.after_error(turn)
    assert ledger.saved_usd == 0


def test_shadow_mode_records_a_cut_and_sends_the_same_bytes(serve, provider):
    proxy = serve(shadow=True)
    send(proxy, ORIGINAL)
    assert [seen.body for seen in provider.seen] == [ORIGINAL]
    assert rows(proxy, "is_shadow, tokens_after < tokens_before, output_tokens") == [(1, 1, 500)]


def test_what_the_runtime_cannot_handle_goes_out_untouched(serve, provider, monkeypatch, caplog):
    proxy = serve()
    bodies = [b"", b"\x1f\x8b\xff", b"[]", b"{}", b'{"messages": 3}', b'{"messages": [3], "tools": 3}', b"[" * 100_000]
    provider.script = [error(400)] * len(bodies)
    assert {send(proxy, body).status for body in bodies} == {400}
    monkeypatch.setattr(proxy.runtime._trimmer, "trim", lambda *_, **__: {}[WORDS])
    assert send(proxy, ORIGINAL).status == 200
    assert [seen.body for seen in provider.seen] == [*bodies, ORIGINAL]
    assert ("KeyError" in caplog.text, "zanzibar" in caplog.text) == (True, False)


def test_a_chunked_body_keeps_its_text_even_with_half_an_emoji(serve, provider):
    body = json.dumps(REQUEST | {"system": "é 猫 \ud83d"}).encode()
    assert send(serve(), iter([body[:50], body[50:]])).status == 200
    assert provider.seen[0].body != body
    assert json.loads(provider.seen[0].body.decode())["system"] == "é 猫 \ud83d"


def test_other_paths_pass_through_unrecorded(serve, provider):
    proxy, passed_on = serve(), {"Accept-Encoding": "gzip", "Authorization": f"Bearer {KEY}", "x-api-key": KEY}
    calls = [
        ("POST", "/v1/messages/count_tokens?beta=true", ORIGINAL, 200, b"\x1f\x8b"),
        ("POST", "/v1/messages/batches", ORIGINAL, 400, b"{}"),
        ("GET", "/v1/models?after=a%20b", b"", 307, b"moved"),
        ("HEAD", "/", b"", 404, b""),
        ("DELETE", "/v1/files/1", b"", 204, b""),
    ]
    for method, path, body, status, content in calls:
        provider.script = [lambda provider, reply=(status, content): provider.reply(*reply, Location="/elsewhere")]
        answer = send(proxy, body, passed_on | {"Connection": "x-hop", "X-Hop": "1"}, method, path)
        assert (answer.status, answer.body, answer.headers["Location"]) == (status, content, "/elsewhere")
        seen = provider.seen.pop()
        assert (seen.path, seen.body) == (f"/gateway{path}", body)
        assert [seen.headers[name] for name in (*passed_on, "X-Hop")] == [*passed_on.values(), None]
    assert proxy.runtime.health()["requests"] == 0


def test_what_the_proxy_refuses_never_reaches_the_provider(serve, provider, monkeypatch):
    monkeypatch.setattr("metrics_agent_runtime.proxy.incoming.MAX_BODY_MB", 1)
    proxy = serve()
    for options, status, advice in [
        ({"headers": {"Host": "shop.example"}}, 403, "Use 127.0.0.1"),
        ({"headers": {"Host": "127.0.0.1.shop.example:80"}}, 403, "Use 127.0.0.1"),
        ({"headers": {"Origin": "null"}}, 403, "web pages"),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "web pages"),
        ({"path": f"{provider.url}v1/messages"}, 400, "not HTTP_PROXY"),
        ({"headers": {"Content-Length": "-1"}}, 400, "Content-Length"),
        ({"headers": {"Content-Length": "many"}}, 400, "Content-Length"),
        ({"body": b" " * 2**23}, 413, "limit of 1 MB"),
        ({"body": iter([b" " * 2**19] * 3)}, 413, "limit of 1 MB"),
    ]:
        answer = send(proxy, **{"body": ORIGINAL} | options)
        assert (answer.status, advice in json.loads(answer.body)["error"]["message"]) == (status, True), advice
    assert provider.seen == []
    assert send(proxy, ORIGINAL, {"Host": "LOCALHOST:1"}).status == 200


def test_a_provider_that_does_not_answer_is_named(serve, provider):
    provider.script = [lambda provider: None]
    answer = send(serve(), ORIGINAL)
    assert (answer.status, provider.url in json.loads(answer.body)["error"]["message"]) == (502, True)


def test_conversations_are_told_apart():
    def named(headers=None, **changes):
        message = Message()
        for name, value in (headers or {}).items():
            message[name] = value
        return conversation_id(REQUEST | changes, message)

    marked = user([{"type": "text", "text": WORDS, "cache_control": {"type": "ephemeral"}}])
    same = [
        named(),
        named(messages=[marked]),
        named(messages=[user(WORDS), said(), user("Go on")], system="Another first line", model="claude-opus-4-5"),
        named(metadata={"user_id": f"user_ab_account__session_{SESSION}"}),
        named({"X-Claude-Code-Session-Id": SESSION}, metadata=None),
    ]
    others = [
        named({"X-Claude-Code-Agent-Id": "a1"}),
        named({"X-Claude-Code-Agent-Id": "a2"}),
        named(tools=[]),
        named(messages=[user("A summary of the work so far")]),
        named(metadata={"user_id": json.dumps({"session_id": SESSION.replace("1", "2")})}),
        named(metadata={"user_id": "ann@example.com"}),
        named(metadata=None),
        named(metadata=None, system="Be long."),
    ]
    assert [name.partition("/")[0] for name in set(same)] == [SESSION]
    assert len({*same, *others}) == 1 + len(others)
    assert "ann" not in "".join(others)


def test_the_networks_own_proxy_is_used_for_the_provider_only(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:secret@127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "inside.example")
    monkeypatch.setattr("ssl.SSLContext.load_default_certs", lambda *_: None)  # slow, and nothing connects
    urls = ("https://outside.example", "https://inside.example", "https://localhost:8443")
    assert [Upstream(url).connection().port for url in urls] == [3128, 443, 8443]


def test_bad_options_name_their_fix(provider, capsys):
    for arguments, advice in [
        (["--upstream", "127.0.0.1:1"], "must look like"),
        (["--upstream", "http://me:secret@127.0.0.1:1"], "no password"),
        (["--upstream", "http://localhost:8377"], "the proxy itself"),
        (["--upstream", "http://127.0.0.1:1", "--port", str(provider.server_port)], "Choose another with --port"),
    ]:
        with pytest.raises(SystemExit):
            main([*arguments, "--embeddings="])
        assert advice in capsys.readouterr().err
    with pytest.raises(ValueError, match="unencrypted"):
        Upstream("http://gateway.example")


def test_the_command_needs_only_python_and_init_finds_its_store(provider, project):
    scripts = tomllib.loads((RUNTIME / "pyproject.toml").read_text())["project"]["scripts"]
    assert resolve_name(scripts["metrics-agent-proxy"]) is main
    command = [sys.executable, "-S", "-m", "metrics_agent_runtime.proxy", "--port=0", "--embeddings="]
    options = {"env": os.environ | {"PYTHONPATH": str(RUNTIME)}, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--upstream", provider.url], **options) as process:
        try:
            url = next(line for line in process.stderr if "ANTHROPIC_BASE_URL=" in line).partition("=")[2].strip()
            assert url.startswith("http://127.0.0.1:")
            assert send(SimpleNamespace(url=url), ORIGINAL).status == 200
        finally:
            process.terminate()
        assert (" 200, sent " in process.stderr.read(), process.wait()) == (True, 0)
    project.cli("init")
    assert project.stats("runtime", now=None)["requests"] == 1
