"""Links travel in the export, so a machine with no transcripts and no checkout has the whole ledger."""

from tests.linking.team import Team


def outcomes(site):
    reply = site.cli("ledger", "--json").json
    commits = {commit["subject"]: (commit["cost_usd"], commit["landed"]) for commit in reply["commits"]}
    return commits, {name: dollars for name, dollars in reply["by_outcome"].items() if dollars}


def test_a_gatherer_follows_work_from_its_branch_to_main(machine, hub, bucket):
    laptop = machine("laptop")
    team = Team(laptop)
    hub.configure(prices=laptop.settings["prices"])
    team.session("done").write("a.py").commit("Done")
    team.git("checkout", "-q", "-b", "next")
    team.session("begun").read().write("b.py").commit("Begun")
    waiting = team.session("waiting").write("c.py")
    team.save()
    laptop.export(bucket)
    expected = {"Done": (2, True), "Begun": (3, False)}, {"shipped": 2, "in_flight": 3, "unattributed": 1}
    assert outcomes(hub) == outcomes(laptop) == expected

    team.commit("By hand", waiting.written)
    team.git("checkout", "-q", "main")
    team.git("merge", "-q", "next")
    laptop.export(bucket)
    expected = {"Done": (2, True), "Begun": (3, True), "By hand": (1, True)}, {"shipped": 6}
    assert outcomes(hub) == outcomes(laptop) == expected
    assert hub.cli("ledger", "--json").json["survival"] == laptop.cli("ledger", "--json").json["survival"]

    restored = machine("new laptop", prices=laptop.settings["prices"])
    assert restored.cli("restore", "--from", bucket).code == 0
    restored.write("../claude/projects/none.txt", "")
    restored.list_source("claude_code", "../claude")
    assert outcomes(restored) == expected
    assert [path for path in bucket.iterdir() if path.name in ("edits", "git_changes")] == []
