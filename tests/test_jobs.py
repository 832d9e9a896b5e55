"""`run` and `backfill`, and the JSON history that they write."""

import json
import shutil

import jsonschema

from tests.support.needs import ROOT
from tests.support.project import ago, closed, issue, many
from tests.support.slack_server import shown


def stored(project, name):
    return json.loads((project.history / name).read_text())


def agent_lines(project, name):
    return [json.loads(line) for line in (project.history / f"agents/{name}.jsonl").read_text().splitlines()]


def test_slots_are_stored_under_their_names_and_fit_the_published_schema(project):
    project.track(
        closed("in-slot", 4, assignee="coder"),
        closed("after-slot", 2),
        closed("last-week", 72, created_at=ago(days=5), assignee="coder"),
    )
    assert [project.cli("run", period).code for period in ("daily", "weekly", "daily")] == [0, 0, 0]
    daily, weekly = stored(project, "daily/2026-01-07.json"), stored(project, "weekly/2026-W01.json")
    assert daily["window"] == {"start": "2026-01-06T09:00:00Z", "end": "2026-01-07T09:00:00Z", "timezone": "UTC"}
    assert (daily["swarm"]["tasksCompletedLast24h"], weekly["throughput"]["tasksCompleted"]) == (1, 1)
    assert [line["periodKey"] for line in agent_lines(project, "coder")] == ["2026-W01", "2026-01-07"]
    for report in (daily, weekly):
        jsonschema.validate(report, json.loads((ROOT / "docs/report.schema.json").read_text()))


def test_the_collection_just_after_a_slot_stands_for_it(project):
    project.collect(issue("a"))
    project.advance(hours=21, seconds=2)
    project.track(issue("a", labels=["human"]), issue("b", created_at=ago(-21, seconds=-1)))
    assert project.run().report.swarm.waiting_for_human == 1


def test_report_and_a_dry_run_write_and_send_nothing(project, slack_bot):
    project.track(closed("a", 5))
    assert project.cli("report").code == 0
    result = project.cli("run", "daily", "--dry-run")
    assert "BEADS Daily Metrics - 2026-01-07" in result.out
    assert (result.code, project.history.exists(), slack_bot.messages) == (0, False, [])


def test_history_is_private_until_the_team_says_otherwise(project):
    project.track(closed("a", 5))
    project.cli("run", "daily")
    assert (project.history / ".gitignore").read_text().endswith("\n*\n")
    (project.history / ".gitignore").unlink()
    project.cli("run", "weekly")
    assert not (project.history / ".gitignore").exists()


def test_any_assignee_gets_a_file_of_its_own_inside_the_folder(project):
    names = ["../x", "../../x", "/etc/x", "x", "X", "..", "名前", "a" * 400]
    project.track(*(closed(f"t{number}", 5, assignee=name) for number, name in enumerate(names)))
    before = set(project.root.rglob("*"))
    assert project.cli("run", "daily").code == 0
    files = list((project.history / "agents").iterdir())
    assert sorted(json.loads(file.read_text())["agentType"] for file in files) == sorted(names)
    assert len({file.name.lower() for file in files}) == len(names)
    assert all(path.is_relative_to(project.history) for path in set(project.root.rglob("*")) - before)


def test_an_unwritable_history_does_not_stop_slack(project, slack_bot):
    project.track(closed("a", 5))
    project.write(".beads/metrics", "a file in the way")
    result = project.cli("run", "daily")
    assert (result.code, len(slack_bot.posts)) == (3, 1)
    assert "Cannot write to" in result.err


def test_a_rerun_during_a_fault_keeps_the_good_report(project):
    project.track(closed("a", 5))
    project.cli("run", "daily")
    good = stored(project, "daily/2026-01-07.json")
    project.track("garbage")
    assert (project.cli("run", "daily").code, stored(project, "daily/2026-01-07.json")) == (3, good)


def test_backfill_rebuilds_the_past_keeps_live_reports_and_never_posts(project, slack_bot):
    project.track(closed("a", 5), closed("b", 53, created_at=ago(days=5), assignee="coder"))
    project.cli("run", "daily")
    live, posted = stored(project, "daily/2026-01-07.json"), len(slack_bot.messages)
    project.track(closed("a", 5), closed("found-later", 6), closed("b", 53, created_at=ago(days=5), assignee="coder"))
    for _ in range(2):
        result = project.cli("backfill", "--since", "2026-01-05", "--json").json
    assert result["written"] == ["daily/2026-01-05.json", "daily/2026-01-06.json", "weekly/2026-W01.json"]
    assert (stored(project, "daily/2026-01-07.json"), len(slack_bot.messages)) == (live, posted)
    rebuilt = stored(project, "daily/2026-01-05.json")
    assert (rebuilt["origin"], rebuilt["throughput"]["tasksCompleted"], rebuilt["swarm"]["activeTasks"]) == (
        "backfill",
        1,
        None,
    )
    assert len(agent_lines(project, "coder")) == 1

    shutil.rmtree(project.history)
    project.cli("backfill", "--days", "1")
    assert stored(project, "daily/2026-01-07.json") == live


def test_backfill_keeps_a_live_file_that_the_warehouse_does_not_know(project):
    project.track(closed("a", 5))
    project.cli("run", "daily")
    shutil.rmtree(project.agent().config.state_dir)
    assert project.cli("backfill", "--days", "1", "--json").json["kept_live"] == ["daily/2026-01-07.json"]


def test_a_late_job_shows_the_state_when_it_ran_and_stores_the_slots_as_unknown(project, slack_bot):
    project.track(*many(12, status="blocked"), issue("touched", updated_at=ago(1)))
    project.run()
    report = stored(project, "daily/2026-01-07.json")
    assert (report["swarm"]["blockedTasks"], report["stateWhenRun"]["status"]) == (None, "critical")
    assert "12 tasks are blocked" in shown(slack_bot.posts[0])
    assert "2026-01-07 12:00, when this job ran" in shown(slack_bot.replies[0])


def test_a_month_old_collection_never_reads_as_healthy(project):
    project.collect(issue("a"))
    project.advance(days=30)
    project.track(*many(12, status="blocked", updated_at=ago(days=-9)), issue("a", updated_at=ago(1, days=-30)))
    report = project.run().report
    assert (report.status, report.as_shown().status) == ("unknown", "critical")
