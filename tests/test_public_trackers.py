"""The main job on real trackers, against what the real bd said of them."""

import json
import shutil
from datetime import datetime

import pytest

from metrics_agent.metrics.tasks.swarm import SwarmState
from tests.support.needs import shared
from tests.support.project import ids

# Each with the day after its newest record.
TRACKERS = {
    "Dicklesworthstone__beads_viewer": "2025-11-28",
    "gastownhall__beads": "2026-01-11",
    "gastownhall__beads--conflict": "2025-10-17",
    "grafana__wiresmith": "2026-07-16",
    "pureclaw__pureclaw": "2026-03-11",
    "steveyegge__gastown": "2026-01-08",
}


def copy_of(project, name):
    shutil.copytree(
        shared(f"data/beads/{name}/.beads"), project.beads, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    project.beads.chmod(0o755)


@pytest.mark.parametrize("name", TRACKERS)
def test_ready_and_blocked_ids_agree_with_bd(project, name):
    oracle = json.loads(shared(f"data/beads/{name}/oracle.json").read_text())
    copy_of(project, name)
    agent = project.agent()
    collection = agent.collect("beads")[0]
    with agent.dataset() as data:
        state = SwarmState(
            data,
            collection,
            datetime.fromisoformat(oracle["evaluated_on"] + "T00:00Z"),
        )
    assert sorted(ids(state.ready)) == oracle["bd"]["ready_ids"]
    assert sorted(state.graph.blocked) == oracle["bd"]["blocked_ids"]
    assert dict(project.rows("SELECT status, count(*) FROM issues GROUP BY status")) == oracle["bd"]["by_status"]


@pytest.mark.parametrize(("name", "day"), [*TRACKERS.items(), ("ethiclab__easy-proxy", "2026-05-19")])
def test_the_main_job_runs(project, slack_bot, name, day):
    copy_of(project, name)
    assert [project.cli("run", period, now=f"{day}T09:00Z").code for period in ("daily", "weekly")] == [0, 0]
    assert len(slack_bot.posts) == 2
    for output_format in ("text", "html"):
        assert "None" not in project.cli("report", "weekly", "--no-collect", "--format", output_format, now=day).out


def test_a_real_week_equals_a_plain_count_of_its_file(project):
    copy_of(project, "steveyegge__gastown")
    records = map(json.loads, (project.beads / "issues.jsonl").read_text().splitlines())
    work = [
        record
        for record in records
        if record["issue_type"] in ("task", "bug", "feature", "chore") and not record["title"].startswith("Digest: ")
    ]
    weeks = [
        datetime.fromisoformat(record["closed_at"]).utctimetuple()[:3]
        for record in work
        if record["status"] == "closed"
    ]
    expected = sum((2025, 12, 29) <= day <= (2026, 1, 4) for day in weeks)
    assert project.report(period="weekly", week="2026-W01").throughput.tasks_closed == expected > 100


@pytest.mark.parametrize(("name", "facts"), [("ethiclab__easy-proxy", 5), ("pureclaw__pureclaw", 0)])
def test_template_samples_are_not_facts(project, name, facts):
    copy_of(project, name)
    assert project.report(now="2026-12-01").knowledge.total_facts == facts


def test_the_idle_claim_that_holds_up_work_comes_first_and_init_does_not_make_it_green(project):
    copy_of(project, "steveyegge__gastown")
    now = "2026-01-10T04:00Z"
    project.cli("init", now=now)
    report = project.cli("report", "--json", now=now).json
    assert (report["status"], [alert["rule"] for alert in report["alerts"]]) == ("warning", ["stalled_tasks"])
    assert (report["needsYou"][0]["id"], report["needsYou"][0]["holdsUp"]) == ("gt-zmznh", 7)
    assert not [need for need in report["needsYou"] + report["moreNeeds"] if need["title"].endswith("Handoff")]
