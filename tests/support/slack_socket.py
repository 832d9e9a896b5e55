"""The Socket Mode side of the loopback Slack: a real WebSocket server that sends envelopes and records their acks."""

import itertools
import json
import logging
import socket
import threading
import time
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

BOT = "<@UBEADS>"
TICKET = "dummy-socket-ticket"


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


class SlackSocket:
    def __init__(self, slack):
        self.slack = slack
        # Every connection there has been, oldest first.
        self.connections = []
        self.acks = {}
        self.greeting = {"type": "hello"}
        self._numbers = itertools.count(1)
        self._server = serve(self._serve, "127.0.0.1", 0, logger=logging.Logger("quiet", 99), close_timeout=0.2)
        slack.socket_url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link/?ticket={TICKET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def mention(self, text, channel="C001", **fields):
        """An envelope, not yet sent."""
        number = next(self._numbers)
        event = {"type": "app_mention", "user": "U1", "text": text, "channel": channel, "ts": f"1767700000.{number:06}"}
        event |= fields
        self.slack.said.add((channel, event.get("thread_ts", event["ts"])))
        payload = {"event_id": f"Ev{number}", "event": event, "authorizations": [{"user_id": "UBEADS", "is_bot": True}]}
        return {"type": "events_api", "payload": payload, "retry_attempt": 0}

    def command(self, text, channel="C001", name="dev-agents"):
        payload = {"command": "/beads", "text": text, "channel_id": channel, "channel_name": name, "user_id": "U1"}
        payload |= {"trigger_id": f"t{next(self._numbers)}", "response_url": self.slack.url + self.slack.response_path}
        return {"type": "slash_commands", "payload": payload, "accepts_response_payload": True}

    def send(self, envelope, to=-1, *, wait=True):
        """Each delivery has an envelope id of its own, which is returned."""
        wait_for(lambda: self.connections)
        key = f"envelope-{next(self._numbers)}"
        self.connections[to].send(json.dumps(envelope | {"envelope_id": key}))
        if wait:
            wait_for(lambda: key in self.acks, seconds=3)  # Slack's limit
        return key

    def end(self, how):
        """Ends the newest connection: "close", "drop" without a close frame, or the reason of a `disconnect`."""
        connection = self.connections[-1]
        if how == "close":
            connection.close()
        elif how == "drop":
            connection.socket.shutdown(socket.SHUT_RDWR)
        else:
            connection.send(json.dumps({"type": "disconnect", "reason": how}))

    def _serve(self, connection):
        with suppress(ConnectionClosed):
            connection.send(json.dumps(self.greeting))
            self.connections.append(connection)
            for text in connection:
                ack = json.loads(text)
                self.acks[ack["envelope_id"]] = ack.get("payload")
