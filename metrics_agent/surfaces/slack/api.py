"""The bot's calls to Slack other than posting in a channel. No error from here holds a token or an address."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from slack_sdk.errors import SlackApiError

from collectors.common.retries import header, retry_after, with_retries
from metrics_agent.errors import MetricsError
from metrics_agent.periods import DAY
from metrics_agent.surfaces.slack.events import teams_in
from reports.delivery.slack import (
    BAD_TOKEN_CODES,
    NO_ANSWER,
    SlackNotPosted,
    no_answer,
    refusal_in,
    was_never_sent,
    web_client,
    webhook_client,
)
from reports.render.slack_blocks import Message

_TIMEOUT_SECONDS = 10
_TOKEN_CODES = (*BAD_TOKEN_CODES, "missing_scope", "not_allowed_token_type")
_NOT_TAKEN = (429, 503)


class SlackError(MetricsError):
    def __init__(self, message: str, code: str = "", retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.code, self.retry_after_seconds = code, retry_after_seconds


class SlackOutage(SlackError):
    """A 429, a 5xx or a broken connection. It is safe to repeat a call that only reads."""


class SlackUnavailable(SlackOutage, SlackNotPosted):
    """An outage in which Slack certainly did nothing. It is safe to repeat a message too."""


@dataclass(frozen=True)
class BotIdentity:
    name: str
    # None where the answer does not list them, as behind some proxies.
    scopes: frozenset[str] | None
    # The ids of its workspace and, in Enterprise Grid, its organisation.
    teams: frozenset[str]


@dataclass(frozen=True)
class ChannelInfo:
    name: str
    # With another company, now or once an invitation is accepted.
    is_shared: bool
    # The company's own workspaces that it is in.
    internal_teams: frozenset[str]


class SlackApi:
    def __init__(self, app_token: str, bot_token: str, base_url: str) -> None:
        self.app_token = app_token
        self.web = web_client(bot_token, base_url, _TIMEOUT_SECONDS)

    def identity(self) -> BotIdentity:
        with _as_slack_error("SLACK_BOT_TOKEN", "Set it to the app's current bot token (xoxb-...)."):
            reply = self.web.auth_test()
        scopes = header(reply.headers, "x-oauth-scopes").replace(",", " ").split()
        teams = teams_in(reply.data if isinstance(reply.data, dict) else {})
        return BotIdentity(f"@{reply.get('user')} in {reply.get('team')}", frozenset(scopes) or None, teams)

    def socket_url(self) -> str:
        fix = "Set it to an app-level token (xapp-...) with the scope connections:write."
        with _as_slack_error("SLACK_APP_TOKEN", fix):
            return str(self.web.apps_connections_open(app_token=self.app_token)["url"])

    def channel(self, channel: str) -> ChannelInfo:
        fix = "Give the app channels:read and groups:read and reinstall it, or list ids in `slack.channels`."

        def look_up() -> Any:
            with _as_slack_error("to name the channel", fix):
                return self.web.conversations_info(channel=channel)["channel"]

        found = with_retries(look_up, on=SlackOutage)
        return ChannelInfo(
            str(found.get("name", "")),
            bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared")),
            frozenset(found.get("internal_team_ids") or ()),
        )

    def post_privately(self, message: Message, channel: str, user: str, thread_ts: str | None) -> None:
        """Show a message in a channel to one person alone."""
        with _as_slack_error("the private reply", "Give the app chat:write and reinstall it."):
            self.web.chat_postEphemeral(channel=channel, user=user, thread_ts=thread_ts, **message)

    def respond(self, url: str, message: Message, *, is_public: bool) -> None:
        """Answer a slash command through its response_url, which works in any channel."""
        with _as_slack_error("the reply", ""):
            reply = webhook_client(url, _TIMEOUT_SECONDS).send(
                response_type="in_channel" if is_public else "ephemeral", unfurl_links=False, **message
            )
        if reply.status_code in _NOT_TAKEN:
            raise SlackUnavailable(f"Slack answered HTTP {reply.status_code}.", "", _asked_wait(reply.headers))
        if reply.status_code != 200:  # the SDK does not raise
            raise SlackError(f"Slack refused the reply (HTTP {reply.status_code}). It takes one for 30 minutes.")


@contextmanager
def _as_slack_error(subject: str, fix: str) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _refusal(error, subject, fix) from None
    except NO_ANSWER as error:
        outage = SlackUnavailable if was_never_sent(error) else SlackOutage
        raise outage(f"{no_answer(error)} Check the network and `slack.base_url`.") from None


def _refusal(error: SlackApiError, subject: str, fix: str) -> SlackError:
    status, code, headers = refusal_in(error)
    if code in _TOKEN_CODES:
        return SlackError(f"Slack refused {subject} ({code}). {fix}", code)
    kind = SlackUnavailable if status in _NOT_TAKEN else SlackOutage if status >= 500 else SlackError
    return kind(
        f"Slack answered {code or f'HTTP {status}'}. "
        "If this lasts, check Slack's status page and any proxy in between.",
        code,
        _asked_wait(headers),
    )


def _asked_wait(headers: Mapping[str, Any]) -> int | None:
    seconds = retry_after(headers)
    return None if seconds is None else math.ceil(min(seconds, DAY.total_seconds()))
