"""Posts to Slack by bot token or webhook. The bot shares the SDK clients and the reading of their errors."""

import http.client
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any
from urllib.error import HTTPError, URLError

import msgspec
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError

from collectors.common.retries import retry_after, with_retries
from reports.delivery import DeliveryError, Payload
from reports.model.report import Report
from reports.render import slack_blocks
from reports.render.charts import Chart
from reports.render.renderer import Renderer

TIMEOUT_SECONDS = 20
# The SDK logs whole envelopes and addresses, and those of a webhook, a socket and a response_url are secrets.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)
NO_ANSWER = (SlackClientError, OSError, http.client.HTTPException, ValueError)
BAD_TOKEN_CODES = ("account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked")
RETRIED = "`serve`, or the next `run`, tries again."
_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's current bot token (xoxb-...)."
_NEW_WEBHOOK = "Create a new webhook and set SLACK_WEBHOOK_URL to it."
_OTHER_CHANNEL = (
    "Ask a Slack admin to let the app post there, or set the job's `channel`, or else `slack.channel`, to another."
)
_FIXES = {
    "not_in_channel": "Invite the bot to the channel with /invite.",
    "channel_not_found": "Check the job's `channel`, or else `slack.channel`, and invite the bot if the channel is private.",
    "is_archived": "Set the job's `channel`, or else `slack.channel`, to a channel that is not archived.",
    **dict.fromkeys(
        ("invalid_blocks", "invalid_blocks_format", "invalid_payload", "no_text"),
        "Check your templates, and the output of `report --format slack`.",
    ),
    **dict.fromkeys(
        ("msg_blocks_too_long", "msg_too_long"),
        "Shorten your Slack templates, and run the job again with --resend.",
    ),
    **dict.fromkeys(
        ("restricted_action", "no_permission", "access_denied", "ekm_access_denied", "team_access_not_granted"),
        _OTHER_CHANNEL,
    ),
    "cannot_reply_to_message": "The thread takes no replies. Run the job again with --resend.",
    "missing_scope": "Give the app the chat:write scope and reinstall it.",
    **dict.fromkeys(BAD_TOKEN_CODES, _NEW_TOKEN),
}
# A webhook has a channel of its own, so a bot's fixes do not apply.
_WEBHOOK_FIXES = _FIXES | dict.fromkeys(
    (
        *("no_service", "no_service_id", "no_team", "team_disabled", "no_active_hooks", "invalid_token"),
        *("channel_not_found", "channel_is_archived", "action_prohibited", "posting_to_general_channel_denied"),
        "restricted_action",
    ),
    _NEW_WEBHOOK,
)


class SlackNotPosted(DeliveryError):
    """Slack could not be reached, or answered 429 or 503. After any other outage, the message may have been posted."""


class SlackRateLimited(SlackNotPosted):
    """Slack answered 429. A scheduled message is retried at once only for this, since the outbox sees to the rest."""


@dataclass(frozen=True)
class Posted:
    """Where a message was posted. A webhook returns neither field, so it cannot start a thread."""

    channel: str | None = None
    ts: str | None = None


class SlackBot:
    can_thread = True

    def __init__(self, token: str, base_url: str) -> None:
        self.client = web_client(token, base_url, TIMEOUT_SECONDS)

    def post(self, message: Mapping[str, Any], channel: str, thread_ts: str | None = None) -> Posted:
        return with_retries(lambda: self.post_once(message, channel, thread_ts), on=SlackRateLimited)

    def post_once(self, message: Mapping[str, Any], channel: str, thread_ts: str | None = None) -> Posted:
        with _as_delivery_error():
            reply = self.client.chat_postMessage(channel=channel, thread_ts=thread_ts, unfurl_links=False, **message)
        return Posted(reply.get("channel"), reply.get("ts"))

    def upload(self, image: bytes, name: str, description: str, channel_id: str, thread_ts: str) -> bool:
        """Upload a picture to a thread, and return whether Slack took it.

        A lasting refusal, as without the files:write scope, is no error: a picture is not worth retrying.
        """
        try:
            with _as_delivery_error():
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
        """Post to the webhook's own channel, whatever `channel` says."""

        def send() -> Posted:
            self.check_address()
            with _as_delivery_error():
                reply = self.client.send(unfurl_links=False, **message)
            if reply.status_code != 200 or reply.body.strip() != "ok":  # the SDK does not raise
                raise _refusal(reply.status_code, error_code(reply.body), reply.headers, _WEBHOOK_FIXES)
            return Posted()

        return with_retries(send, on=SlackRateLimited)

    def check_address(self) -> None:
        if not self.client.url.startswith(("https://", "http://")):
            raise DeliveryError(f"SLACK_WEBHOOK_URL is not a web address. {_NEW_WEBHOOK}")


@dataclass(frozen=True)
class SlackTarget:
    client: SlackBot | SlackWebhook
    channel: str
    renderer: Renderer
    # The console's address, for a link to the full report.
    public_url: str | None
    name: str = "slack"

    def payloads(self, report: Report) -> list[Payload]:
        base = self.public_url
        link = base and f"{base.rstrip('/')}/console/reports/{report.period}/{report.period_key}"
        parts = slack_blocks.messages(report, self.renderer, can_thread=self.client.can_thread, link=link)
        charts = self.renderer.charts(report) if self.client.can_thread else []
        # The field names of `Chart` become stored keys here.
        return (
            [*parts, {"charts": msgspec.to_builtins(charts), "name": f"{report.period_key}.png"}] if charts else parts
        )

    def send(self, payload: Payload, first: Payload) -> Payload:
        if "charts" in payload:
            return {"is_uploaded": self._upload(payload, first)}
        return asdict(self.client.post(payload, first.get("channel") or self.channel, first.get("ts")))

    def describe(self, period: str, period_key: str, first: Payload) -> str:
        return self.channel if self.client.can_thread else "the webhook's channel"

    def _upload(self, payload: Payload, first: Payload) -> bool:
        from reports.render.chart_image import png

        if not isinstance(self.client, SlackBot) or not first.get("ts"):
            return False
        charts = msgspec.convert(payload["charts"], list[Chart])
        description = "; ".join(chart.title for chart in charts)
        return self.client.upload(png(charts), payload["name"], description, first["channel"], first["ts"])


def web_client(token: str, base_url: str, timeout_seconds: int) -> WebClient:
    # The SDK's own retry posts again after a dropped connection, which can repeat a message.
    return WebClient(token, base_url.rstrip("/") + "/", timeout_seconds, retry_handlers=[], logger=SILENT)


def webhook_client(url: str, timeout_seconds: int) -> WebhookClient:
    return WebhookClient(url, timeout_seconds, retry_handlers=[], logger=SILENT)


def refusal_in(error: SlackApiError) -> tuple[int, str, Mapping[str, Any]]:
    """Return the HTTP status, Slack's error code and the headers."""
    reply = error.response
    if isinstance(reply, dict):  # the body was not JSON
        return reply.get("status", 0), "", reply.get("headers", {})
    return reply.status_code, error_code(reply.data.get("error") if isinstance(reply.data, dict) else ""), reply.headers


def error_code(body: object) -> str:
    """Return the body if it is one of Slack's error codes, or "" for anything else, such as a proxy's page."""
    return body if isinstance(body, str) and body.isidentifier() and len(body) < 60 else ""


def no_answer(error: Exception) -> str:
    """Describe a failed connection, without the error's own text, which may hold the address."""
    return f"No answer from Slack ({getattr(error, 'reason', None) or type(error).__name__})."


def was_never_sent(error: Exception) -> bool:
    """Return whether the request did not get out. urllib wraps only the errors of connecting and sending like this."""
    return isinstance(error, URLError) and not isinstance(error, HTTPError)


def _refusal(status: int, code: str, headers: Mapping[str, Any], fixes: Mapping[str, str] = _FIXES) -> DeliveryError:
    """Return the error for an answer in which Slack did not take the message."""
    cause = code if status == 200 else f"HTTP {status} {code}".strip()
    # There is a code for each kind of restriction, such as restricted_action_read_only_channel.
    kind = "restricted_action" if code.startswith("restricted_action") else code
    message = f"Slack refused it ({cause}). {fixes.get(kind, RETRIED)}"
    if not cause:
        message = "The answer was not Slack's. Check the address, and any proxy in between."
    seconds = retry_after(headers)
    if status == 429:
        return SlackRateLimited(message, 1 if seconds is None else seconds, is_outage=True)
    if status == 503:
        return SlackNotPosted(message, seconds, is_outage=True)
    return DeliveryError(message, seconds, is_outage=status >= 500)


@contextmanager
def _as_delivery_error() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _refusal(*refusal_in(error)) from None
    except NO_ANSWER as error:
        failure = SlackNotPosted if was_never_sent(error) else DeliveryError
        raise failure(f"{no_answer(error)} Check the network. {RETRIED}", is_outage=True) from None
