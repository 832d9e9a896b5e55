"""Reading the tracker from its files."""

import codecs
import json

import pytest

from collectors.beads.close_reasons import outcome, pull_requests
from tests.support.project import ago, closed, ids, issue, lines

CLEAN = lines([issue("a", title="Café"), closed("b"), issue("c", blocked_by=["a"])])


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        ("\n\n" + CLEAN.replace("\n", "\n  \n")).encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\\u00e9", "é").encode("cp1252"),
        CLEAN.rstrip().encode(),
    ],
    ids=["bom", "crlf", "cr", "blank-lines", "utf-16", "cp1252", "no-final-newline"],
)
def test_the_way_a_file_was_saved_changes_nothing(project, content):
    project.write(".beads/issues.jsonl", CLEAN)
    assert project.collect()["beads"].changes == 3
    project.write(".beads/issues.jsonl", content)
    again = project.collect()["beads"]
    assert (again.outcome, again.changes, again.skipped) == ("ok", 0, 0)


def test_bad_lines_are_counted_and_placed(project):
    project.track("<<<<<<< HEAD", issue("a"), "=======", '{"id": "b", "sta', ">>>>>>> theirs", "[1]", {"title": "x"})
    result = project.cli("report", "--json")
    source = result.json["sources"][0]
    assert (result.code, source["skipped"], result.json["swarm"]["pendingTasks"]) == (0, 6, 1)
    assert source["problems"][2] == ".beads/issues.jsonl:4: not a JSON object"
    assert ".beads/issues.jsonl:1: merge conflict marker" in result.err


def test_repeated_ids_keep_the_newest_whichever_side_it_is_on(project):
    report = project.report(
        closed("a", updated_at=ago(1)),
        issue("b", updated_at="2026-01-07T10:00:00Z"),
        issue("a", updated_at=ago(5)),
        closed("b", updated_at="2026-01-07T03:00:00-08:00"),
    )
    assert (report.throughput.tasks_completed, report.swarm.pending_tasks, report.source("beads").merged) == (2, 0, 2)
    assert ".beads/issues.jsonl:3: repeats id a" in report.source("beads").detail


def test_the_issue_file_is_chosen_by_name(project):
    for decoy in ("gates.jsonl", "beads.left.jsonl", "issues.jsonl.new"):
        project.write(f".beads/{decoy}", lines([issue("x"), issue("y"), issue("z")]))
    project.write(".beads/metadata.json", '{"jsonl_export": "missing.jsonl"}')
    project.write(".beads/beads.jsonl", lines([issue("old-1"), issue("old-2")]))
    assert project.report().swarm.pending_tasks == 2
    report = project.report(issue("a"))
    assert (report.swarm.pending_tasks, report.source("beads").origin) == (1, ".beads/issues.jsonl")


@pytest.mark.parametrize("content", ["version https://git-lfs.github.com/spec/v1\n", '{"gate": 1}\n', "", None])
def test_a_file_without_issues_fails_and_history_stays(project, content):
    project.collect(closed("a"), issue("b"))
    project.write(".beads/config.yaml", "")
    path = project.write(".beads/issues.jsonl", content or "")
    if content is None:
        path.unlink()
    report = project.report()
    assert (report.source("beads").state, report.status) == ("failed", "unknown")
    assert "bd export" in report.source("beads").detail
    assert (report.throughput.tasks_completed, report.swarm.pending_tasks) == (1, 1)


def test_a_garbled_file_on_the_first_run_is_an_error(project):
    project.track("not json")
    result = project.cli("report")
    assert (result.code, result.out) == (1, "")
    assert ".beads/issues.jsonl has content but no valid issue" in result.err


def test_an_absent_file_is_no_quiet_week(project):
    project.write(".beads/metadata.json", '{"backend": "dolt"}')
    result = project.cli("report", "weekly")
    assert result.code == 1
    assert "No issue file" in result.err


def test_an_empty_file_counts_nothing_and_vouches_for_nothing(project):
    project.track()
    report = project.report()
    assert (report.swarm.pending_tasks, report.status) == (0, "unknown")


def test_an_issue_whose_line_is_damaged_or_cut_off_keeps_its_last_state(project):
    project.collect(issue("a"), issue("b", "blocked"), issue("c", "blocked"), issue("deleted", "blocked"))
    assert project.report(issue("a"), '{"id":"b","ti', issue("c", "blocked")).swarm.blocked_tasks == 2
    project.write(".beads/issues.jsonl", lines([issue("a")]) + '{"i')
    assert project.report().swarm.blocked_tasks == 2


def test_a_time_decades_ahead_does_not_keep_a_file_fresh(project):
    old = {"created_at": ago(days=30)}
    assert (
        project.report(issue("a", **old), issue("b", updated_at="2099-01-01", **old)).source("beads").state == "stale"
    )


def test_custom_statuses_are_told(project):
    report = project.report(issue("a", "In-Progress"), issue("b", "review"))
    assert (report.swarm.active_tasks, "review: 1" in report.source("beads").detail) == (1, True)


def test_fields_that_the_report_does_not_use_never_drop_a_record(project):
    report = project.report(
        issue("a", comments=[{"id": 1, "text": "x"}]),
        issue("b", comments=[{"id": "0b9c3f4e-uuid", "text": "x"}], metadata={"deep": [1]}, priority="high"),
        issue(
            "c", labels=None, dependencies=None, due_at="soon", title="half \ud83d", created_at="0001-01-01T00:00:00Z"
        ),
    )
    assert (report.swarm.pending_tasks, report.source("beads").skipped) == (3, 0)


def test_memories_are_skipped_quietly_and_typed_issues_kept(project):
    report = project.report({"_type": "memory", "key": "k", "value": "v"}, issue("a", _type="issue"))
    assert (report.swarm.pending_tasks, report.source("beads").skipped) == (1, 0)


def test_a_backup_is_joined_with_its_other_tables(project):
    raw = {"ephemeral": 0, "pinned": 0, "assignee": None, "closed_at": None, "defer_until": ""}
    project.write(
        ".beads/backup/issues.jsonl", lines([issue(name, **raw) for name in "abc"] + [issue("w", ephemeral=1)])
    )
    project.write(".beads/backup/labels.jsonl", lines([{"issue_id": "c", "label": "waiting:human"}]))
    project.write(
        ".beads/backup/dependencies.jsonl", lines([{"issue_id": "b", "depends_on_id": "a", "type": "blocks"}])
    )
    report = project.report()
    assert (report.swarm.pending_tasks, report.swarm.blocked_tasks, ids(report.tasks.waiting_for_human)) == (
        2,
        1,
        ["c"],
    )


def test_a_redirect_is_followed_unless_its_target_is_missing(project):
    project.track(issue("own"))
    project.write(".beads/redirect", "# moved\nelsewhere/.beads\n")
    assert project.report().swarm.pending_tasks == 1
    project.write("elsewhere/.beads/issues.jsonl", lines([issue("a"), issue("b")]))
    assert project.report().swarm.pending_tasks == 2


def test_repeated_history_lines_give_one_start(project):
    def start(entry_id, hours):
        change = {"field": "status", "old_value": "open", "new_value": "in_progress"}
        return {"id": entry_id, "kind": "field_change", "created_at": ago(hours), "issue_id": "a", "extra": change}

    project.write(".beads/interactions.jsonl", lines([start("i2", 3), start("i1", 4)] * 2))
    work = project.report(closed("a", 2)).throughput.work_time
    assert (work.n, work.mean_minutes) == (1, 120)


@pytest.mark.parametrize(
    ("field", "time", "told"),
    [("status.", ago(3), "its field is not `status`"), ("status", "7/1/26 09:00", "not an ISO 8601 time")],
)
def test_a_logged_start_that_cannot_be_read_is_told(project, field, time, told):
    entry = {"created_at": time, "issue_id": "a", "extra": {"field": field, "new_value": "in_progress"}}
    project.write(".beads/interactions.jsonl", lines([entry]))
    report = project.report(closed("a", 2))
    assert (report.throughput.work_time.n, told in report.source("beads").detail) == (0, True)


def test_event_times_are_not_subtracted_from_issue_times(project):
    event = {
        "issue_id": "a",
        "event_type": "status_changed",
        "new_value": '{"status":"in_progress"}',
        "created_at": ago(7),
    }
    project.write(".beads/backup/events.jsonl", lines([event]))
    project.write(".beads/backup/issues.jsonl", lines([closed("a", 2)]))
    assert project.report().throughput.work_time.n == 0


def test_no_content_is_stored(project):
    hidden = "correct-horse-battery"
    project.write(".beads/knowledge/facts.jsonl", lines([{"fact": hidden, "recommendation": hidden}]))
    project.collect(
        closed("a", description=hidden, notes=hidden, close_reason=hidden, owner=hidden, comments=[{"text": hidden}]),
        {"_type": "memory", "value": hidden},
    )
    tables = [name for (name,) in project.rows("SHOW TABLES")]
    stored = json.dumps([project.rows(f"FROM {name}") for name in tables], default=str)
    assert "Title of a" in stored
    assert hidden not in stored


@pytest.mark.parametrize(
    ("expected", "reasons"),
    {
        "failed": ["Failed: tests", "abandoned", "Aborted by the witness", "Closed as failed"],
        "dropped": [
            "Duplicate of x",
            "superseded: y",
            "Obsoleted by z",
            "Stale/spurious",
            "won't fix",
            "Closed as wontfix",
            "Invalid: no",
            "Wrong repo",
            "Cancelled by user",
            "Duplicate of x, fixed there",
            "Obsolete since it was removed",
            "No longer needed now that x",
        ],
        "completed": [
            None,
            "Closed",
            "Fixed the failed test",
            "Timeout error handled",
            "Failover added",
            "Failed tests fixed",
            "Stale cache bug fixed in abc",
            "Cancelled orders are now refunded",
            "stale-open: landed",
            "Invalid input is now rejected",
            "Duplicate detection added",
            "Dropped the old index",
        ],
    }.items(),
)
def test_only_the_opening_words_of_a_close_reason_count(expected, reasons):
    assert {reason: outcome(reason) for reason in reasons} == dict.fromkeys(reasons, expected)


def test_more_dropped_reasons_can_be_configured(project):
    project.configure(beads={"dropped_reasons": ["^Parked"]})
    assert project.report(closed("a", close_reason="Parked for now")).throughput.tasks_dropped == 1


def test_pull_request_numbers_are_taken_from_a_close_reason():
    assert pull_requests("PR #7 merged, see https://example.com/a/b/pull/12; fixes #99; PR 3 of 4") == ("#7", "a/b#12")
