"""A report for every N merged pull requests and each closed epic, and none for history."""

import json

from tests.support.github_server import pull
from tests.support.project import ago, closed, issue
from tests.support.slack_server import shown


def stored(project):
    return [json.loads(path.read_text()) for path in sorted(project.history.glob("milestones/*.json"))]


def epic(id, hours_ago=None, **fields):
    return issue(id, issue_type="epic") if hours_ago is None else closed(id, hours_ago, issue_type="epic", **fields)


def test_a_closed_epic_is_reported_once_and_covers_the_time_since_the_last(project, slack_bot):
    old = epic("old", 3)
    project.run("collect", old, epic("a"), epic("b"), epic("c"))
    project.run("collect", old, epic("a", -1), epic("b"), epic("c", -1, close_reason="Duplicate"), hours_later=2)
    project.run("collect", old, epic("a"), epic("b"), hours_later=1)
    project.run("collect", old, epic("a", -4), epic("b", -4), closed("task", -4), closed("before", -1), hours_later=2)
    project.run("collect", hours_later=1)
    first, second = stored(project)
    assert [[each["id"] for each in report["milestone"]["epicsClosed"]] for report in (first, second)] == [["a"], ["b"]]
    assert (second["period"], second["window"]["start"]) == ("milestone", first["window"]["end"])
    assert second["throughput"]["tasksCompleted"] == 1
    assert len(slack_bot.posts) == 2
    assert "*Epic closed:* `b` Title of b" in shown(slack_bot.posts[1])


def test_every_tenth_merge_counts_and_the_rest_carry_over(project, github, slack_bot):
    github.pulls = [pull(number, 30, merged=5) for number in range(1, 26)]
    project.run("collect")
    totals = []
    for hour, count in enumerate((9, 4, 6, 22), start=1):
        github.pulls += [pull(100 * hour + number, 30, merged=0.5 - hour) for number in range(count)]
        project.run("collect", hours_later=1)
        totals.append([report["milestone"]["prsMerged"] for report in stored(project)])
    assert totals == [[], [10], [10], [10, 30]]
    assert "Another 10 PRs merged" in shown(slack_bot.posts[0])


def test_a_backfill_and_an_old_warehouse_fire_none(project, github, slack_bot):
    project.collect(epic("a"))
    github.pulls = [pull(number, 24 * 121, merged=24 * 120) for number in range(1, 30)]
    project.collect(epic("a", -1), hours_later=2)
    project.advance(days=3)
    project.agent().report(days=130)
    project.run("collect")
    assert (project.rows("SELECT count(*) FROM pull_requests"), stored(project), slack_bot.messages) == (
        [(29,)],
        [],
        [],
    )


def test_they_can_be_turned_off(project, github):
    project.write("schedules.yaml", "milestones: {prs_merged: 0, epic_closed: false}")
    project.run("collect", epic("a"))
    github.pulls = [pull(number, 30, merged=-0.5) for number in range(1, 30)]
    project.run("collect", epic("a", -0.5, updated_at=ago(-0.5)), hours_later=1)
    assert stored(project) == []
