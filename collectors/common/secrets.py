"""Keeps credentials out of messages, logs and stored errors."""

import os
import re

SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "BEADS_DOLT_PASSWORD",
    "GITHUB_TOKEN",
    "METRICS_AGENT_HEARTBEAT_URL",
    "METRICS_AGENT_TOKEN",
    "POSTHOG_PERSONAL_API_KEY",
    "SLACK_APP_TOKEN",
    "SLACK_BOT_TOKEN",
    "SLACK_WEBHOOK_URL",
    "STRIPE_API_KEY",
)
HIDDEN = "[hidden]"
# Replacing a shorter value would garble ordinary words, and no real secret is that short.
_SHORTEST_SECRET = 6
_LONGEST_EXCERPT = 200
# Keys of GitHub, Slack, Stripe, model providers and AWS.
_KNOWN_SHAPES = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|xox[a-z]-|xapp-|[rs]k_(?:live|test)_|sk-)(?=[\w-]*\d)[\w-]{20,}|\bA[KS]IA[A-Z0-9]{16}\b"
)
# What stands before an address's host. A password may hold `/`, `#` or `@`; a port is no password.
_LOGIN = re.compile(r'://(?:[^\s/?#:@"\\\[]*:\d*[^\d\s/?@"\\|][^\s@"\\]*@(?:[^\s/?#"\\]*@)?|[^\s/?#"\\|]+@)', re.ASCII)
_SECRET_PARAMETER = re.compile(
    r"([?&#;](?:[\w-]*(?:token|secret|password|passwd|signature|credential|api[_-]?key)|auth|code|jwt|key|pass|pwd|sig)="
    r'|hooks\.slack\.com/services/)[^\s&#"\\|<>)]+',
    re.ASCII | re.IGNORECASE,
)


def secret(variable: str) -> str | None:
    """Return the variable's value, or None. It is stripped, because a secret read from a file often ends in a newline."""
    return os.environ.get(variable, "").strip() or None


def redact(message: str) -> str:
    for variable in SECRET_VARIABLES:
        if (value := secret(variable)) and len(value) >= _SHORTEST_SECRET:
            message = message.replace(value, f"[{variable}]")
    return message


def without_credentials(text: str) -> str:
    """Return the text with the logins and tokens of its URLs hidden."""
    if "://" not in text:
        return text
    return _SECRET_PARAMETER.sub(rf"\1{HIDDEN}", _LOGIN.sub(f"://{HIDDEN}@", text))


def without_keys(text: str) -> str:
    """Return outside text that will be stored, with what looks like anyone's key or password hidden."""
    return _KNOWN_SHAPES.sub(HIDDEN, without_credentials(text))


def excerpt(message: str) -> str:
    """Return the start of an outside message. Secrets are hidden first: once cut, they could not be recognised."""
    return without_credentials(redact(message))[:_LONGEST_EXCERPT]
