"""A machine that only gathers has the sizes, and so gives the same savings."""

from tests.support.project import issue, lines
from tests.telemetry.test_savings import using


def test_savings_are_the_same_on_the_gathering_machine(machine, hub, bucket):
    site = machine("laptop")
    site.track(issue("t-1"))
    site.list_source("claude_code", "../claude")
    site.write("../claude/projects/p/s1.jsonl", lines(using([("Read", {"file_path": "a.py"})] * 2)))
    site.export(bucket)
    here, gathered = (each.cli("savings", "--json").json for each in (site, hub))
    assert [action["id"] for action in here["actions"]] == ["skip_rereads"]
    assert (gathered["actions"], gathered["where"]) == (here["actions"], here["where"])
