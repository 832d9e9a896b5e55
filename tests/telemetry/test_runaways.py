"""What is a runaway and what is not."""

from datetime import timedelta

import pytest

from benchmarks import runaway
from benchmarks.planted_loops import LOOPS
from metrics_agent.metrics.spend.runaway_rule import Step, find_runaway, prompt_hash
from tests.support.project import NOW


def calls(count=100, seconds=10, usd=0.1, **fields):
    """Each field is a value, or a function of the call's number."""
    fields = {"tool": "Bash", "arguments": 1, "argument_chars": 20, "result_chars": 100} | fields
    return [
        Step(
            number * seconds, usd, **{key: value(number) if callable(value) else value for key, value in fields.items()}
        )
        for number in range(count)
    ]


def prompts(text):
    return [Step(number * 50 - 5, prompt=prompt_hash(text(number))) for number in range(20)]


EDITS = [Step(number * 50 + 1, progress=number) for number in range(20)]
CASES = {
    "long research": (calls(500, tool="Read", arguments=int, file=int), None),
    "searches that find something": (calls(500, tool="Grep", arguments=int), None),
    "research in the shell": (calls(500, arguments=int, result_chars=lambda n: 600 + n * 7919 % 20_000), None),
    "cheap polling": (calls(600, 30, 0.02, is_poll=True), None),
    "costly polling": (calls(is_poll=True), "polling"),
    "a few cents of failures": (calls(usd=0.005, failed=True), None),
    "failures between new edits": (calls(failed=True) + EDITS, None),
    "a person who tries things": (calls(failed=True) + prompts(lambda n: "try " + "a" * n), None),
    "a driver that counts its rounds": (calls(failed=True) + prompts("round {}".format), "same_failure"),
    "a driver that gets only words": (calls(tool=None) + prompts(lambda n: "go on"), "repeat"),
    "waiting for a subagent that edits": (calls() + [step._replace(agent="a") for step in EDITS], None),
    "a subagent's loop while its parent edits": (calls(agent="a", failed=True) + EDITS, "same_failure"),
    "subagents that read the same files": (
        calls(tool="Read", agent=lambda n: f"a{n % 10}", arguments=lambda n: n // 10, file=lambda n: n // 10),
        None,
    ),
    "one edit made and undone": (calls(tool="Edit", progress=lambda n: n % 2), "undo"),
    "a loop that gave way to research": (calls(failed=lambda n: n < 80, tool="Read", arguments=int, file=int), None),
}


@pytest.mark.parametrize(("steps", "pattern"), CASES.values(), ids=CASES)
def test_the_rule(steps, pattern):
    found = find_runaway(sorted(steps, key=lambda step: step.at))
    assert (found and found.pattern) == pattern


def test_planted_loops_of_every_kind_are_caught_in_time(project):
    cases = [(kind, place, "fast and dear") for kind in LOOPS for place in ("session", "Codex")]
    hosts = [(f"s{number}", NOW - timedelta(days=1)) for number in range(len(cases))]
    planted = runaway.plant(project.root, hosts, cases)
    project.list_source("claude_code", "claude")
    project.list_source("codex", "codex")
    project.collect()
    caught = runaway.replay(project.agent(), planted)
    assert len(caught) == 22
    assert [each for each in caught if not each.is_in_time] == []
