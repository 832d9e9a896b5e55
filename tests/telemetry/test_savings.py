"""Savings on small transcripts. Expected dollars are worked out by hand, in millionths, at SONNET's prices."""

import pytest

from metrics_agent.metrics.savings import loading, summary
from reports.model.ledger import Comparison, UnitCost, Worker
from tests.support.project import ago, lines
from tests.support.telemetry import SONNET, assistant, codex_line, result, token_count, user

READ, WRITE, WRITE_1H, OUTPUT = 0.30, 3.75, 6, 15
OPUS = "claude-opus-4-6"


def hours(minute):
    return 20 - minute / 60


def call(minute, read, written, *, session="s1", output=0, for_an_hour=False, **options):
    usage = {
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": written * for_an_hour},
    }
    return assistant(f"{session}-{minute}", hours(minute), session=session, tokens=(0, output), usage=usage, **options)


def warm(prompts, *, start=0, cached=0, **options):
    """Calls a minute apart, of which each reads the prompt of the one before."""
    reads = [cached, *prompts]
    return [call(start + n, reads[n], prompt - reads[n], **options) for n, prompt in enumerate(prompts)]


def using(steps):
    """A 10,000-token opening, then a call for each (tool, arguments), whose result adds 10,000 tokens."""
    for n, step in enumerate([*steps, None]):
        yield call(n, 10_000 * n, 10_000, tools=[(f"t{n}", *step)] if step else [])
        yield from [result(f"t{n}", "x" * 30_000, hours=hours(n + 0.5))] if step else []


def savings(project, *arguments):
    found = project.cli("savings", *arguments, "--json").json
    assert (
        found["total_usd"]
        == project.cli("stats", "usage", *(arguments or ("--days", 30)), "--json").json["totals"]["cost_usd"]
    )
    assert sum(each["cost_usd"] for each in found["where"]) == pytest.approx(found["total_usd"] or 0, abs=1e-9)
    return found


def where(found):
    parts = {f"{each['kind']}/{part['name']}": part["cost_usd"] for each in found["where"] for part in each["parts"]}
    return parts | {each["kind"]: each["cost_usd"] for each in found["where"] if each["cost_usd"] and not each["parts"]}


def saved(found):
    return {action["id"]: action["saving_usd"] for action in found["actions"]}


def millionths(**amounts):
    return pytest.approx({name.replace("__", "/"): amount / 1e6 for name, amount in amounts.items()}, abs=3e-6)


def test_a_token_costs_at_every_call_that_carries_it_until_a_compaction(project, claude):
    claude(
        call(0, 0, 10_000, output=1000, tools=[("a", "Read", {"file_path": "a"}), ("b", "mcp__db__query", {})]),
        # With their wrappers and quotes, the sizes are as 3 to 1.
        result("a", "x" * 8938, hours=hours(0.5)),
        result("b", "x" * 2938, hours=hours(0.5)),
        call(1, 10_000, 21_000),
        call(1.5, 0, 500, model="claude-haiku-4-5"),
        user("go on", hours(1.8)),
        call(2, 31_000, 2000),
        call(3, 10_000, 4000),
    )
    assert where(savings(project)) == pytest.approx(
        {
            "opening_prefix": (10_000 * (WRITE + 3 * READ) + 500 * 1.25) / 1e6,
            "tool_results/Read": 15_000 * (WRITE + READ) / 1e6,
            "tool_results/mcp:db": 5000 * (WRITE + READ) / 1e6,
            "conversation": (1000 * (WRITE + READ) + 2000 * WRITE + 4000 * WRITE) / 1e6,
            "output": 1000 * OUTPUT / 1e6,
        },
        abs=3e-6,
    )
    # The window begins after the results were added, and holds one call that carries them.
    assert (
        where(savings(project, "--since", ago(hours(1.9)), "--until", ago(hours(2.5))))["tool_results/Read"] == 0.0045
    )


def test_a_rebuild_costs_the_write_less_a_read_and_has_one_cause(project, claude):
    claude(
        call(0, 0, 50_000),
        call(20, 0, 51_000),
        call(21, 11_000, 40_000),
        call(90, 0, 51_000),
        call(91, 0, 51_000, model=OPUS),
    )
    claude(*(call(minute, 0, 10_000, session="s2", for_an_hour=True) for minute in (0, 20)), name="s2")
    found = where(savings(project))
    rebuilds = {name: cost for name, cost in found.items() if name.startswith("cache_rebuilds")}
    assert rebuilds == millionths(
        cache_rebuilds__short_pause=50_000 * (WRITE - READ),
        cache_rebuilds__changed_prefix=40_000 * (WRITE - READ) + 10_000 * (WRITE_1H - READ),
        cache_rebuilds__long_pause=51_000 * (WRITE - READ),
        cache_rebuilds__model_change=51_000 * (6.25 - 0.50),
    )
    assert project.rows("SELECT sum(cache_rebuild_usd) FROM session_facts") == [
        (pytest.approx(sum(rebuilds.values())),)
    ]


def test_each_cache_is_advised_only_to_sessions_on_the_other_and_net_of_its_cost(project, claude):
    claude(*(call(minute, 0, 50_000) for minute in (0, 10, 20)))
    # The longer cache loses on this one, which the same setting affects.
    claude(*warm([10_000, 11_000], session="busy"), name="busy")
    claude(*warm([40_000, 60_000], session="hour", for_an_hour=True), name="hour")
    claude(call(0, 0, 8000, session="h2", for_an_hour=True), call(30, 8000, 0, session="h2"), name="h2")
    found = savings(project)
    assert saved(found) == millionths(
        longer_cache=100_000 * (WRITE - READ) - 61_000 * (WRITE_1H - WRITE),
        shorter_cache=68_000 * (WRITE_1H - WRITE) - 8000 * (WRITE - READ),
    )
    assert '"promptCacheTtl": "1h"' in found["actions"][0]["how"]
    assert found["combined_saving_usd"] == pytest.approx(sum(saved(found).values()))
    project.configure(prices={SONNET: {"input": 3, "output": 15, "cache_read": 3, "cache_write": 3.75}})
    assert saved(savings(project)) == millionths(shorter_cache=68_000 * (6 - 3.75) - 8000 * (3.75 - 3))


def test_compacting_pays_for_the_summary_the_new_write_and_files_read_again(project, claude):
    claude(*warm([20_000, *[150_000] * 21]))
    # It goes on from 20,000 of prefix, 10,000 kept and 10,000 read again in 4 calls.
    price = 4000 * OUTPUT + 40_000 * WRITE + 4 * 40_000 * READ
    assert saved(savings(project)) == millionths(compact_earlier=20 * 110_000 * READ - price)
    assert saved(savings(project, "--until", ago(hours(5.5)), "--days", 1)) == {}


def test_actions_that_save_the_same_dollars_count_once(project, claude):
    claude(*warm([20_000, 150_000]), *warm([150_000] * 11, start=120))
    found = savings(project)
    price, later = 4000 * OUTPUT + 40_000 * WRITE + 4 * 40_000 * READ, 10 * 110_000 * READ
    assert saved(found) == millionths(
        compact_earlier=110_000 * WRITE + later - price,
        compact_before_breaks=150_000 * (WRITE - READ) + later - price,
    )
    assert found["combined_saving_usd"] == max(saved(found).values())


def test_a_file_is_read_again_for_nothing_only_with_the_same_range_and_no_edit_of_it(project, claude):
    read = ("Read", {"file_path": "/code/a.py"})
    edits = [
        ("Edit", {"file_path": f"/code/{name}", "old_string": "x", "new_string": "y"}) for name in ("a.py", "b.py")
    ]
    claude(*using([read, edits[0], read, ("Read", {"file_path": "/code/a.py", "offset": 9}), edits[1], read]))
    assert saved(savings(project)) == millionths(skip_rereads=60_000 * READ + 10_000 * WRITE)


@pytest.mark.parametrize(("command", "times", "expected"), [("make", 5, 4), ("make", 4, 0), ("sleep 9", 5, 0)])
def test_a_loop_costs_its_repeats(project, claude, command, times, expected):
    claude(*using([("Bash", {"command": command})] * times))
    loops = {"stop_loops": (20_000 + 30_000 + 40_000 + 50_000) * READ + expected * 10_000 * WRITE} if expected else {}
    assert saved(savings(project)) == millionths(**loops)


def test_a_prefix_is_compared_with_the_teams_leaner_sessions(project, claude):
    sizes = {"/lean": [20_000] * 4, "/heavy": [30_000, 30_000, 30_000, 55_000]}
    for folder, openings in sizes.items():
        for number, size in enumerate(openings):
            name = f"{folder[1:]}{number}"
            claude(*warm([size] * 3, session=name, cwd=folder), name=name)
    found = savings(project)
    assert saved(found) == millionths(smaller_prefix=4 * 10_000 * (WRITE + 2 * READ))
    assert found["actions"][0]["basis"].endswith("Start with /heavy.")


def test_a_cheaper_model_counts_only_if_it_ships_as_well(project, claude, monkeypatch):
    claude(call(0, 0, 0, output=1), assistant("s", tokens=(1000, 0)))
    claude(assistant("o", session="s2", tokens=(60_000, 0), model=OPUS), name="s2")

    def outcome(abandoned):
        models = [
            Worker(name=name, tasks_abandoned=lost, per_shipped_task=UnitCost(cost_usd=cost, n=10))
            for name, lost, cost in ((SONNET, abandoned, 4), (OPUS, 1, 5))
        ]
        compared = Comparison(kind="model", cheaper=SONNET, dearer=OPUS, ratio=1.25)
        monkeypatch.setattr(summary, "workers", lambda *_: (models, compared))
        return savings(project)

    for unproven in (savings(project), outcome(abandoned=2)):
        assert (unproven["combined_saving_usd"], unproven["what_ifs"][0]["saving_usd"]) == (0, 0.12)
    proven = outcome(abandoned=1)
    assert (saved(proven), proven["what_ifs"]) == ({"cheaper_model": 0.06}, [])


def test_what_cannot_be_split_says_why_and_a_profile_has_its_own_spend(project, hermes, hermes_state):
    hermes.run("listed", [(1000, 200)], cost=0.6, profile="coder")
    hermes.run("unlisted", [], profile="writer")
    hermes.calls("unlisted", (1000, 200), cost=2, model="nobody-lists-this")
    hermes_state.session("total", calls=9, tokens=(1000, 0), cost=4)
    assert where(savings(project)) == {
        "opening_prefix": 0.3,
        "output": 0.3,
        "unsplit/no_listed_price": 2,
        "unsplit/running_totals": 4,
    }
    assert savings(project, "--profile", "coder", "--days", 1)["total_usd"] == 0.6


def test_codex_has_cache_misses_and_no_cache_setting(project):
    project.list_source("codex", "codex")
    project.configure(prices={"gpt-5.5": {"input": 2, "output": 0, "cache_read": 1}})
    records = [
        codex_line("session_meta", hours(0), id="c1"),
        codex_line("turn_context", hours(0), model="gpt-5.5"),
        codex_line("function_call", hours(0.2), name="exec_command", call_id="a", arguments='{"cmd": "ls"}'),
        codex_line("function_call_output", hours(0.4), call_id="a", output="files"),
        token_count((20_000, 0, 0), (20_000, 0, 0), hours(0.5)),
        token_count((50_000, 20_000, 0), (30_000, 20_000, 0), hours(1)),
        token_count((80_000, 20_000, 0), (30_000, 0, 0), hours(20)),
    ]
    project.write("codex/sessions/2026/01/07/rollout-c1.jsonl", lines(records))
    found = savings(project)
    assert where(found) == millionths(opening_prefix=80_000, tool_results__exec_command=30_000, cache_misses=30_000)
    assert found["actions"] == []


def test_a_sample_keeps_the_total_and_says_that_it_is_one(project, claude, monkeypatch):
    claude(*(call(minute, 0, 50_000, session=f"s{n}") for n in range(12) for minute in (0, 10)))
    whole = savings(project)
    for name, value in (("MAX_CALLS", 10), ("_SAMPLE_CALLS", 8), ("_FEWEST_SAMPLED", 1)):
        monkeypatch.setattr(loading, name, value)
    sampled = savings(project)
    assert (whole["sampled_sessions"], sampled["sampled_sessions"]) == (None, 4)
    # Equal sessions leave nothing to chance.
    assert (whole["sampling_error_usd"], sampled["sampling_error_usd"]) == (None, 0)
    assert saved(sampled) == millionths(longer_cache=12 * 50_000 * (WRITE - READ - (WRITE_1H - WRITE)))
    assert project.cli("savings", "--exact", "--json").json == whole


def test_the_caches_figures_are_exact_in_a_sample_and_in_a_session_that_the_window_cuts(project, claude, monkeypatch):
    sizes = [10_000 * n for n in range(1, 7)]
    claude(*(call(minute, 0, size, session=f"s{size}") for size in sizes for minute in (20, 30, 40)))
    hour = {"session": "cut", "for_an_hour": True}
    # Only the calls at 10 and 11 minutes are in the window.
    claude(call(0, 0, 9000, **hour), call(10, 9000, 40_000, **hour), call(11, 0, 49_000, **hour), name="cut")
    claude(call(200, 0, 49_000, **hour), name="later")
    for name, value in (("MAX_CALLS", 1), ("_SAMPLE_CALLS", 1), ("_FEWEST_SAMPLED", 2)):
        monkeypatch.setattr(loading, name, value)
    found = savings(project, "--since", ago(hours(5)), "--until", ago(hours(100)))
    assert found["sampled_sessions"] == 2
    assert saved(found) == millionths(
        longer_cache=sum(sizes) * (2 * (WRITE - READ) - (WRITE_1H - WRITE)),
        shorter_cache=89_000 * (WRITE_1H - WRITE) - 9000 * (WRITE - READ),
    )
    assert found["combined_saving_usd"] == pytest.approx(sum(saved(found).values()))
    assert {name: cost for name, cost in where(found).items() if name.startswith("cache_rebuilds")} == millionths(
        cache_rebuilds__short_pause=2 * sum(sizes) * (WRITE - READ),
        cache_rebuilds__changed_prefix=49_000 * (WRITE_1H - READ),
    )


def test_subagents_are_judged_apart_because_they_have_their_own_setting(project, claude):
    claude(*(call(minute, 0, 50_000) for minute in (0, 10, 20)), call(1, 0, 90_000, agentId="a1", isSidechain=True))
    claude(call(2, 0, 20_000, agentId="a2", isSidechain=True, for_an_hour=True), name="agent-a2")
    found = savings(project)
    assert saved(found) == millionths(
        longer_cache=100_000 * (WRITE - READ) - 50_000 * (WRITE_1H - WRITE), shorter_cache=20_000 * (WRITE_1H - WRITE)
    )
    assert '"subagentPromptCacheTtl": "5m"' in found["actions"][1]["how"]


def test_real_compactions_set_the_price_and_are_not_paid_twice(project, claude):
    prompts = [20_000, *[75_000] * 41, *[26_000] * 10]
    for name in "abc":
        claude(*warm(prompts[:42], session=name), *warm(prompts[42:], session=name, start=42, cached=20_000), name=name)
    # 6,000 tokens were kept, the prefix stayed cached, and nothing was read again.
    replayed = 4000 * OUTPUT + 20_000 * READ + 6000 * WRITE
    no_second_write = 6000 * (WRITE - READ)
    assert saved(savings(project)) == millionths(compact_earlier=3 * (40 * 49_000 * READ - replayed + no_second_write))


def test_files_are_assumed_to_be_read_again_where_reads_cannot_be_seen(project, claude):
    prompts = [20_000, *[75_000] * 41, *[26_000] * 10]
    for name in "abc":
        shell = call(-1, 0, 20_000, session=name, tools=[(name, "Bash", {"command": "cat a.py"})])
        before, after = warm(prompts[:42], session=name, cached=20_000), warm(prompts[42:], session=name, start=42)
        claude(shell, *before, *after, name=name)
    (action,) = savings(project)["actions"]
    assert "6,000 tokens kept and 10k of files read again (the first as after 3 real ones, the" in action["basis"]


def test_the_weekly_report_has_the_top_actions(project, claude):
    claude(*(call(minute, 0, 50_000) for minute in (0, 10, 20)))
    (action,) = project.cli("report", "weekly", "--json").json["telemetry"]["savingActions"]
    assert (action["id"], action["savingUsd"]) == ("longer_cache", 0.2325)
    for form in ("text", "slack"):
        assert "Use the 1-hour cache: $0.23" in project.cli("report", "weekly", "--format", form).out
