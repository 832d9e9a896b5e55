from itertools import count

import pytest

from tests.support.github_server import GitHubServer
from tests.support.project import NOW, issue, lines
from tests.support.telemetry import assistant, result, user


class Prompt(str):
    """A step that begins a turn."""


class Write(str):
    """A step that writes the file of this name."""

    @property
    def content(self):
        return f"def {self}_total(items): return sum(items)\n"


class ScriptedSwarm:
    """Writes sessions whose calls cost $1 each, a minute apart, and reads the ledger."""

    def __init__(self, project):
        self.project, self.names = project, count()
        project.list_source("claude_code", "claude")
        project.configure(prices={"unit": {"input": 1, "output": 0}})

    def session(self, *steps, name=None, hours=10, minutes_apart=1, cwd=".", branch="main", model="unit", **envelope):
        """Write one session, with a call for each step.

        A step is None for a plain call, a command, or (command, output, failed). A dict makes no call, and changes
        the `cwd` or `branch` of the later steps. A `Prompt` makes none either.
        """
        file = f"f{next(self.names)}"
        session, place, records = name or file, {"cwd": cwd, "branch": branch}, []
        for number, step in enumerate(steps):
            if isinstance(step, dict):
                place |= step
                continue
            folder = place["cwd"] and str((self.project.root / place["cwd"]).resolve())
            about = {"session": session, "cwd": folder, "gitBranch": place["branch"]} | envelope
            if isinstance(step, Prompt):
                records.append(user(step, hours + 0.001, **about))
                continue
            command, *outcome = step if isinstance(step, tuple) else [step]
            key = f"{file}-{number}"
            tools = [(key, "Bash", {"command": command})] if command else []
            if isinstance(step, Write):
                tools = [(key, "Write", {"file_path": f"{folder}/{step}", "content": step.content})]
            records.append(assistant(key, hours, tokens=(10**6, 0), model=model, tools=tools, **about))
            records += [result(key, *outcome, hours=hours, **about)] if command else []
            hours -= minutes_apart / 60
        self.project.write(f"claude/projects/shop/{file}.jsonl", lines(records))

    def ledger(self, *arguments, now=NOW):
        reply = self.project.cli("ledger", *arguments, "--limit", 0, "--json", now=now)
        assert reply.code == 0, reply.err
        return reply.json

    def costs(self, *arguments, **options):
        """Return the dollars of each task, and the unattributed dollars of each reason."""
        found = self.ledger(*arguments, **options)
        return {task["id"]: task["cost_usd"] for task in found["tasks"]} | {
            gap["reason"]: gap["cost_usd"] for gap in found["unattributed"]
        }


@pytest.fixture
def swarm(project):
    return ScriptedSwarm(project)


@pytest.fixture
def github(project, monkeypatch):
    """Serve pull requests without GitHub's schema. tests/services validates the collector's queries against it."""
    with GitHubServer(validates=False) as server:
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        project.track(issue("a"))
        project.configure(repos=[{"path": ".", "github": "acme/shop"}], sources={"github": {"base_url": server.url}})
        yield server


def opens(number, repository="acme/shop"):
    return ("gh pr create --fill", f"https://github.example/{repository}/pull/{number}")
