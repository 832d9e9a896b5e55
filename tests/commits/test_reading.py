"""Reading git's history: which commits, from what kinds of clone, and at what cost."""

import os
import shutil
from datetime import timedelta

import pytest

from collectors.common.line_hashes import file_hash, line_hashes
from collectors.git.diffs import read_changes
from collectors.git.history import read_commits
from collectors.git.plumbing import Git
from metrics_agent.commits import collection
from tests.commits.conftest import Repo, code
from tests.support.project import NOW
from tests.support.telemetry import assistant


def subjects(repo):
    return sorted(row["subject"] for row in repo.outcomes().values())


def changed(repo):
    return {sha for (sha,) in repo.project.rows("SELECT sha FROM git_changes")}


def test_reads_branches_tags_worktrees_and_reflogs_but_no_stash_note_or_orphan(repo):
    repo.branch("deleted")
    repo.commit("deleted")
    repo.git("checkout", "-q", "--orphan", "checkpoints")
    repo.commit("checkpoint")
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-qD", "deleted")
    repo.git("notes", "add", "-m", "note")
    repo.project.write("start.py", "changed")
    repo.git("stash", "-q")
    repo.git("tag", "-am", "Release", "v1", repo.git("commit-tree", "-p", "main", "-m", "tagged", "main^{tree}"))
    repo.git("tag", "not-a-commit", "main:start.py")
    repo.git("worktree", "add", "-q", "--detach", "../tree")
    repo.git("-C", "../tree", "commit", "-q", "--allow-empty", "-m", "reset away")
    repo.git("-C", "../tree", "reset", "-q", "main")
    repo.git("-C", "../tree", "commit", "-q", "--allow-empty", "-m", "detached")
    assert subjects(repo) == ["deleted", "detached", "reset away", "start", "tagged"]


def test_reads_only_the_dates_that_the_records_need(project, claude):
    claude(assistant("m1"))
    repo = Repo(project)
    assert repo.outcomes() == {}
    for subject, days in (("ancient", 400), ("old", 100), ("new", 2), ("wrong clock", 500), ("newest", 1)):
        repo.time = NOW - timedelta(days=days)
        repo.commit(subject)
    assert subjects(repo) == ["new", "newest"]
    claude(assistant("m2", hours=24 * 95, session="s2"), name="s2")
    assert [row["landed_by"] for row in repo.outcomes().values()] == ["ancestry"] * 3


def test_with_nothing_new_it_runs_git_once_and_does_not_write(repo, monkeypatch):
    repo.outcomes()
    agent, commands, run = repo.project.agent(), [], Git.run
    monkeypatch.setattr(
        Git, "run", lambda git, *words, **options: commands.append(words[0]) or run(git, *words, **options)
    )
    monkeypatch.setattr(agent.warehouse, "write", lambda: pytest.fail("It wrote"))
    assert collection.collect(agent.config, agent.warehouse, [], agent.clock) == []
    assert commands == ["for-each-ref"]


def test_diffs_ignore_the_users_settings_and_take_any_bytes(repo):
    for setting, value in {
        "diff.noprefix": "true",
        "diff.external": "false",
        "diff.renames": "false",
        "diff.mine.textconv": "false",
        "color.ui": "always",
        "core.quotePath": "false",
        "log.showSignature": "true",
        "i18n.logOutputEncoding": "UTF-16",
    }.items():
        repo.git("config", setting, value)
    repo.project.write(".git/info/attributes", "*.py diff=mine\n")
    repo.git("mv", "start.py", "moved.py")
    odd = b"++ a line that looks like a header\ndiff --git a b\n" + b"a" * 40 + b"\ncaf\xe9 is not UTF-8\n"
    files = {
        "moved.py": code("start", 5),
        'a dir/é "quoted".py': odd,
        "logo.png": b"\0" + code("binary").encode(),
        "huge.csv": code("huge", 40_000),
    }
    sha = repo.commit(os.fsdecode(b"Caf\xe9\n\nTrailer: secret"), files)
    git = Git.at(repo.project.root)
    (commit,) = read_commits(git, [sha])
    assert commit.subject == "Café"
    assert {change.file: (change.added, change.removed) for change in read_changes(git, [commit])} == {
        file_hash("moved.py"): (line_hashes(code("start", 5).encode().splitlines()[4:]), []),
        file_hash('é "quoted".py'): (line_hashes(odd.splitlines()), []),
        file_hash("logo.png"): ([], []),
        file_hash("huge.csv"): ([], []),
    }


def cloned(repo, *options):
    """Replace the repository with a clone of it."""
    repo.git("config", "uploadpack.allowFilter", "true")
    origin = shutil.move(repo.project.root / ".git", repo.project.root.parent / "origin.git")
    repo.git("clone", "-q", "--no-checkout", *options, f"file://{origin}", "../clone")
    shutil.move(repo.project.root.parent / "clone/.git", repo.project.root)


def test_a_shallow_clone_is_unknown_until_it_is_deepened(repo):
    repo.branch("merged")
    merged = repo.commit("merged")
    repo.branch("open")
    unmerged = repo.commit("open")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "merged")
    repo.commit("between")
    repo.commit("tip")
    cloned(repo, "--depth=1", "--no-single-branch")
    found = repo.outcomes()
    assert ([found[sha]["is_decidable"] for sha in (merged, unmerged)], changed(repo)) == ([False, False], set())
    repo.git("fetch", "-q", "--unshallow")
    found = repo.outcomes()
    assert [(found[sha]["is_decidable"], found[sha]["landed_by"]) for sha in (merged, unmerged)] == [
        (True, "ancestry"),
        (True, None),
    ]
    assert changed(repo) == set(found)


@pytest.mark.parametrize("missing", ["blob:none", "tree:0"])
def test_a_partial_clone_is_read_without_fetching(repo, missing):
    repo.commit("second", {"start.py": code("second")})
    cloned(repo, f"--filter={missing}")
    repo.git("reset", "-q", "--hard")
    own = repo.commit("own")
    packs = sorted(repo.project.root.glob(".git/objects/pack/*"))
    assert (subjects(repo), changed(repo)) == (["own", "second", "start"], {own})
    assert sorted(repo.project.root.glob(".git/objects/pack/*")) == packs


def test_a_failure_is_named_and_leaves_outcomes_unknown_until_it_is_mended(repo):
    repo.branch("try")
    tried = repo.commit("tried")
    assert repo.outcomes()[tried]["is_decidable"]
    repo.project.write(".git/refs/heads/broken", "1" * 40 + "\n")
    assert repo.project.collect()["git"].outcome == "failed"
    assert repo.project.rows("SELECT sha FROM commit_outcomes WHERE NOT is_decidable") == [(tried,)]
    (status,) = [each for each in repo.project.agent().health(collect=False).sources if each.name == "git"]
    assert (status.state, status.detail[:24]) == ("failed", "Cannot read the commits:")
    (repo.project.root / ".git/refs/heads/broken").unlink()
    assert repo.outcomes()[tried]["is_decidable"]


def test_a_lost_key_reads_the_changes_again(repo):
    repo.outcomes()
    before = repo.project.rows("SELECT added FROM git_changes")
    (repo.project.agent().config.state_dir / "hash.key").unlink()
    new = repo.commit("new")
    repo.outcomes()
    assert changed(repo) == {repo.start, new}
    assert before[0] not in repo.project.rows("SELECT added FROM git_changes")


def test_several_repositories_one_bare_and_one_in_a_folder_of_a_checkout(repo):
    repo.git("clone", "-q", "--bare", ".", "../bare.git")
    repo.commit("later")
    repo.project.write("api/.beads/issues.jsonl", "")
    repo.project.configure(repos=[{"path": "api", "name": "api"}, {"path": "../bare.git", "name": "bare"}])
    repo.project.collect()
    assert repo.project.rows("SELECT repo, count(landed_at) FROM commit_outcomes GROUP BY repo ORDER BY repo") == [
        ("api", 2),
        ("bare", 1),
    ]


def test_a_key_or_password_in_a_subject_is_not_stored(repo):
    harmless = "Use sk-learn-for-the-whole-classifier at https://example.invalid:8080/a@b"
    for subject in [f"Rotate ghp_{'a1' * 18} now", "Fetch https://ci:hunter2@example.invalid/x", harmless]:
        repo.git("commit", "-q", "--allow-empty", "-m", subject)
    assert {"Rotate [hidden] now", "Fetch https://[hidden]@example.invalid/x", harmless} <= set(subjects(repo))
