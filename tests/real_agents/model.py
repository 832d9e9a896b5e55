"""A scripted model, with a log of what a provider would bill, and a sink for OpenTelemetry (OTLP over HTTP, as JSON).

A script maps marker words to lists of steps. The last marker in the user's messages picks the list, and each request
takes its next step. Past the end, or without a marker, the model says "done".

A step is a dict, or a function from the `Request` to one. `say`, `tool`, `custom_tool` and `fail` build the usual
ones, and take these options:

    usage     fields that replace those of the protocol's usage
    output    the protocol's own content blocks, items or parts, in place of the step's text or tool
    response  fields that replace those of the protocol's message or response
    rewrite   a function from the list of streamed events to the list that is sent
    headers   more headers for a streamed answer
    wait      seconds before the answer
    hang      the number of events after which the stream stalls, for tests that interrupt the agent
"""

import gzip
import json
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.real_agents import protocols

PORT = 8851
URL = f"http://127.0.0.1:{PORT}"
# Agents record times in milliseconds, and the ledger needs a call and its command to differ in them.
PAUSE_SECONDS = 0.02


def say(text, **options):
    return {"text": text, **options}


def tool(name, arguments, **options):
    return {"tool": name, "input": arguments, **options}


def custom_tool(name, text, **options):
    """Calls a tool of the Responses API that takes free text, such as Codex's `exec`."""
    return {"custom": name, "input": text, **options}


def fail(status=400):
    return {"status": status}


@dataclass
class Request:
    path: str
    body: dict
    # Counts from 1. The default usage includes it, so that no two calls are alike.
    number: int
    marker: str | None


class ScriptedModel:
    def __init__(self):
        self.script = {}
        self.requests = []
        self.billed = []
        # The bodies that were exported, under "traces", "logs" and "metrics".
        self.otlp = defaultdict(list)
        # By the end of the path. A protocol is a function from a request and a step to an `Answer`.
        self.protocols = dict(protocols.BY_PATH)
        # By the end of the path: JSON replies that take no step and cost nothing.
        self.fixed_replies = {"/count_tokens": {"input_tokens": 100}, ":countTokens": {"totalTokens": 100}}
        self.is_hanging = threading.Event()
        self._taken = Counter()
        self._lock = threading.Lock()

    def tokens(self):
        """Returns the billed input, output, cache read and cache write tokens, which are disjoint."""
        return tuple(sum(bill.tokens[kind] for bill in self.billed) for kind in range(4))

    def take_step(self, path, body):
        said = "\n".join(protocols.user_texts(body))
        marker = max((marker for marker in self.script if marker in said), key=said.rfind, default=None)
        with self._lock:
            request = Request(path, body, len(self.requests) + 1, marker)
            self.requests.append(request)
            steps = self.script.get(marker, [])[self._taken[marker] :]
            self._taken[marker] += 1
        step = steps[0] if steps else say("done")
        return request, step(request) if callable(step) else step

    @contextmanager
    def serving(self, listener):
        """Answers on a socket that is already listening, in whichever network namespace."""
        server = ThreadingHTTPServer(("127.0.0.1", PORT), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.model, server.closing = listener, self, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            server.closing.set()
            server.shutdown()
            server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # an interrupted agent hangs up
            super().handle()

    def do_HEAD(self):
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        reply = self._for_path(self.server.model.fixed_replies)
        self._send_json(404 if reply is None else 200, reply or {})

    def do_POST(self):
        model, path, content = self.server.model, self.path.partition("?")[0], self._read_body()
        if path.endswith(("/traces", "/logs", "/metrics")):
            model.otlp[path.rpartition("/")[2]].append(json.loads(content))
            self._send_json(200, {})
        elif protocol := self._for_path(model.protocols):
            self._answer(protocol, *model.take_step(path, json.loads(content)))
        else:
            self.do_GET()

    def _answer(self, protocol, request, step):
        time.sleep(step.get("wait", PAUSE_SECONDS))
        if "status" in step:
            error = {"type": "invalid_request_error", "code": step["status"], "message": "scripted failure"}
            self._send_json(step["status"], {"type": "error", "error": error})
            return
        answer = protocol(request, step)
        self.server.model.billed.append(answer.bill)
        if answer.events is None:
            self._send_json(200, answer.whole)
            return
        self._start(200, "text/event-stream", step.get("headers"))
        for event in step.get("rewrite", list)(answer.events)[: step.get("hang")]:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
            time.sleep(PAUSE_SECONDS / 4)
        if "hang" in step:
            self.server.model.is_hanging.set()
            self.server.closing.wait()

    def _for_path(self, table):
        return next((value for end, value in table.items() if self.path.partition("?")[0].endswith(end)), None)

    def _read_body(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                content += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
        return gzip.decompress(content) if self.headers.get("Content-Encoding") == "gzip" else content

    def _start(self, status, content_type, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("Content-Type", content_type)
        self.send_header("Request-Id", protocols.new_id("req"))
        self.end_headers()

    def _send_json(self, status, value):
        self._start(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
