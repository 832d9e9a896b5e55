"""The recorded dollars, against a provider that shares no code with the runtime."""

import pytest

from benchmarks.runtime_replay.provider import Provider
from tests.runtime.conftest import said, user
from tests.runtime.test_clearing import cleared, commands, reading, step

MODEL = "claude-sonnet-4-5"


class Session:
    """Gives the runtime, if there is one, only the messages. `usd` is the provider's bill."""

    def __init__(self, runtime, clock, ttl):
        self.runtime, self.clock, self.provider = runtime, clock, Provider()
        self.mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
        self.messages, self.turns, self.usd = [user([{"type": "text", "text": "fix a.py"}])], [], 0

    def play(self, exchanges):
        for reply, result in zip(exchanges[::2], exchanges[1::2], strict=True):
            messages = [*self.messages[:-1], user([self.messages[-1]["content"][0] | self.mark])]
            if self.runtime:
                self.turns.append(self.runtime.before_llm_call(messages, None, "s"))
                messages = self.turns[-1].messages
            system = [{"type": "text", "text": "Rules. " * 5000} | self.mark]
            request = {"model": MODEL, "system": system, "messages": messages}
            usage = self.provider.send(request, self.clock.now).usage._replace(output=50)
            self.usd += usage.usd(MODEL)
            if self.runtime:
                self.runtime.after_llm_call(self.turns[-1], reply | {"model": MODEL, "usage": usage.as_json()})
            self.messages += [reply, result]

    @property
    def recorded(self):
        return sum(turn.usd_before for turn in self.turns), sum(turn.usd_after for turn in self.turns)


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_the_record_matches_the_bill_with_an_unseen_system_prompt_and_a_second_read(start, clock, ttl):
    everything, live, shadow = (Session(runtime, clock, ttl) for runtime in (None, start(), start(shadow=True)))
    for session in (everything, live, shadow):
        session.play(reading(12))
        clock.now += 5000
        session.play(reading(2, first=12))
        if session is live:
            assert "f0" in cleared(live.turns[-1])
            live.play(step("again", file_path="/src/f0.py"))
        session.play(step("edit", "Edit", "ok", file_path="/src/f0.py"))
        session.play(commands(5))
    assert live.usd < 0.95 * everything.usd
    assert live.recorded == (pytest.approx(everything.usd, rel=0.01), pytest.approx(live.usd, rel=1e-6))
    assert shadow.recorded == (pytest.approx(everything.usd, rel=1e-6), pytest.approx(live.usd, rel=0.02))


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        # 3,000 read at $0.30, 7,000 new at $3 and 100 out at $15 a million: OpenAI's writes cost no extra.
        ({"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 3000}, "completion_tokens": 100}, 0.0234),
        ({"input_tokens": 10_000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}, 0.03),
        ({"input_tokens": 1000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 9000}, 0.03675),
    ],
)
def test_a_request_that_is_left_alone_costs_what_the_provider_counted(start, usage, usd):
    runtime = start()
    turn = runtime.before_llm_call([user("hello")])
    runtime.after_llm_call(turn, said() | {"usage": usage})
    assert (turn.tokens_before, turn.tokens_after) == (10_000, 10_000)
    assert (turn.usd_before, turn.usd_after) == pytest.approx((usd, usd))


@pytest.mark.parametrize(("system_marks", "is_cut"), [(2, True), (3, False)])
def test_a_spare_mark_keeps_the_cache_up_to_a_cut(start, clock, system_marks, is_cut):
    runtime, provider, mark = start(), Provider(), {"cache_control": {"type": "ephemeral"}}
    messages, receipts = [user([{"type": "text", "text": "fix a.py " * 50_000}])], []
    batches = [
        step("grep", "Grep", "hit\n" * 9000, pattern="x"),
        commands(4),
        reading(1),
        *(commands(1, n) for n in range(9, 20)),
    ]
    # The first cut, at a pause, earns the savings. The file is idle once it is beyond the last mark's reach.
    for number, batch in enumerate([[], *batches]):
        messages += batch + [said([{"type": "text", "text": "So"}]), user([{"type": "text", "text": "Yes"}])] * 2 * (
            number > 3
        )
        clock.now += 400 if number == 2 else 1
        system = [{"type": "text", "text": "Rules"} | mark] * system_marks
        body = {
            "model": MODEL,
            "system": system,
            "messages": [*messages[:-1], user([messages[-1]["content"][0] | mark])],
        }
        first_try, turn = (runtime.before_request(body, "s") for _ in range(2))
        assert turn.request == first_try.request
        receipts.append(provider.send(turn.request, clock.now))
    assert ({receipt.refusal for receipt in receipts}, "f0" in cleared(turn)) == ({None}, is_cut)
    assert all(receipt.usage.read > 100_000 for receipt in receipts[3:])
