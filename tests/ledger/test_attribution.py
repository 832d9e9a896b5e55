"""Which task a call belongs to. Every call here costs $1."""

import json

import pytest

import metrics_agent
from benchmarks.ledger import accuracy
from benchmarks.swarm import Swarm
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.task_sessions import task_sessions
from metrics_agent.metrics.tasks.tracker import sql
from metrics_agent.metrics.tasks.worktrees import ids_in
from metrics_agent.periods import BEGINNING, Window
from metrics_agent.sources import SOURCES
from tests.ledger.conftest import opens
from tests.support.project import NOW, ago, closed, issue, lines
from tests.support.telemetry import codex_line, token_count

CLAIM_1, CLAIM_2, CLOSE_1, CLOSE_2 = "bd update s-1 --claim", "bd update s-2 --claim", "bd close s-1", "bd close s-2"


@pytest.fixture(autouse=True)
def tracker(project):
    project.track(
        *(issue(id) for id in ("s-1", "s-2", "s-12", "s-1.2")),
        issue("s-9", issue_type="epic"),
        issue("s-m", issue_type="molecule"),
    )


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([None, CLAIM_1, None, CLOSE_1, None], {"s-1": 3, "no_evidence": 2}),
        ([CLAIM_1, None, CLAIM_2, CLOSE_1, None], {"s-1": 2, "s-2": 3}),
        ([CLAIM_1, f"{CLOSE_1} && {CLAIM_2}", None], {"s-1": 1, "s-2": 2}),
        ([CLAIM_1, (CLAIM_2, "Error: already claimed", True), (CLOSE_1, "locked", True), None], {"s-1": 4}),
        (["bd show s-1", "bd list", "echo bd update s-1 --claim"], {"no_evidence": 3}),
        ([(f"{CLAIM_1} | tail -1", "Error: database is locked", False), None], {"no_evidence": 2}),
        ([CLAIM_1, (f"{CLOSE_1} | cat", "cannot close s-1: blocked by open issues", False), None], {"s-1": 3}),
        ([(f"{CLAIM_1} --json && make test", '[{"id": "s-1"}]\nError 2', True), None], {"s-1": 2}),
        ([CLAIM_1, "bd update s-1 --status open", None], {"s-1": 2, "no_evidence": 1}),
        ([CLAIM_1, ("bd unclaim s-1 && false", "✓ Unclaimed s-1", True), None], {"s-1": 2, "no_evidence": 1}),
        ([CLAIM_1, ("bd defer s-1; make", "* Deferred s-1\nError 2", True), None], {"s-1": 2, "no_evidence": 1}),
        (
            [CLAIM_1, ("bd duplicate s-1 --of s-99 | cat", "Error: failed to resolve s-99: no issue", False), None],
            {"s-1": 3},
        ),
        ([CLAIM_1, "bd duplicate s-2 --of s-1", "bd supersede s-1 --with s-12", None], {"s-1": 3, "no_evidence": 1}),
        (
            [CLAIM_1, ("bd update $T --claim", "✓ Updated issue: s-2", False), "bd update $U --claim"],
            {"s-1": 1, "s-2": 1, "unknown_task": 1},
        ),
        (
            [CLAIM_1, (f"{CLOSE_1} --claim-next", "✓ Auto-claimed next ready issue: s-2", False), None],
            {"s-1": 1, "s-2": 2},
        ),
        (["bd update s-9 s-1 --status in_progress"], {"s-1": 1}),
        (["gt hook s-1", None, "gt done", None], {"s-1": 3, "no_evidence": 1}),
        (["gt done", CLAIM_1, "gt done", None, f"gt done && {CLAIM_2}", None], {"s-1": 2, "s-2": 2, "no_evidence": 2}),
        (["bd update s-1 s-2 --claim", None, CLOSE_1, None], {"ambiguous": 3, "s-2": 1}),
        ([CLAIM_1, "bd update s-m --claim", "bd update s-wisp-x --claim", "bd close s-wisp-x", None], {"s-1": 5}),
        ([{"branch": "s-1"}, None, CLAIM_2, CLOSE_2, None], {"s-1": 2, "s-2": 2}),
        ([{"branch": "s-1"}, CLAIM_2, "bd update s-404 --claim", None], {"s-2": 1, "unknown_task": 2}),
        ([CLAIM_1, CLOSE_1, None, CLAIM_1, None], {"s-1": 4, "no_evidence": 1}),
        ([{"cwd": "../shop-admin"}, CLAIM_1, {"cwd": "."}, None], {"outside": 1, "unknown_task": 1}),
    ],
)
def test_claims(swarm, steps, expected):
    swarm.session(*steps)
    assert swarm.costs() == expected


def test_a_session_with_many_claims_is_cut_at_each(swarm):
    swarm.session(*[CLAIM_1, CLOSE_1, None, CLAIM_2, None, CLOSE_2] * 12)
    assert swarm.costs() == {"s-1": 24, "s-2": 36, "no_evidence": 12}


def test_a_claim_reaches_into_the_window_and_now_leaves_out_later_calls(swarm):
    swarm.session(CLAIM_1, None, None, None, hours=35, minutes_apart=600)
    assert (swarm.costs("--days", 1), swarm.costs(now=ago(20))) == ({"s-1": 2}, {"s-1": 2})


def test_anothers_close_ends_a_claim_but_not_from_another_repository(swarm):
    swarm.session(CLAIM_1, None, None, None, minutes_apart=10)
    swarm.session(CLOSE_1, hours=9.9, cwd="../other")
    swarm.session(CLOSE_1, hours=9.6)
    assert swarm.costs() == {"s-1": 3, "no_evidence": 2, "outside": 1}


def test_a_claim_ends_an_hour_after_a_close_that_no_transcript_shows(project, swarm):
    project.track(closed("s-1", 9.9))
    swarm.session(CLAIM_1, None, None, minutes_apart=45)
    assert swarm.costs() == {"s-1": 2, "no_evidence": 1}


def test_branches_and_worktrees(swarm):
    for branch in ("fix/S-1_cart", "s-12", "s-1.2-b", "s-9/s-2", "s-1-and-s-2", "s-123", "news-1"):
        swarm.session(None, branch=branch)
    swarm.session(None, cwd=".claude/worktrees/s-2/src", branch="HEAD")
    swarm.session(None, cwd="../shop.worktrees/s-2")
    swarm.session(None, cwd=".worktrees/s-1", branch="s-2")
    swarm.session(None, cwd="docs/s-1")
    assert swarm.costs() == {"s-1": 1, "s-12": 1, "s-1.2": 1, "s-2": 3, "ambiguous": 2, "no_evidence": 3}


def test_sql_and_python_find_the_same_ids(project):
    known = ["s-1", "s-12", "s-1.2", "web-a1b", "my_app-7"]
    names = [
        f"{before}{id}{after}"
        for id in known
        for before in ("", "x", "a/", "a.", "a-")
        for after in ("", "0", ".3", ".x", "_y", "/z", "..")
    ]
    with project.agent().warehouse.read() as db:
        db.execute(sql("ids_in_names"))
        found = db.execute(
            "WITH n AS (SELECT unnest($names) AS name), t AS (SELECT unnest($known) AS id) FROM ids_in_names('n', 't')",
            names=names,
            known=known,
        ).fetchall()
    assert set(found) == {(name, id) for name in names for id in ids_in(name, known)}


def test_other_folders_count_where_they_are_worktrees_or_listed(project, swarm):
    project.git("init", "-q")
    project.git("commit", "-q", "--allow-empty", "-m", "Start")
    project.git("worktree", "add", "-q", "-b", "topic", "../trees-of-mine/s-2")
    for cwd in ("../trees-of-mine/s-2/src", "../clones/one/src", "../shop2"):
        swarm.session(None, cwd=cwd, branch="topic" if "trees" in cwd else "s-1")
    assert swarm.costs() == {"s-2": 1, "outside": 2}
    project.configure(repos=[{"path": ".", "folders": ["../clones/*"]}])
    assert swarm.costs() == {"s-2": 1, "s-1": 1, "outside": 1}


def test_an_agents_only_active_task_counts_in_a_folder_that_names_it(project, swarm):
    nux = {"assignee": "shop/polecats/nux"}
    project.track(
        closed("s-1", 7.5, started_at=ago(9.5), **nux),
        issue("s-2", "hooked", started_at=ago(8.5), **nux),
        issue("s-3", "in_progress", started_at=ago(20), assignee=project.root.parent.name),
        issue("s-4", "in_progress", started_at=ago(20), assignee="coder"),
    )
    swarm.session(None, None, None, None, None, cwd="polecats/nux/shop", minutes_apart=60)
    for cwd in (".", "polecats/nux-2", "coder", "src/coder", ".worktrees/coder-s-3"):
        swarm.session(None, cwd=cwd)
    assert swarm.costs() == {"s-1": 1, "s-2": 2, "s-3": 1, "s-4": 1, "no_evidence": 5}


def test_agents_of_one_name_are_told_apart_by_as_much_as_the_folder_gives(project, swarm):
    holders = ("north/polecats/nux", "south/polecats/nux", "south/crew/nux", "big-nux")
    project.track(*(issue(f"s-{n}", "hooked", started_at=ago(20), assignee=name) for n, name in enumerate(holders)))
    for cwd in ("north/polecats/nux/src", "crew/nux", ".worktrees/a_Big_Nux_b", "polecats/nux", "nux", "big/nuxt"):
        swarm.session(None, cwd=cwd)
    assert swarm.costs() == {"s-0": 1, "s-2": 1, "s-3": 1, "no_evidence": 3}


def test_a_subagent_keeps_the_task_that_its_parent_had_when_it_began(swarm):
    swarm.session(CLAIM_1, None, CLAIM_2, name="p", branch="s-12", minutes_apart=10)
    child = {"name": "p", "hours": 9.9, "minutes_apart": 10, "isSidechain": True}
    swarm.session(None, None, None, agentId="same-place", branch="s-12", **child)
    swarm.session(None, agentId="own-branch", branch="s-1.2", **child)
    swarm.session(None, "bd update s-12 --claim", agentId="own-claim", branch="scratch", **child)
    assert swarm.costs() == {"s-1": 6, "s-2": 1, "s-1.2": 1, "s-12": 1}
    assert swarm.costs("--since", ago(9.6)) == {"s-1": 1}


@pytest.mark.parametrize(("close", "kept"), [(CLOSE_1, 3), ("gt done", 3), (CLOSE_2, 4)])
def test_a_subagent_gives_up_its_parents_task_by_closing_it(swarm, close, kept):
    swarm.session(CLAIM_1, name="p")
    swarm.session(None, close, None, name="p", agentId="a", hours=9.9, isSidechain=True)
    assert swarm.costs()["s-1"] == kept


def test_codex_books_a_call_after_its_command_and_nested_subagents_inherit(project, swarm):
    def rollout(id, hours, *commands, parent=None):
        source = parent and {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
        records = [
            codex_line("session_meta", hours, id=id, cwd=str(project.root), source=source),
            codex_line("turn_context", hours, model="unit"),
        ]
        for number, command in enumerate(commands, start=1):
            at = hours - number / 60
            records += [
                codex_line(
                    "function_call", at, name="shell", call_id=f"c{number}", arguments=json.dumps({"cmd": command})
                ),
                codex_line("function_call_output", at, call_id=f"c{number}", output="Exit code: 0"),
                token_count((number * 10**6, 0, 0), (10**6, 0, 0), at - 0.001),
            ]
        project.write(f"codex/sessions/{id}.jsonl", lines(records))

    swarm.session(None)
    project.list_source("codex", "codex")
    rollout("top", 10, "ls", CLAIM_1, "ls", CLOSE_1, "ls")
    rollout("child", 9.96, "ls", parent="top")
    rollout("grandchild", 9, "ls", parent="child")
    rollout("ring", 9, "ls", parent="ring")
    assert swarm.costs() == {"s-1": 5, "no_evidence": 4}


def test_hermes_claims_count_though_its_calls_have_no_folder(project, swarm, hermes, hermes_state):
    swarm.session(None)
    hermes.run("h", calls=(), hours=6, profile="coder")
    for hours in (6, 5, 4):
        hermes.calls("h", (10, 10), hours=hours, cost=1)
    hermes_state.session("h", 3, (30, 30), 3, hours=(6, 4))
    hermes_state.tool("h", "c1", "terminal", {"command": CLAIM_1}, '{"exit_code": 0, "output": ""}', hours=4.99)
    assert swarm.costs() == {"s-1": 2, "no_folder": 1, "no_evidence": 1}
    assert swarm.costs("--profile", "coder") == {"s-1": 2, "no_folder": 1}


def test_a_link_covers_the_work_that_led_to_it_and_improves_when_the_task_turns_up(project, swarm):
    project.configure(repos=[{"path": ".", "github": "acme/shop"}])
    swarm.session(None, {"branch": "tidy"}, opens(7), None, {"branch": "other"}, None, opens(8), opens(7, "acme/docs"))
    assert swarm.costs() == {"pr_state_unknown": 6}
    project.track(closed("s-1", close_reason="Merged in PR #7"), issue("s-2", external_ref="gh-8"))
    assert swarm.costs() == {"s-1": 3, "s-2": 3}


def test_no_command_text_is_stored(project, swarm):
    swarm.session(f"{CLAIM_1} --notes hunter2", "git commit -m hunter2")
    assert swarm.costs() == {"s-1": 2}
    assert "hunter2" not in str([project.rows(f"FROM {table}") for (table,) in project.rows("SHOW TABLES")])


def test_a_simulated_swarm(tmp_path):
    swarm = Swarm(tmp_path.resolve() / "simulated", 1, NOW, 10)
    swarm.write(tasks=300)
    score = accuracy(swarm)
    assert score.right_of_attributed >= 99
    assert score.attributed_of_attributable >= 90


def test_no_session_of_a_task_is_left_out_when_the_ledger_is_narrowed_to_it(tmp_path):
    swarm = Swarm(tmp_path.resolve() / "simulated", 7, NOW, 10)
    swarm.write(tasks=40)
    with metrics_agent.open(repo=swarm.root, now=NOW).dataset(collect=SOURCES) as data:
        db = Attribution(data, Window(BEGINNING, NOW)).db
        tasks = db.rows(
            """SELECT task_id, list(DISTINCT (runtime, session_id)) AS sessions, list(DISTINCT evidence) AS evidence
               FROM entries JOIN ledger_sessions USING (session) WHERE task_id IS NOT NULL GROUP BY task_id"""
        )
        kept = [set(db.execute(task_sessions(db, task["task_id"], NOW)).fetchall()) for task in tasks]
        everything = db.value("SELECT count(*) FROM ledger_sessions")
    kinds = {kind for task in tasks for kind in task["evidence"]}
    assert kinds >= {"claim", "parent", "branch", "worktree", "assignment", "pr"}
    assert [task for task, own in zip(tasks, kept, strict=True) if not own >= set(task["sessions"])] == []
    assert min(map(len, kept)) < everything / 10


def test_a_release_by_a_session_outside_the_window_ends_a_claim(swarm):
    swarm.session(CLAIM_1, None, hours=50, minutes_apart=45 * 60)
    swarm.session("bd unclaim s-1", hours=40)
    assert swarm.costs("--days", 1) == {"no_evidence": 1}
