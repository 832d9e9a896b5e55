"""The base of the loopback servers that stand in for web services, with the faults that any of them can have."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    method: str
    path: str
    headers: object
    body: bytes


class StandIn(ThreadingHTTPServer):
    """A fault is (status, body, headers), or one of:

    "drop" hangs up without an answer, "hang" never answers, and "cut" sends half of the right answer.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        # One for each coming request, where None means to behave. After them, `outage` applies to all.
        self.faults = []
        self.outage = None
        self.closing = threading.Event()

    def answer(self, call):
        """Returns (status, body) or (status, body, headers). A body that is not text or bytes is sent as JSON."""
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        call = Call(self.command, self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        server.calls.append(call)
        fault = server.faults.pop(0) if server.faults else server.outage
        if fault == "hang":
            server.closing.wait(60)
            return
        status, body, *headers = fault if isinstance(fault, tuple) else server.answer(call)
        if fault == "drop":
            return
        payload = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(payload)} | dict(*headers)
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload[: len(payload) // 2] if fault == "cut" else payload)

    do_GET = do_PATCH = do_POST

    def log_message(self, *_):
        pass
