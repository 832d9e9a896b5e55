"""Worktrees, and the repository's identity."""

import pytest

from collectors.common.git_remotes import normalise_remote
from metrics_agent.config.loading import load_config
from metrics_agent.metrics.tasks.worktrees import ids_in
from tests.support.project import ago, closed, issue, lines


@pytest.fixture
def repo(project):
    project.track(issue("s-1", "in_progress"))
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "Start", GIT_COMMITTER_DATE=ago(30))
    return project


def add_worktree(repo, name, branch=None):
    path = repo.root.parent / name
    repo.git("worktree", "add", "-q", "-b", branch or name, path)
    return path


def busy(repo):
    swarm = repo.report().swarm
    return swarm.worktrees_busy, swarm.worktrees_total


def test_busy_is_changes_a_recent_commit_or_an_active_id(repo):
    (add_worktree(repo, "dirty") / "draft.txt").write_text("x")
    repo.git(
        "-C", add_worktree(repo, "recent"), "commit", "-q", "--allow-empty", "-m", "Work", GIT_COMMITTER_DATE=ago(1)
    )
    add_worktree(repo, "named", "agent/s-1-fix")
    add_worktree(repo, "idle", "agent/s-12")
    assert busy(repo) == (3, 5)


def test_tracker_changes_and_nested_worktrees_do_not_make_the_main_checkout_busy(repo):
    repo.git("worktree", "add", "-q", ".worktrees/one")
    repo.track(issue("s-2"))
    assert busy(repo) == (0, 2)


def test_a_deleted_worktree_is_not_counted(repo):
    add_worktree(repo, "gone").rename(repo.root.parent / "moved")
    assert busy(repo) == (0, 1)


def test_a_coordinators_word_decides(repo):
    (add_worktree(repo, "dirty") / "draft.txt").write_text("x")
    add_worktree(repo, "one"), add_worktree(repo, "two")
    states = [("dirty", "busy"), ("dirty", "idle"), ("one", "busy"), ("../two", "busy")]
    repo.write(
        ".beads/agents/worktree-status.jsonl", lines({"worktree": name, "status": status} for name, status in states)
    )
    assert busy(repo) == (2, 4)


def test_a_repository_without_commits_has_one_worktree(project):
    project.track(issue("a"))
    project.git("init", "-q")
    assert busy(project) == (0, 1)


def test_a_linked_worktree_reads_the_main_checkout(repo):
    from_worktree = load_config(repo=add_worktree(repo, "side"))
    assert (from_worktree.repo.root, from_worktree.state_dir) == (repo.root, repo.agent().config.state_dir)


def test_history_follows_a_move_a_new_remote_and_a_new_name(repo):
    repo.collect(closed("deleted-later"))
    repo.track(issue("b"))
    repo.root = repo.root.rename(repo.root.with_name("moved"))
    assert repo.report().throughput.tasks_completed == 1
    repo.git("remote", "add", "origin", "git@example.com:Acme/shop.git")
    assert repo.report().throughput.tasks_completed == 1
    repo.configure(repos=[{"path": ".", "name": "store"}])
    assert repo.report().throughput.tasks_completed == 1
    assert repo.rows("SELECT DISTINCT repo FROM issue_versions") == [("store",)]


def test_two_trackers_in_one_repository_stay_apart(repo):
    repo.write("service/.beads/issues.jsonl", lines([issue("x")]))
    assert load_config(repo=repo.root / "service").repo.key == repo.agent().config.repo.key + "//service"


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Acme/Shop.git",
        "https://user:secret@example.com/acme/shop/",
        "ssh://git@example.com:22/acme/shop.git",
    ],
)
def test_every_spelling_of_a_remote_is_one_key(url):
    assert normalise_remote(url) == "example.com/acme/shop"


@pytest.mark.parametrize("url", ["/srv/git/shop", "../shop", "file:///srv/git/shop"])
def test_a_path_is_never_a_key(url):
    assert normalise_remote(url) is None


@pytest.mark.parametrize(
    ("name", "found"),
    [("feat/s-1-fix", {"s-1"}), ("s-12", set()), ("s-1.2", {"s-1.2"}), ("bus-1", set()), ("wip_s-1", {"s-1"})],
)
def test_ids_are_matched_whole(name, found):
    assert ids_in(name, {"s-1", "s-1.2"}) == found
