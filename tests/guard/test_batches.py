"""The hook and the watch agree on what is a batch of honest work, and what is a loop."""

from datetime import timedelta

from benchmarks.planted_loops import Call, claude_records, shell
from metrics_agent.jobs.watch import watch
from tests.support.project import NOW

BATCHES = {
    "planning": lambda n: shell(f"bd create 'Step {n}' -p 2", f"Created issue: s-{n}"),
    "ordering": lambda n: shell(f"bd dep add s-{n} s-{n + 1}", "Added dependency"),
    "triage": lambda n: shell(f"gh issue edit {n} --add-label bug", "ok"),
    "renaming": lambda n: shell(f"git mv old/{n}.py new/{n}.py", ""),
    "moving": lambda n: shell(f"cd src && mv old/{n}.py new/", ""),
    "tickets": lambda n: Call("mcp__linear__update_issue", {"id": n}, "ok"),
    "checklist": lambda n: Call("TaskCreate", {"subject": f"Step {n}"}, "Created"),
}
LOOPS = {
    "same": lambda n: shell("bd create 'Step' -p 2", f"Created issue: s-{n}"),
    "failing": lambda n: shell(f"gh issue edit {n} --add-label bug", "HTTP 401", True),
    "retrying": lambda n: shell(f"rm -rf build; curl localhost/job?try={n}", "pending"),
    "asking": lambda n: Call("mcp__ci__get_job", {"attempt": n}, "pending"),
}


def test_a_batch_of_different_changes_is_work(guarded, project):
    for name, call in (BATCHES | LOOPS).items():
        guarded.append(name, *claude_records(name, [call(n) for n in range(20)], NOW - timedelta(minutes=3), 6, 0.003))
    watch(project.agent())
    assert {name for name in BATCHES | LOOPS if guarded.stop(name)} == set(LOOPS)
    assert {name for (name,) in project.rows("SELECT id FROM alert_states")} == {f"runaway_session:{n}" for n in LOOPS}


def test_each_session_is_told_once_that_it_is_not_checked(guarded):
    guarded.file.write_text("guard: {session_usd: ten}")
    assert [bool(guarded.ask(session)) for session in ("a", "b", "a", "b")] == [True, True, False, False]
