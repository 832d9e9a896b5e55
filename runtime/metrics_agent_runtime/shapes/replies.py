"""Reads a provider's response: the tools that the model called, and the token counts."""

from dataclasses import dataclass
from typing import Any

from metrics_agent_runtime.shapes.fields import get, items
from metrics_agent_runtime.shapes.messages import Call, read_message


@dataclass(frozen=True)
class Usage:
    """The provider's token counts, and the model that it names. What it does not report is None.

    `input_tokens` includes cache reads and writes, and `cache_write_tokens` the writes of either lifetime.
    """

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    output_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    model: str | None = None

    @property
    def columns(self) -> dict[str, int | str | None]:
        """Return what the store keeps."""
        kept = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "model")
        return {name: getattr(self, name) for name in kept}


def read_response(response: Any) -> tuple[list[Call], Usage]:
    """Return the response's tool calls and usage. A raw stream has neither, and is left unread."""
    return [call for message in replies(response) for call in read_message(message).calls], _usage(response)


def replies(response: Any) -> list[Any]:
    """Return what the model said, as the messages or items that an agent adds to its history."""
    if output := items(get(response, "output")):
        return list(output)
    message = get(next(iter(items(get(response, "choices"))), None), "message") or response
    parts = {key: items(get(message, key)) for key in ("content", "tool_calls", "thinking_blocks")}
    return [{"role": "assistant", **parts}]


def _usage(response: Any) -> Usage:
    usage, model = get(response, "usage"), get(response, "model")

    def count(*paths: str) -> int | None:
        found = (get(usage, *path.split(".")) for path in paths)
        return next((value for value in found if isinstance(value, int)), None)

    read = count("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cache_read_input_tokens")
    written = count(
        "cache_creation_input_tokens",
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
    )
    prompt = count("prompt_tokens", "input_tokens")
    # Anthropic alone leaves the cached tokens out of its input count.
    if prompt is not None and count("prompt_tokens") is None and get(usage, "input_tokens_details") is None:
        prompt += (read or 0) + (written or 0)
    return Usage(
        input_tokens=prompt,
        cache_read_tokens=read,
        output_tokens=count("completion_tokens", "output_tokens"),
        cache_write_tokens=written,
        cache_write_1h_tokens=count(
            "cache_creation.ephemeral_1h_input_tokens",
            "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",  # LiteLLM's
        ),
        model=model if isinstance(model, str) else None,
    )
