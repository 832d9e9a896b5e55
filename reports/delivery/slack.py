"""Posts one message to Slack, by bot token or by webhook."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from slack_sdk.errors import SlackApiError

from reports.delivery import DeliveryError
from reports.delivery.slack_clients import (
    BAD_TOKEN_CODES,
    NO_ANSWER,
    error_code,
    header,
    no_answer,
    refusal_in,
    web_client,
    webhook_client,
)

TIMEOUT_SECONDS = 20
_RATE_LIMIT_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 30
RETRIED = "`serve`, or the next `run`, tries again."
_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's current bot token (xoxb-...)."
_NEW_WEBHOOK = "Create a new webhook and set SLACK_WEBHOOK_URL to it."
_FIXES = {
    "not_in_channel": "Invite the bot to the channel with /invite.",
    "channel_not_found": "Check the job's `channel`, or else `slack.channel`, and invite the bot if the channel is private.",
    "is_archived": "Set the job's `channel`, or else `slack.channel`, to a channel that is not archived.",
    "invalid_blocks": "Check your templates, and the output of `report --format slack`.",
    "missing_scope": "Give the app the chat:write scope and reinstall it.",
    **dict.fromkeys(BAD_TOKEN_CODES, _NEW_TOKEN),
    **dict.fromkeys(
        ("no_service", "no_team", "invalid_token", "channel_is_archived", "action_prohibited"), _NEW_WEBHOOK
    ),
}


class SlackRefused(DeliveryError):
    """Slack answered, and did not take the message."""

    def __init__(self, status: int, code: str, headers: Mapping[str, Any]) -> None:
        cause = code if status == 200 else f"HTTP {status} {code}".strip()
        message = f"Slack refused it ({cause}). {_FIXES.get(code, RETRIED)}"
        if not cause:
            message = "The answer was not Slack's. Check the address, and any proxy in between."
        wait = header(headers, "retry-after")
        asked = int(wait) if wait.isdecimal() else 1 if status == 429 else None
        super().__init__(message, asked, is_outage=status == 429 or status >= 500)
        self.status = status


@dataclass(frozen=True)
class Posted:
    """A webhook tells neither, and so cannot start a thread."""

    channel: str | None = None
    ts: str | None = None


class SlackBot:
    can_thread = True

    def __init__(self, token: str, base_url: str) -> None:
        self.client = web_client(token, base_url, TIMEOUT_SECONDS)

    def post(self, message: Mapping[str, Any], channel: str, thread_ts: str | None = None) -> Posted:
        def send() -> Posted:
            with _explained():
                reply = self.client.chat_postMessage(
                    channel=channel, thread_ts=thread_ts, unfurl_links=False, **message
                )
            return Posted(reply.get("channel"), reply.get("ts"))

        return _waiting_out_rate_limits(send)

    def upload(self, image: bytes, name: str, description: str, channel_id: str, thread_ts: str) -> bool:
        """False where Slack refuses it for good, as without the files:write scope. A picture is not worth a debt."""
        try:
            with _explained():
                self.client.files_upload_v2(
                    file=image,
                    filename=name,
                    title=description,
                    alt_txt=description,
                    channel=channel_id,
                    thread_ts=thread_ts,
                )
        except DeliveryError as error:
            if error.is_outage:
                raise
            return False
        return True


class SlackWebhook:
    can_thread = False

    def __init__(self, url: str) -> None:
        self.client = webhook_client(url, TIMEOUT_SECONDS)

    def post(self, message: Mapping[str, Any], channel: str, thread_ts: str | None = None) -> Posted:
        """A webhook is tied to its own channel."""

        def send() -> Posted:
            self.check_address()
            with _explained():
                reply = self.client.send(unfurl_links=False, **message)
            if reply.status_code != 200 or reply.body.strip() != "ok":  # the SDK does not raise
                raise SlackRefused(reply.status_code, error_code(reply.body), reply.headers)
            return Posted()

        return _waiting_out_rate_limits(send)

    def check_address(self) -> None:
        if not self.client.url.startswith(("https://", "http://")):
            raise DeliveryError(f"SLACK_WEBHOOK_URL is not a web address. {_NEW_WEBHOOK}")


def _waiting_out_rate_limits(send: Callable[[], Posted]) -> Posted:
    """Only a 429 is retried on the spot: it is the one failure after which the message surely was not posted."""
    for _ in range(_RATE_LIMIT_ATTEMPTS - 1):
        try:
            return send()
        except SlackRefused as refusal:
            pause = refusal.retry_after_seconds or 0
            if refusal.status != 429 or pause > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(pause)
    return send()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise SlackRefused(*refusal_in(error)) from None
    except NO_ANSWER as error:
        raise DeliveryError(f"{no_answer(error)} Check the network. {RETRIED}", is_outage=True) from None
