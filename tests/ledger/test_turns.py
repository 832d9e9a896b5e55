"""How turns, renamed prefixes and dashed ids decide a call's task. Every call here costs $1."""

from collections import defaultdict
from pathlib import Path

from tests.compatibility import samples
from tests.ledger.conftest import Prompt, Write
from tests.support.project import ago, closed, issue

ASK = Prompt("Go on")
# Each session's steps, and the task of each of its calls. `@` stands for the session's own letter.
TURNS = [
    ([ASK, None, "bd update s-@1 --claim", "bd close s-@1", None, ASK, None], "1111-"),
    ([ASK, None, ASK, None, None, "bd close s-@1", None], "-1111"),
    ([ASK, "bd update s-@1 --claim", ASK, None, ASK, "bd close s-@1", None], "1111"),
    ([ASK, "bd update s-@1 --claim", "bd close s-@1", None, "bd update s-@2 --claim", None], "11122"),
    ([ASK, "bd update s-@1 --claim", ASK, None, "bd update s-@2 --claim"], "122"),
    ([ASK, "bd update s-@1 --claim", ASK, None, "bd close s-@1", "bd update s-@2 --claim"], "1112"),
    ([ASK, None, "bd close s-@1", None, "bd close s-@2", None], "11222"),
    ([ASK, None, "bd close s-@1 s-@2", None], "---"),
    ([ASK, "bd update s-@1 --claim", "bd close s-@2", None], "111"),
    ([ASK, None, "bd close s-@1", "bd close s-epic", None], "1111"),
    ([ASK, None, "bd defer s-@1", "bd close s-dropped", None], "----"),
    ([ASK, "gt hook s-@1", "gt done", None], "111"),
    ([ASK, "bd update s-@1 --status in_progress --assignee worker", None, ASK, None, None], "11--"),
    ([ASK, "bd update s-@1 --status in_progress --assignee me", Write("cart"), ASK, None], "111"),
    ([None, "bd update s-@1 --status in_progress --assignee worker", None, "bd close s-@1", None], "-111-"),
]


def test_a_claim_or_a_close_covers_its_turn(project, swarm):
    cases = dict(zip("abcdefghijklmno", TURNS, strict=True))
    project.track(
        *(issue(f"s-{name}{number}") for name in cases for number in (1, 2)),
        issue("s-epic", issue_type="epic"),
        closed("s-dropped", close_reason="Duplicate"),
    )
    for name, (steps, _) in cases.items():
        swarm.session(*(step.replace("@", name) if type(step) is str else step for step in steps), name=name)
    found = defaultdict(str)
    for call in swarm.ledger("--calls")["calls"]:
        found[call["session_id"]] += (call["task_id"] or "-")[-1]
    assert found == {name: tasks for name, (_, tasks) in cases.items()}
    assert "$2 (2M tokens): the agent claimed or closed the task in that turn" in project.cli("ledger", "s-a1").out


def test_a_renamed_prefix_keeps_its_history_but_another_trackers_ids_stay_unknown(project, swarm):
    project.track(closed("store-1"), issue("store-2"), issue("store-3"), issue("store-late", created_at=ago(1)))
    swarm.session("bd update shop-1 --claim", None, "bd close shop-1", hours=20)
    swarm.session(None, branch="feat/shop-2-cart", hours=20)
    swarm.session("bd update store-3 --claim", "bd update docs-2 --claim", "bd update store-3 --claim")
    swarm.session("bd update wiki-late --claim", hours=30)
    assert swarm.costs() == {"store-1": 3, "store-2": 1, "store-3": 2, "unknown_task": 2}


def test_a_task_seen_under_both_prefixes_is_one_task_and_not_deleted(project, swarm):
    swarm.session(None, branch="shop-1")
    project.collect(issue("shop-1"), hours_later=-1)
    project.collect(issue("store-1"), hours_later=0.5)
    for typed in ((), ("shop-1",)):
        tasks = swarm.ledger(*typed, "--no-collect")["tasks"]
        assert [(task["id"], task["outcome"]) for task in tasks] == [("store-1", "in_flight")]


def test_a_branch_may_write_a_childs_id_with_a_dash_and_an_epic_counts_its_children(project, swarm):
    project.track(issue("s-a1", issue_type="epic"), closed("s-a1.4", parent="s-a1"), issue("s-a1.5", parent="s-a1"))
    swarm.session(None, None, branch="feat/s-a1-4-totals")
    swarm.session(None, branch="s-a1-45")
    assert swarm.costs() == {"s-a1.4": 2, "s-a1": 1}
    assert "$3 and 3M tokens, in 2 sessions. Epic open. 1 of 2 children done." in project.cli("ledger", "s-a1").out


def test_the_released_templates_show_a_task_with_a_newer_kind_of_evidence(project, swarm, tmp_path):
    release = Path(samples.__file__).parent / "releases" / "0.1.0"
    samples.unpack_templates(release, tmp_path / "released")
    project.configure(templates_dir=str(tmp_path / "released"))
    project.track(closed("s-1"))
    swarm.session(ASK, None, "bd update s-1 --claim")
    assert "$2 and 2M tokens, in 1 session. Task shipped." in project.cli("ledger", "s-1").out
