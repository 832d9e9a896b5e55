from datetime import timedelta, timezone

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.beads import collector
from collectors.beads.close_reasons import outcome, pull_requests
from collectors.beads.records import Issue, parse_issues
from collectors.beads.settings import BeadsSettings
from collectors.beads.workspace import Workspace, find_beads_dir
from collectors.common.reading import Problems
from tests.parsers.strategies import damaged, in_any_case, moments, strung, task_ids
from tests.support.project import NOW, ago, closed, issue, lines

FULL = closed("a", blocked_by=["b"], labels=["x"], comments=[{}], close_reason="PR #1", assignee="me", pinned=True)
OPENINGS = {
    "Failed": "failed",
    "abandoned": "failed",
    "Duplicate": "dropped",
    "won't fix": "dropped",
    "Done": "completed",
}


def parse(*records):
    problems = Problems()
    return parse_issues(enumerate(records, start=1), "f", BeadsSettings(), problems), problems


@given(damaged(FULL))
def test_junk_in_a_field_gives_a_storable_issue_or_a_counted_skip(record):
    issues, problems = parse(issue("other"), record)
    assert len(issues) + problems.skipped == 2
    assert not problems.skipped or (record["id"], record["status"]) != ("a", "closed")
    assert msgspec.json.decode(msgspec.json.encode(issues), type=dict[str, Issue]) == issues


@given(
    moments,
    st.integers(-48, 56),
    in_any_case("in_progress") | in_any_case(" in-progress "),
    st.permutations(["a", "B", "b"]),
)
def test_offsets_letter_case_and_the_order_of_labels_change_nothing(moment, quarters, status, labels):
    local = moment.astimezone(timezone(timedelta(minutes=15 * quarters))).isoformat()
    found = parse(issue("a", status, created_at=local, labels=labels))[0]["a"]
    assert (found.created_at, found.status, found.labels) == (moment, "in_progress", ("a", "b"))


@given(st.lists(st.tuples(task_ids, st.integers(0, 99)), max_size=8))
def test_the_newest_copy_wins_in_any_order(copies):
    issues, problems = parse(*(issue(id, updated_at=ago(hours), priority=hours) for id, hours in copies))
    assert {id: found.priority for id, found in issues.items()} == dict(sorted(copies, reverse=True))
    assert problems.merged == len(copies) - len(issues)


@given(
    st.sampled_from(["", "Closed as ", "closing: ", "**", "✅ "]),
    st.sampled_from(list(OPENINGS)),
    st.sampled_from([str, str.upper, str.lower]),
    strung(*OPENINGS, "fixed", "now", "x", "\n", between=" "),
)
def test_what_follows_the_opening_and_a_colon_never_changes_the_outcome(lead, opening, case, rest):
    assert outcome(case(f"{lead}{opening}: {rest}")) == OPENINGS[opening]


@given(
    st.dictionaries(
        st.integers(1, 999_999),
        st.sampled_from(["PR #{0}", "pull request {0}", "issue #{0}", "PR #{0} (https://h/A/b/pull/{0})"]),
        max_size=4,
    )
)
def test_each_pull_request_is_found_once_and_no_issue(mentions):
    reason = ", ".join(form.format(number) for number, form in mentions.items())
    expected = [f"{'a/b' * ('/' in form)}#{number}" for number, form in mentions.items() if "issue" not in form]
    assert pull_requests(reason) == tuple(sorted(expected))


def test_the_log_of_changes_is_read_in_any_case_and_its_bad_lines_are_told(project):
    start = {"issue_id": "a", "created_at": ago(), "extra": {"field": "Status ", "new_value": "In-Progress"}}
    project.track(issue("a"))
    project.write(".beads/interactions.jsonl", lines([start, "{},"]))
    reading = collector.read(Workspace(project.beads, 1), BeadsSettings(), {}, NOW)
    assert (reading.batches[0].rows[0].started_at, reading.problems.skipped) == (NOW, 0)
    assert ".beads/interactions.jsonl:2: not a JSON object; remove the last comma" in reading.note


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_small_side_files_in_any_encoding(project, encoding):
    for name, text in {
        "redirect": "café\r\n",
        "metadata.json": '{"backend": "dolt"}',
        ".local_version": "0.62.0",
    }.items():
        project.write(f".beads/{name}", text.encode(encoding))
    (project.root / "café").mkdir()
    workspace = Workspace(project.beads, 1)
    assert (find_beads_dir(project.root).name, workspace.uses_dolt(), workspace.bd_version()) == (
        "café",
        True,
        "0.62.0",
    )
