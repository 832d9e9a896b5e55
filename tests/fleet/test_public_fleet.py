"""Real trackers in one report, and real telemetry through an export."""

import json
import shutil

from tests.support.needs import shared


def test_each_row_agrees_with_bd_though_two_trackers_share_ids(shop, tmp_path):
    names = ["gastownhall__beads--conflict", "Dicklesworthstone__beads_viewer", "pureclaw__pureclaw"]
    folders = {name: name for name in names} | {"twin": names[0]}
    for folder, name in folders.items():
        shutil.copytree(
            shared(f"data/beads/{name}/.beads"), tmp_path / folder / ".beads", copy_function=shutil.copyfile
        )
    shop.configure(repos=[f"../{folder}" for folder in folders], beads={"block_inheritance": "children"})
    report = shop.report(now="2026-12-25")
    ready = [
        len(json.loads(shared(f"data/beads/{name}/oracle.json").read_text())["bd"]["ready_ids"])
        for name in folders.values()
    ]
    assert ([row.swarm.pending_tasks for row in report.repositories], report.swarm.pending_tasks) == (ready, sum(ready))


def test_two_machines_with_the_same_records_give_one_machines_totals(machine, bucket):
    data = shared("data/telemetry")
    sites = [machine(name) for name in ("one", "two")]
    for site in sites:
        hermes = shutil.copytree(data / "hermes", site.root / "hermes", copy_function=shutil.copyfile)
        paths = {
            "claude_code": data / "claude",
            "codex": data / "codex",
            "otel": data / "otel",
            "hermes_state": hermes / "state.db",
            "hermes_telemetry": hermes / "telemetry/telemetry.db",
        }
        site.configure(sources={source: {"paths": [str(path)]} for source, path in paths.items()})
        site.export(bucket)
    hub = machine("hub", sources={"fleet": {"paths": [str(bucket)]}})
    hub.collect()
    for table in ("model_calls", "tool_calls", "session_events", "session_facts"):
        query = f"FROM {table} ORDER BY ALL"
        assert hub.rows(query) == sites[0].rows(query) != []
