"""The replay's provider, against bills worked out by hand."""

import pytest

from benchmarks.runtime_replay.provider import BINDING_MODEL, Provider, Usage

OPUS = "claude-opus-4-6"
MARK, HOUR_MARK = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
# 70 and 700 characters of JSON, so 20 and 200 tokens.
READ, FAX = {"name": "read", "description": "r" * 35}, {"name": "fax", "description": "f" * 666}
CALL = {"type": "tool_use", "id": "1", "name": "find", "input": {}}


def text(tokens, mark=None, letter="a"):
    """Returns a block of so many tokens: 40 for the block, and one for each 3.5 characters."""
    return {"type": "text", "text": letter * int(3.5 * (tokens - 40))} | ({"cache_control": mark} if mark else {})


def request(*turns, **others):
    messages = [{"role": ("user", "assistant")[n % 2], "content": blocks} for n, blocks in enumerate(turns)]
    return {"model": OPUS, "messages": messages} | others


def result(*content, mark=None):
    return {"type": "tool_result", "tool_use_id": "1", "content": list(content), "cache_control": mark}


def test_list_prices():
    usage = Usage(uncached=1000, read=100_000, written_5m=4000, written_1h=2000, output=600)
    assert usage.usd(OPUS) == pytest.approx(0.005 + 0.05 + 0.025 + 0.02 + 0.015)
    assert usage.usd("claude-sonnet-4-6") == pytest.approx(0.003 + 0.03 + 0.015 + 0.012 + 0.009)


FIRST = request([text(5000, MARK)])
SECOND = request([text(5000)], [text(100)], [text(200, MARK)])
LONG_FIRST = request([text(5000, HOUR_MARK)])
SYSTEM = [text(6000, HOUR_MARK)]


@pytest.mark.parametrize(
    ("earlier", "seconds", "later", "usage"),
    [
        ([], 0, request([text(5000, MARK), text(100)]), Usage(uncached=100, written_5m=5000)),
        ([], 0, request([text(4000, MARK)]), Usage(uncached=4000)),
        ([], 0, request([text(4000, MARK)], model="claude-sonnet-4-6"), Usage(written_5m=4000)),
        ([], 0, FIRST | {"system": SYSTEM}, Usage(written_1h=6000, written_5m=5000)),
        ([(0, FIRST)], 300, SECOND, Usage(read=5000, written_5m=300)),
        ([(0, FIRST)], 301, SECOND, Usage(written_5m=5300)),
        ([(0, FIRST), (200, FIRST)], 500, SECOND, Usage(read=5000, written_5m=300)),
        ([(0, LONG_FIRST)], 3600, SECOND, Usage(read=5000, written_5m=300)),
        ([(0, LONG_FIRST)], 3601, LONG_FIRST, Usage(written_1h=5000)),
        ([(0, FIRST)], 1, request([text(5000)]), Usage(uncached=5000)),
        # Nothing was written where there was no mark.
        ([(0, SECOND)], 1, FIRST, Usage(written_5m=5000)),
        ([(0, FIRST)], 1, request([text(5000), *[text(100)] * 18, text(100, MARK)]), Usage(0, 5000, 1900)),
        ([(0, FIRST)], 1, request([text(5000), *[text(100)] * 19, text(100, MARK)]), Usage(0, 0, 7000)),
        ([(0, FIRST)], 1, SECOND | {"model": "claude-opus-4-7"}, Usage(written_5m=5300)),
        ([(0, FIRST | {"tools": [READ]})], 1, FIRST | {"tools": [READ, FAX]}, Usage(written_5m=5220)),
        # Another session shares the system prompt.
        (
            [(0, FIRST | {"system": SYSTEM})],
            1,
            request([text(100, MARK, "b")], system=SYSTEM),
            Usage(read=6000, written_5m=100),
        ),
    ],
)
def test_the_cache(earlier, seconds, later, usage):
    provider = Provider()
    for at, sent in earlier:
        provider.send(sent, at)
    receipt = provider.send(later, seconds)
    assert (receipt.usage, receipt.refusal) == (usage, None)


def test_an_eviction_leaves_the_system_prompt():
    provider, sent = Provider(), FIRST | {"system": SYSTEM}
    provider.send(sent, 0)
    assert provider.send(sent, 1, is_evicted=True).usage == Usage(read=6000, written_5m=5000)


def test_a_deferred_tool_is_paid_for_where_it_is_found():
    provider, tools = Provider(), [READ, FAX | {"defer_loading": True}]
    before = provider.send(FIRST | {"tools": tools}, 0)
    found = result({"type": "tool_reference", "tool_name": "fax"}, mark=MARK)
    after = provider.send(request([text(5000)], [CALL], [found], tools=tools), 1)
    assert (before.usage, before.callable_tools) == (Usage(written_5m=5020), {"read"})
    assert (after.usage, after.callable_tools) == (Usage(read=5020, written_5m=42 + 41 + 200), {"read", "fax"})


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (request([text(100, MARK)] * 5), "more than four"),
        (request([text(100, MARK), text(100, HOUR_MARK)]), "1-hour mark after"),
        (FIRST | {"tools": [FAX | {"defer_loading": True}]}, "every tool"),
        (FIRST | {"tools": [READ, FAX | {"defer_loading": True, "cache_control": MARK}]}, "mark on a deferred"),
        (request([text(100)], [CALL], [text(100)]), "apart"),
        (request([text(100)], [CALL], [result({"type": "tool_reference", "tool_name": "fax"})]), "undefined"),
    ],
)
def test_refusals(sent, reason):
    assert reason in Provider().send(sent, 0).refusal


@pytest.mark.parametrize("model", [BINDING_MODEL, OPUS])
def test_thinking_is_bound_to_all_that_came_before_it(model):
    provider, thought = Provider(), [{"type": "thinking", "thinking": "", "signature": "s"}]
    provider.sign(
        {"role": "assistant", "content": thought}, provider.send(FIRST | {"model": model, "tools": [READ]}, 0)
    )
    same = request([text(5000)], thought, [text(100, MARK)], model=model, tools=[READ])
    changed = [
        same | {"tools": [READ, FAX]},
        same | {"tools": [READ, FAX | {"defer_loading": True}]},
        same | {"system": "Be brief."},
        request([text(4000)], thought, [text(100, MARK)], model=model, tools=[READ]),
    ]
    assert provider.send(same, 1).refusal is None
    assert [bool(provider.send(sent, 1).refusal) for sent in changed] == [model == BINDING_MODEL] * 4
