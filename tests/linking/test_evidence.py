"""Each signal links the calls that it should, and look-alikes link none."""

from itertools import groupby

import metrics_agent
from tests.support.project import NOW


def runs(calls):
    """Counts neighbours with the same commit and evidence."""
    return [(subject, evidence, len(list(run))) for (subject, evidence), run in groupby(call[:2] for call in calls)]


def linked(team):
    return {session: runs(calls) for session, calls in team.calls().items()}


def test_each_signal_names_itself(team):
    team.session("two").read().write("a.py").commit("First").write("b.py").commit("Second").read().prompt().read()
    team.session("quiet").write("c.py").commit("Quiet", "-q")
    unnamed = team.session("unnamed").write("d.py")
    unnamed.tool(
        "Bash", {"command": "git commit -q -F message.txt"}, lambda: team.commit("Unnamed", unnamed.written, "-q")
    )
    reworked = team.session("reworked").write("e.py", team.code(20)).write("f.py", team.code(20))
    team.wait(minutes=20)
    team.commit("Reworked", {name: text[: len(text) // 5] + team.code(4) for name, text in reworked.written.items()})
    first, second = team.session("first").write("g.py"), team.session("second").write("h.py")
    team.wait(days=1)
    team.commit("Shared", first.written | second.written)
    team.session("planner", slug="calm-otter").read().read()
    team.session("builder", slug="calm-otter", planContent="A plan").write("i.py").commit("Planned")
    assert linked(team) == {
        "two": [("First", "commit_hash", 3), ("Second", "commit_hash", 3), (None, "no_edits", 1)],
        "quiet": [("Quiet", "commit_subject", 2)],
        "unnamed": [("Unnamed", "commit_time", 2)],
        "reworked": [("Reworked", "files", 2)],
        "first": [("Shared", "lines", 1)],
        "second": [("Shared", "lines", 1)],
        "planner": [("Planned", "plan", 2)],
        "builder": [("Planned", "commit_hash", 2)],
    }


def test_subagents_that_work_side_by_side_keep_to_their_own_commits(team):
    lead = team.session("lead").read()
    slow, quick = lead.subagent("slow").write("a.py"), lead.subagent("quick").write("b.py")
    quick.commit("Quick")
    slow.read().commit("Slow")
    assert linked(team) == {
        "lead": [("Quick", "commit_hash", 1)],
        "lead/quick": [("Quick", "commit_hash", 2)],
        "lead/slow": [("Slow", "commit_hash", 3)],
    }


def test_look_alikes_are_not_linked(team):
    common = team.code(8)
    team.session("loser").write("cart.py", common + team.code(4))
    team.session("winner").write("cart.py", common + team.code(6)).commit("The better attempt")

    imports = team.code(3)
    team.session("boilerplate").write("tax.py", imports + team.code(20))
    team.wait(hours=2)
    team.commit("Someone's own", {"tax.py": imports + team.code(20)})

    team.session("elsewhere", cwd="/code/blog").write("README.md", "A blog about many things\n")
    team.commit("Reword", {"README.md": "A shop that sells many things\n"})

    team.session("discarded").write("rates.py")
    team.commit("Written anew", {"rates.py": team.code()})

    earlier = team.code()
    team.commit("Before the edit", {"old.py": earlier})
    team.session("late").write("old.py", earlier)

    other = team.session("other repository", cwd="/code/blog").write("post.md")
    other.tool(
        "Bash",
        {"command": "git commit -m Post"},
        lambda: team.commit("Unrelated", {"x.py": team.code()}) and "[main 1234abc] Post",
    )
    team.session("talk").read()
    team.calls()
    assert dict(
        team.project.rows("SELECT session_id, list(evidence ORDER BY from_at NULLS FIRST) FROM commit_links GROUP BY 1")
    ) == {
        "loser": ["uncommitted"],
        "winner": ["commit_hash"],
        "boilerplate": ["uncommitted"],
        "elsewhere": ["uncommitted"],
        "discarded": ["uncommitted"],
        "late": ["uncommitted"],
        "other repository": ["unknown_commit"],
        "talk": ["no_edits"],
    }


def test_a_commit_that_comes_after_the_transcript_is_gone_still_finds_its_calls(team):
    session = team.session("s").write("a.py")
    assert linked(team) == {"s": [(None, "uncommitted", 1)]}
    team.sessions.clear()
    (team.project.root / "../claude/projects/shop/s.jsonl").unlink()
    team.wait(days=2)
    team.commit("Later", session.written)
    assert linked(team) == {"s": [("Later", "lines", 1)]}


def test_another_clone_is_known_by_its_commits_but_not_the_folder_above_it(team):
    for name, folder in (("clone", "/code/shop-2"), ("windows", "C:\\code\\shop"), ("above", "/code")):
        team.session(name, cwd=folder).write(f"{name}.py").commit(name)
    for name, folder in (("in clone", "/code/shop-2"), ("in windows", "C:\\code\\shop"), ("beside", "/code/blog")):
        team.session(name, cwd=folder).read()
    team.session("below", cwd=f"C:\\code\\{team.project.root.name}\\src").read()
    team.session("namesake", cwd=f"C:\\code\\{team.project.root.name}").write("named.py").commit("named")
    found = linked(team)
    assert found["below"][0][1] == "no_edits"
    assert [found[name][0][1] for name in ("in clone", "in windows", "beside")] == ["no_edits", "no_edits", "outside"]


def test_subagents_side_by_side_keep_to_their_own_commits_even_one_that_is_lost(team):
    parent = team.session("parent")
    kept, lost = parent.subagent("kept").write("kept.py"), parent.subagent("lost").write("lost.py")
    kept.commit("Kept")
    lost.commit("Lost")
    team.git("reset", "-q", "--hard", "HEAD~")
    team.git("reflog", "expire", "--expire=now", "--all")  # as when its worktree is removed
    kept.read()
    lost.read()
    parent.write("kept.py").commit("Polished")
    found = linked(team)
    assert (found["parent/kept"], found["parent/lost"]) == ([("Kept", "commit_hash", 3)], [(None, "unknown_commit", 3)])


def test_a_subagent_has_no_links_to_commits_long_before_or_after_it(team):
    parent = team.session("parent")
    for number in range(6):
        parent.subagent(f"reader{number}").read()
        parent.write(f"{number}.py").commit(f"Part {number}")
    assert linked(team)["parent/reader3"] == [("Part 3", "commit_hash", 1)]
    assert team.project.rows("SELECT count(sha) FROM commit_links WHERE session_id = 'parent/reader3'") == [(2,)]


def test_many_lines_count_in_a_late_squash_of_work_that_was_mostly_rewritten(team):
    for name, length in (("many", 150), ("few", 30)):
        text = team.session(name).write(f"{name}.py", team.code(length)).written[f"{name}.py"]
        team.wait(days=1)
        team.commit(name, {f"{name}.py": text[: len(text) * 2 // 5] + team.code(length)})
    assert linked(team) == {"many": [("many", "lines", 1)], "few": [(None, "uncommitted", 1)]}


def test_listed_folders_of_one_checkout_each_get_their_own_sessions_commits(team):
    for name in ("api", "web"):
        team.project.write(f"{name}/.beads/issues.jsonl", "")
        session = team.session(name, cwd=f"{team.project.root}/{name}").write(f"{name}.py").commit(name)
        team.commit(f"{name} by hand", session.prompt().write(f"{name}_test.py").written)
    team.save()
    team.project.configure(repos=[{"path": name, "name": name} for name in ("api", "web")])
    agent = metrics_agent.open(team.project.root / "metrics-agent.yaml", now=NOW)
    agent.collect()
    links = agent.query("SELECT session_id, repo FROM commit_links WHERE sha IS NOT NULL ORDER BY ALL")
    assert links.to_numpy().tolist() == [["api", "api"]] * 2 + [["web", "web"]] * 2


def test_a_shallow_clone_is_named_as_a_cause_of_lost_work(team):
    def hint():
        team.save()
        return team.project.cli("ledger", "--json").json["unattributed"][0]["hint"]

    team.session("drafts").write("a.py")
    assert "--unshallow" not in hint()
    team.project.write(".git/shallow", team.git("rev-parse", "HEAD"))
    assert "--unshallow" in hint()
