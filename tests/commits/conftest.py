"""A real git repository whose commits are dated by the test."""

from datetime import timedelta

import pytest

from tests.support.project import NOW


def code(name, count=4):
    return "".join(f"{name}_{number} = compute({name!r}, {number})\n" for number in range(count))


class Repo:
    """Each git command runs a minute after the one before, starting ten days ago."""

    def __init__(self, project):
        self.project, self.time = project, NOW - timedelta(days=10)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        self.time += timedelta(minutes=1)
        dates = {"GIT_AUTHOR_DATE": self.time.isoformat(), "GIT_COMMITTER_DATE": self.time.isoformat()}
        return self.project.git(*arguments, **dates, GIT_EDITOR=":", GIT_SEQUENCE_EDITOR=":").strip()

    def commit(self, subject, files=None, *options):
        """Commit the files, or else one that is named after the subject. Return the hash."""
        files = files or {f"{subject}.py": code(subject)}
        for name, content in files.items():
            self.project.write(name, content)
        self.git("add", "--", *files)
        self.git("commit", "-qm", subject, *options)
        return self.head()

    def head(self):
        git_dir = self.project.root / ".git"
        head = (git_dir / "HEAD").read_text().strip()
        return (git_dir / head.removeprefix("ref: ")).read_text().strip() if head.startswith("ref: ") else head

    def branch(self, name):
        self.git("checkout", "-qb", name, "main")

    def squash(self, branch, subject, files=None):
        """Squash the branch into main, with any further changes, and delete it."""
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--squash", branch)
        sha = self.commit(subject, files) if files else self.git("commit", "-qm", subject) or self.head()
        self.git("branch", "-qD", branch)
        return sha

    def outcomes(self):
        """Collect, and return each commit's row by its hash."""
        attempts = self.project.collect()
        assert attempts["git"].outcome == "ok", attempts["git"].message
        with self.project.agent().warehouse.read() as db:
            return {row["sha"]: row for row in db.rows("FROM commit_outcomes JOIN git_commits USING (repo, sha)")}


@pytest.fixture
def repo(project):
    repo = Repo(project)
    repo.start = repo.commit("start")
    return repo
