"""What a release stored opens whole, and what it offered is still offered."""

import json
import sqlite3
from contextlib import closing

import duckdb
import msgspec
import pytest
import yaml
from metrics_agent_runtime import Runtime

import metrics_agent
from metrics_agent.fleet.manifest import TABLES
from metrics_agent.warehouse.archive import Archive
from tests.compatibility import renders, samples, surface, tour
from tests.support.slack_server import shown

# These are worked out anew whenever prices or formulas change.
DERIVED = ("session_facts", "model_prices", "derivations", "changed_sessions", "schema_migrations")


@pytest.fixture(params=samples.RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def config(release, tmp_path):
    return samples.unpack(release, tmp_path)


@pytest.fixture
def released(release, tmp_path):
    return samples.unpack_templates(release, tmp_path / "released")


@pytest.fixture
def phrases(release):
    return tour.recorded_phrases(samples.interface(release))


def holds(whole, part):
    """Keys may have been added."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def failing_mixes(seen, released, changed):
    """Tries all the released templates, each of them among ours, and each of ours among them."""
    for render in seen if changed else ():
        mixes = {"all": released}
        for name in render.repeat() & changed:
            mixes[f"only {name}"] = {name: released[name]}
            mixes[f"all but {name}"] = {other: file for other, file in released.items() if other != name}
        for mix, overrides in mixes.items():
            try:
                render.repeat(overrides)
            except Exception as error:
                yield f"{render.name}, with {mix} overridden: {error!r}"


def test_this_version_is_recorded():
    assert (samples.FOLDER / metrics_agent.__version__ / samples.STORED).exists(), "run `make release`"


def test_every_command_option_setting_route_and_key_is_still_offered(release, config):
    offered = surface.declared(metrics_agent.open(config)) | surface.replied(config)
    assert sorted(line for line in samples.interface(release) - offered if not line.startswith(tour.KINDS)) == []


def test_every_template_page_gauge_and_phrase_is_still_offered(release, config, phrases, released, tmp_path):
    wanted = samples.interface(release)
    seen, offered = tour.shown(config, phrases, released, wanted)
    lost = {line for line in wanted - offered if line.startswith(tour.KINDS)}
    lost.update(failing_mixes(seen, released, samples.changed_templates(release)))
    # What this release added must also work with the files that users copied from earlier ones.
    for earlier in samples.RELEASES[: samples.RELEASES.index(release)]:
        files = samples.unpack_templates(earlier, tmp_path / earlier.name)
        added = {render.name: render for render in reversed(seen) if render.name not in files}
        lost.update(failing_mixes(added.values(), files, samples.changed_templates(earlier)))
    assert sorted(lost) == []
    assert sorted(released.keys() - {name for render in seen for name in render.repeat(released)}) == []


@pytest.mark.parametrize(
    "release", list(filter(samples.changed_templates, samples.RELEASES)), ids=lambda release: release.name
)
def test_the_released_templates_are_used_as_overrides(release, config, released, tmp_path):
    with renders.watching() as seen:
        tour.show_reports(config, templates_dir=str(tmp_path / "released"))
    # Pages and replies that are newer than the release have no template in it.
    filled = {render.environment.get_template(render.name).filename for render in seen if render.name in released}
    assert set() < filled <= set(map(str, released.values()))


def test_the_configuration_means_what_it_says(config):
    loaded = metrics_agent.open(config).config
    for name, settings in zip(samples.SETTINGS, (loaded.settings, loaded.schedule), strict=True):
        assert holds(msgspec.to_builtins(settings), yaml.safe_load(config.with_name(name).read_text()))


def test_the_warehouse_keeps_every_row(config, tmp_path):
    with duckdb.connect(tmp_path / "state/warehouse.duckdb", read_only=True) as connection:
        columns = "SELECT table_name, list(column_name) FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid) GROUP BY ALL"
        queries = [
            f"SELECT COLUMNS({names}) FROM {table} ORDER BY ALL"
            for table, names in connection.execute(columns).fetchall()
            if table not in DERIVED
        ]
        stored = {query: connection.execute(query).fetchall() for query in queries}
    assert [query for query, rows in stored.items() if not rows and "github_issues" not in query] == []
    with metrics_agent.open(config).warehouse.read() as db:
        assert [query for query, rows in stored.items() if db.execute(query).fetchall() != rows] == []


def test_reports_open_whole_and_come_out_the_same_again(config):
    agent, files = metrics_agent.open(config, now=samples.NOW), sorted(config.parent.glob(".beads/metrics/*/*.json"))
    assert {file.parent.name for file in files} == {"daily", "weekly", "milestones"}
    for file in files:
        stored = json.loads(file.read_text())
        with agent.warehouse.read() as db:
            archived = Archive(db, agent.config.repo.key).get(stored["period"], stored["periodKey"])
        for report in (metrics_agent.Report.from_json(file.read_bytes()), archived):
            assert holds(json.loads(report.to_json()), stored)
    stored = json.loads((config.parent / ".beads/metrics/daily/2026-01-07.json").read_text())
    again = surface.reply("run daily --dry-run --resend --no-collect", config)["report"]
    assert [
        key
        for key in ("swarm", "throughput", "agents", "quality", "knowledge", "business")
        if not holds(again[key], stored[key])
    ] == []
    assert again["ledger"]["byOutcome"] == stored["ledger"]["byOutcome"]


def test_a_posted_report_is_not_posted_again(config, slack_webhook):
    done = surface.reply("run daily --no-collect", config)
    assert ("slack", "already_sent") in [(each["target"], each["state"]) for each in done["deliveries"]]
    # The sample's stuck session is still running, and has not been posted.
    assert ["Runaway session" in shown(message) for message in slack_webhook.messages] == [True]


def test_the_export_restores(config, tmp_path):
    fresh = config.with_name("fresh.yaml")
    fresh.write_text("state_dir: ../fresh\n")
    restored = surface.reply("restore --machine main --from", fresh, str(tmp_path / "export"))["rows"]
    with metrics_agent.open(config).warehouse.read() as db:
        assert restored == {table: db.value(f"SELECT count(*) FROM {table}") for table in TABLES}


def test_the_runtime_goes_on_with_its_store(config, tmp_path):
    def stored():
        with closing(sqlite3.connect(tmp_path / samples.RUNTIME_STORE)) as connection:
            return connection.execute("SELECT id, intent, tokens_before FROM requests ORDER BY revision").fetchall()

    before = stored()
    Runtime(store=tmp_path / samples.RUNTIME_STORE, embeddings=None).before_llm_call(
        [{"role": "user", "content": "hello"}], [], session_id="s"
    )
    assert stored()[:-1] == before != []
    (collected,) = surface.reply("collect runtime", config)["sources"]
    assert (collected["outcome"], collected["skipped"], collected["changes"] > 0) == ("ok", 0, True)
