"""Text that must not be kept is not stored, and is erased from what an earlier version stored."""

import json

import duckdb
import pytest

from collectors.agent_logs.parsing.task_commands import assignees, task_actions
from collectors.common.secrets import without_credentials
from metrics_agent.warehouse import schema
from tests.support.project import issue
from tests.support.telemetry import assistant, result

URLS = {
    "https://me:hunter2@jira.test/T-1": "https://[hidden]@jira.test/T-1",
    "https://hunter2@git.test/a/b/pull/7": "https://[hidden]@git.test/a/b/pull/7",
    "Fix postgres://me:hun/ter#2@x@db.test:5432/shop now": "Fix postgres://[hidden]@db.test:5432/shop now",
    "redis://:hunter2@db.test": "redis://[hidden]@db.test",
    "https://a.test/1?page=2&Private_Token=hunter2#top": "https://a.test/1?page=2&Private_Token=[hidden]#top",
    "https://a.test/?X-Amz-Signature=hunter2&sig=hunter2": "https://a.test/?X-Amz-Signature=[hidden]&sig=[hidden]",
    "https://hooks.slack.com/services/T1/B1/hunter2": "https://hooks.slack.com/services/[hidden]",
}
HARMLESS = ["gh-7", "http://localhost:3000/@me", "https://a.test?author=me@b.test", "https://a.test/x and me@b.test"]
KEY = "sk-ant-api03-hunter2hunter2hunter2"


@pytest.mark.parametrize(("given", "stored"), [*URLS.items(), *zip(HARMLESS, HARMLESS, strict=True)])
def test_a_url_loses_its_credentials_and_nothing_else(given, stored):
    assert without_credentials(given) == without_credentials(stored) == stored


def test_only_ids_and_names_are_taken_from_a_command():
    assert task_actions('gt done --issue "a hunter2"; gt done --issue=s-1') == [("close", None), ("close", "s-1")]
    assert task_actions(f"bd close {KEY} s-2") == [("close", "s-2")]
    command = f"bd update s-1 -a 'a hunter2'; bd update s-2 -a rig/crew/max; bd update s-3 -a {KEY}"
    assert assignees(command) == {"s-1": "[hidden]", "s-2": "rig/crew/max", "s-3": "[hidden]"}


def test_the_upgrade_erases_what_was_stored_from_every_file_and_old_exports_are_cleaned(project, claude):
    texts = [*URLS, *HARMLESS]
    calls = [("t1", "Bash", {"command": "gt done --issue s-1"}), ("t2", "Bash", {"command": "gt done --issue s-2"})]
    claude(assistant("m1", tools=calls), result("t1"))
    project.collect(*(issue(f"s-{n:02}", title=text, external_ref=text) for n, text in enumerate(texts)))
    issues = "SELECT title, external_ref FROM issue_versions ORDER BY id"
    clean = [(text, text) for text in (*URLS.values(), *HARMLESS)]
    assert project.rows(issues) == clean

    warehouse = project.agent().warehouse
    with warehouse.write() as db:
        for column in ("title", "external_ref"):
            db.execute(f"UPDATE issue_versions SET {column} = $texts[id[3:]::INTEGER + 1]", texts=texts)
        db.execute("UPDATE session_events SET task_id = 'a hunter2', assignee = 'a hunter2'")
        db.execute("UPDATE file_cursors SET state = replace(state, 's-2', 'a hunter2')")
        db.execute(
            "INSERT INTO report_rows VALUES ('shop', 'daily', 'key', '2026-01-07', 'live', false, $body)",
            body=json.dumps({"titles": texts}),
        )
    assert project.cli("export", "--to", project.root / "old", "--no-collect").code == 0
    before = next(n for n, script in enumerate(schema.MIGRATIONS) if "erase_text" in script.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[: before + 1])
        with duckdb.connect(warehouse.path) as old:
            old.execute(f"DELETE FROM schema_migrations WHERE version > {before}")
            old.execute("CREATE TABLE plain AS FROM reports; DROP VIEW reports; DROP TABLE report_rows")
            old.execute("ALTER TABLE plain RENAME TO reports")
        assert b"hunter2" in warehouse.path.read_bytes()
        assert project.rows(issues) == clean
        assert project.rows("SELECT kind, task_id, assignee FROM session_events") == [("close", None, "[hidden]")]
        assert json.loads(project.rows("SELECT body FROM reports")[0][0])["titles"] == [text for text, _ in clean]
    assert [file for file in warehouse.folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()] == []

    (manifest,) = project.root.glob("old/_machines/*.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"schema_version": before}))
    warehouse.path.unlink()
    assert (project.cli("restore", "--from", project.root / "old").code, project.rows(issues)) == (0, clean)
