"""Work reaches its commit and the default branch by every habit, in any order, with or without the reflog."""

import random

import pytest


def on_branch(team, name):
    team.git("checkout", "-q", "-b", name, "main")
    return team.session(name, gitBranch=name).read().write(f"{name}.py")


def someone_else_commits(team):
    team.git("checkout", "-q", "main")
    team.wait(minutes=5)
    team.commit("Other work", {"other.py": team.code()})


def merge(team, name):
    someone_else_commits(team)
    team.git("merge", "-q", "--no-ff", "-m", f"Merge {name}", name)
    team.git("branch", "-q", "-D", name)


def plain(team, name):
    on_branch(team, name).commit(name).read()
    merge(team, name)


def quiet(team, name):
    on_branch(team, name).commit(name, "-q", shell="PowerShell")
    merge(team, name)


def by_hand(team, name):
    session = on_branch(team, name).prompt().read()
    team.wait(hours=3)
    team.commit(name, {file: text + team.code(2) for file, text in session.written.items()})
    merge(team, name)


def amend(team, name):
    on_branch(team, name).commit(name).prompt().write(f"{name}_test.py").commit(None, "--amend", "--no-edit")
    merge(team, name)


def reword(team, name):
    on_branch(team, name).commit("wip")
    team.wait(minutes=10)
    team.git("commit", "--amend", "-m", name)
    merge(team, name)


def fixup(team, name):
    on_branch(team, name).commit(name).prompt().write(f"{name}_test.py").commit(None, "--fixup", "HEAD")
    team.wait(minutes=10)
    team.git("-c", "sequence.editor=:", "rebase", "-q", "-i", "--autosquash", "main")
    merge(team, name)


def rebase(team, name):
    on_branch(team, name).commit(name)
    someone_else_commits(team)
    team.git("rebase", "-q", "main", name)
    merge(team, name)


def squash(team, name):
    on_branch(team, name).commit(f"{name} begun").prompt().write(f"{name}_test.py").commit(f"{name} tested")
    someone_else_commits(team)
    team.git("merge", "-q", "--squash", name)
    team.git("commit", "-m", f"{name} (#{next(team.numbers)})")
    team.git("branch", "-q", "-D", name)


def delegate(team, name):
    session = on_branch(team, name)
    session.written |= session.subagent("writer").read().write(f"{name}_test.py").written
    session.subagent("reviewer").read()
    session.commit(name)
    merge(team, name)


HABITS = (plain, quiet, by_hand, amend, reword, fixup, rebase, squash, delegate)


@pytest.mark.parametrize(("seed", "has_reflog"), [(1, True), (2, False)])
def test_every_call_has_its_own_commit_and_has_shipped(team, seed, has_reflog):
    for habit in random.Random(seed).sample(HABITS, len(HABITS)):
        habit(team, habit.__name__)
    if not has_reflog:  # as in another clone
        team.git("reflog", "expire", "--expire=now", "--all")
    found = team.calls()
    assert len(found) == len(HABITS) + 2
    wrong = {
        session: calls
        for session, calls in found.items()
        if not all(session.split("/")[0] in (subject or "") and outcome == "shipped" for subject, _, outcome in calls)
    }
    assert wrong == {}
