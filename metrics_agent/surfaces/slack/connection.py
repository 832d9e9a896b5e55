"""Keeps one Socket Mode connection open, for as long as the process lives.

The SDK's own reconnection has no backoff, does not cover a failed first attempt, and sleeps through a stop.
So each of its clients serves one connection, and the loop here replaces it.
"""

import json
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from slack_sdk.socket_mode.builtin import SocketModeClient

from metrics_agent.surfaces.slack.api import SlackApi, SlackError
from reports.delivery.slack import SILENT

logger = logging.getLogger(__name__)

Envelope = dict[str, Any]
# Takes an envelope and the function that acknowledges it, with a note for the asker or without.
Receiver = Callable[[Envelope, Callable[[str | None], None]], None]

CHECK_SECONDS = 1.0
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0
# After a connection has lasted this long, a problem that comes back is logged again.
STEADY_SECONDS = 60.0
_LONGEST_RETRY_AFTER_SECONDS = 900
# Slack renews connections every few hours, and keeps the old one for some seconds.
_RENEWALS = ("warning", "refresh_requested")
_ENDINGS = {
    "link_disabled": "Socket Mode is off. Turn it on in the app's settings.",
    "too_many_websockets": "The app has Slack's limit of 10 connections. Stop other programs that use its token.",
}
_LOST = "The connection to Slack was lost. If this lasts, check the network."


class _Socket(SocketModeClient):
    def __init__(self, api: SlackApi, url: str, receive: Receiver) -> None:
        super().__init__(api.app_token, SILENT, api.web, auto_reconnect_enabled=False, concurrency=1)
        self.wss_uri, self.receive = url, receive
        self.ending: str | None = None
        self.on_message_listeners.append(self._note_ending)
        self.message_listeners.append(self._hand_over)

    def connect_to_new_endpoint(self, force: bool = False) -> None:
        """Note that Slack wants a new connection. The SDK calls this on `disconnect`, even with reconnection off."""

    def is_alive(self) -> bool:
        # After a hang-up without a close frame the SDK spins on the dead socket for some 25 s. A write finds out sooner.
        try:
            if self.current_session:
                self.current_session.ping("alive")  # the SDK's reader stalls on an empty pong
        except OSError:
            return False
        return self.is_connected()

    def close(self) -> None:
        # The SDK would wait up to 4 s for its two readers to time out. This wakes them.
        self.closed = True
        self.message_queue.put(None)
        if self.current_session and (open_socket := self.current_session.sock):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
        super().close()

    def _note_ending(self, text: str) -> None:
        if (message := json.loads(text)).get("type") == "disconnect":
            self.ending = str(message.get("reason"))

    def _hand_over(self, _: object, envelope: Envelope, __: str | None) -> None:
        def acknowledge(note: str | None) -> None:
            reply = {"envelope_id": envelope["envelope_id"]} | ({"payload": {"text": note}} if note else {})
            with suppress(Exception):  # the socket has gone: Slack sends the event again, and it is known by then
                self.send_socket_mode_response(reply)

        try:
            if "envelope_id" in envelope:
                self.receive(envelope, acknowledge)
        except Exception:
            logger.exception("slack bot: could not read an event. This is a bug.")


class SocketConnection:
    def __init__(self, api: SlackApi, receive: Receiver) -> None:
        self._api, self._receive = api, receive
        self._socket: _Socket | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="slack-connection", daemon=True)
        self._pause = 0.0
        self._told: set[str] = set()
        self._is_announced = False

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_seconds: float) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout_seconds)

    def _run(self) -> None:
        while not self._stopping.wait(self._pause):
            asked_wait = 0.0
            try:
                self._hold(self._connect())
            except Exception as error:
                self._replace(None)
                if isinstance(error, SlackError):
                    asked_wait = min(error.retry_after_seconds or 0, _LONGEST_RETRY_AFTER_SECONDS)
                # Another error's text may hold the socket's address.
                self._tell(str(error) if isinstance(error, SlackError) else f"Unexpected {type(error).__name__}.")
            self._pause = max(asked_wait, FIRST_PAUSE_SECONDS, min(2 * self._pause, LONGEST_PAUSE_SECONDS))
        self._replace(None)

    def _connect(self) -> str:
        """Connect, and return the bot's name. Its token is tried first: a bot that cannot post would lose requests."""
        name = self._api.identity().name
        opened = _Socket(self._api, self._api.socket_url(), self._receive)
        try:
            opened.connect()
        finally:
            self._replace(opened)
        if not opened.is_connected() and opened.ending is None:
            raise SlackError(
                "Cannot open Slack's WebSocket. Let outgoing wss connections through any firewall or proxy."
            )
        return name

    def _hold(self, name: str) -> None:
        """Wait until the bot is stopped or Slack renews the connection. Raise if it ends in any other way."""
        assert self._socket
        began = time.monotonic()
        while not self._stopping.wait(CHECK_SECONDS):
            is_alive, ending = self._socket.is_alive(), self._socket.ending
            if ending in _RENEWALS:
                return
            if ending or not is_alive:
                raise SlackError(_ENDINGS.get(ending or "", _LOST))
            self._pause = 0
            if not self._is_announced:
                logger.info("slack bot: listening as %s", name)
                self._is_announced = True
            if time.monotonic() - began >= STEADY_SECONDS:
                self._told.clear()

    def _replace(self, opened: _Socket | None) -> None:
        old, self._socket = self._socket, opened
        if old:
            old.close()

    def _tell(self, problem: str) -> None:
        if problem not in self._told:
            logger.warning("slack bot: %s It keeps trying.", problem)
            self._told.add(problem)
            self._is_announced = False
