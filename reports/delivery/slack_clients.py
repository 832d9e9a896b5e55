"""The Slack SDK's clients as every caller needs them, and what their errors say."""

import http.client
import logging
from collections.abc import Mapping
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError

# The SDK logs whole envelopes and addresses, and those of a webhook, a socket and a response_url are secrets.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)
NO_ANSWER = (SlackClientError, OSError, http.client.HTTPException, ValueError)
BAD_TOKEN_CODES = ("account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked")


def web_client(token: str, base_url: str, timeout_seconds: int) -> WebClient:
    # The SDK's own retry posts again after a dropped connection, which can repeat a message.
    return WebClient(token, base_url.rstrip("/") + "/", timeout_seconds, retry_handlers=[], logger=SILENT)


def webhook_client(url: str, timeout_seconds: int) -> WebhookClient:
    return WebhookClient(url, timeout_seconds, retry_handlers=[], logger=SILENT)


def refusal_in(error: SlackApiError) -> tuple[int, str, Mapping[str, Any]]:
    """The HTTP status, Slack's error code and the headers."""
    reply = error.response
    if isinstance(reply, dict):  # the body was not JSON
        return reply.get("status", 0), "", reply.get("headers", {})
    return reply.status_code, error_code(reply.data.get("error") if isinstance(reply.data, dict) else ""), reply.headers


def error_code(body: object) -> str:
    """Slack's error code, and nothing of a proxy's error page."""
    return body if isinstance(body, str) and body.isidentifier() and len(body) < 60 else ""


def header(headers: Mapping[str, Any], name: str) -> str:
    value = next((value for key, value in headers.items() if key.lower() == name), "")
    return str(value[0] if isinstance(value, list) else value)


def no_answer(error: Exception) -> str:
    """Without the error's own text, which may hold the address."""
    return f"No answer from Slack ({getattr(error, 'reason', None) or type(error).__name__})."
