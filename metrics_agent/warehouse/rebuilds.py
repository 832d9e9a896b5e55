"""SQL that marks and prices the cache rebuilds among model calls. Sessions, smells and savings all use it."""

from metrics_agent.warehouse.connection import script

# A smaller cache write is a turn's new text, not a whole prompt written again.
LARGE_CACHE_WRITE_TOKENS = 5_000
# A prompt that is under this share of the one before it follows a compaction.
COMPACTED_BELOW = 0.8


def with_rebuilds(calls: str, *, only_rebuilds: bool = False) -> str:
    """Return a subquery that adds columns to `calls`, which is SQL for the rows of `model_calls` of whole sessions.

    They are `prompt_tokens`, `is_one_prompt` (false for totals and fees), `rebuilt_tokens`, `rebuild_cause`
    (short_pause, long_pause, changed_prefix, model_change or null), `rebuild_usd` (the write's price less a read's),
    `is_on_hour_cache`, `follows_pause` (of over 5 minutes), `fees_usd`, and the call's dollars per token, such as `read_rate`.
    Dollars are null for a model without a listed price.
    """
    query = script("rebuilds").format(calls=calls, kept="rebuilt_tokens > 0" if only_rebuilds else "true")
    query = query.replace("$large_write", str(LARGE_CACHE_WRITE_TOKENS))
    return f"(\n{query.replace('$compacted_below', str(COMPACTED_BELOW))})"


def cache_use_of(calls_with_rebuilds: str) -> str:
    """Return a subquery with a row for each session: its rebuilds by cause, and the price of the other lifetime."""
    return f"(\n{script('cache_use').format(calls_with_rebuilds=calls_with_rebuilds)})"
