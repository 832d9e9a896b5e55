"""The bandit that chooses among the budgets for clearing."""

import random
import sqlite3
from contextlib import closing

import pytest
from metrics_agent_runtime import Runtime
from metrics_agent_runtime.bandit import Bandit, Outcome

from tests.runtime.conftest import user

NAMES = ("cautious", "usual", "eager")


def choices(bandit, intent, costs, count=200, misses=None, noise=0.02):
    """Returns the budgets of `count` conversations, each of which costs $1 untrimmed."""
    chance, chosen = random.Random(0), []
    for _ in range(count):
        outcome = bandit.choose(intent)
        outcome.usd_before, outcome.usd_after = 1, costs.get(outcome.budget, 0.9) + chance.gauss(0, noise)
        outcome.misses = (misses or {}).get(outcome.budget, 0)
        chosen.append(outcome.budget)
    return chosen


@pytest.mark.parametrize("seed", range(3))
def test_each_intent_comes_to_its_own_best_budget(seed):
    bandit = Bandit(NAMES, "usual", seed)
    for intent, best in {"code": "eager", "research": "cautious", "chat": "usual"}.items():
        assert choices(bandit, intent, {best: 0.8})[-100:].count(best) >= 75


def test_misses_outweigh_a_small_saving():
    chosen = choices(Bandit(NAMES, "usual", 0), "code", {"eager": 0.85, "cautious": 0.95}, misses={"eager": 5})
    assert chosen[-100:].count("usual") >= 75


def test_exploration_is_bounded_at_all_times_and_seeded():
    first, again, other = (choices(Bandit(NAMES, "usual", seed), "code", {}, noise=0) for seed in (1, 1, 2))
    assert first == again != other
    assert set(first) == set(NAMES)
    assert all(count - first[:count].count("usual") <= count / 5 for count in range(len(first)))


@pytest.mark.parametrize(
    ("eager_costs", "chosen"),
    [([0.8] * 5, "eager"), ([0.8] * 4, "usual"), ([0.3, 1, 1, 1, 1], "usual")],
    ids=["clear", "too few", "one lucky conversation"],
)
def test_the_usual_budget_is_left_only_on_evidence(eager_costs, chosen):
    earlier = [Outcome("code", "usual", 1, 0.9)] * 5 + [Outcome("code", "eager", 1, cost) for cost in eager_costs]
    assert Bandit(NAMES, "usual", 0, earlier).choose("code").budget == chosen


def converse(runtime, session):
    """Makes two answered requests, and returns their turns."""
    turns, messages = [], [user("Fix the failing test in src/cart.py")]
    for _ in range(2):
        turns.append(runtime.before_llm_call(messages, None, session))
        runtime.after_llm_call(turns[-1], {"content": [], "usage": {"input_tokens": 1000, "output_tokens": 10}})
        messages = [*messages, {"role": "assistant", "content": "Done."}, user("Thanks, good morning!")]
    return turns


def budgets(store):
    with closing(sqlite3.connect(store)) as connection:
        return dict(connection.execute("SELECT session_id, budget FROM requests"))


def test_only_a_tuned_runtime_experiments(tmp_path):
    for name, options in {"fixed": {}, "eager": {"budget": "eager"}, "tuned": {"budget": "tuned"}}.items():
        with closing(Runtime(tmp_path / name, embeddings=None, **options)) as runtime:
            for session in range(15):
                converse(runtime, str(session))
    assert [set(budgets(tmp_path / name).values()) for name in ("fixed", "eager", "tuned")] == [
        {"usual"},
        {"eager"},
        set(NAMES),
    ]
    with pytest.raises(ValueError, match="cautious, usual, eager, tuned"):
        Runtime(embeddings=None, budget="most")


def test_a_new_process_goes_on_from_the_record(tmp_path):
    store = tmp_path / "runtime.db"
    for budget in ("usual", "cautious"):
        with closing(Runtime(store, embeddings=None, budget=budget)) as runtime:
            for session in range(5):
                converse(runtime, f"{budget} {session}")
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE requests SET usd_after = usd_before / 2 WHERE budget = 'cautious'")
    with closing(Runtime(store, embeddings=None, budget="tuned")) as runtime:
        converse(runtime, "same intent")
        runtime.before_llm_call([user("Hello!")], None, "another intent")
    assert [budgets(store)[session] for session in ("same intent", "another intent")] == ["cautious", "usual"]


def test_a_running_process_learns_from_its_responses(monkeypatch):
    outcome = Outcome("coding", "eager")
    monkeypatch.setattr(Bandit, "choose", lambda *_: outcome)
    turns = converse(Runtime(embeddings=None, budget="tuned"), "session")
    assert outcome.usd_before == sum(turn.usd_before for turn in turns) > 0
    assert outcome.usd_after == sum(turn.usd_after for turn in turns)
