"""Keeps credentials out of messages. The work is in `collectors`, which must hide them before it cuts a message."""

from collectors.secrets import SECRET_VARIABLES, redact, secret

__all__ = ["SECRET_VARIABLES", "redact", "secret"]
