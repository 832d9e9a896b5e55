"""The guard's cap for the day covers the fleet."""

import json

from metrics_agent.guard import hook
from tests.support.project import NOW, issue


def test_the_day_adds_other_machines_to_this_one_and_its_own_export_counts_once(machine, bucket):
    other, here = machine("other"), machine("here", timezone="UTC", guard={"daily_usd": 6})
    other.session("theirs", None, None, None)
    here.session("collected", None, None)
    for site in (other, here):
        site.track(issue("shop-1"))
        assert site.cli("export", "--to", bucket).code == 0
    here.list_source("fleet", bucket)
    here.collect()
    event = json.dumps({"session_id": "new", "transcript_path": str(here.session("new", None, hours=1))})
    arguments = ["--agent", "claude_code", "--config", str(here.root / "metrics-agent.yaml"), "--now", NOW.isoformat()]
    for _ in range(2):
        assert "in all sessions, has spent $6.00" in hook.answer(arguments, event.encode())["stopReason"]
        here.collect()
