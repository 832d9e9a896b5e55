import json

import pytest

from metrics_agent.guard import hook
from tests.support.project import NOW, lines


class Guarded:
    """A project whose model costs $1 for each 1,000 tokens of output, and nothing else."""

    def __init__(self, project):
        self.project, self.folder = project, project.root / "claude/projects/shop"
        self.folder.mkdir(parents=True)
        self.file = project.root / "metrics-agent.yaml"
        project.configure(state_dir="state", timezone="UTC", prices={"claude-*": {"input": 0, "output": 1000}})
        project.list_source("claude_code", project.root / "claude")

    def append(self, name, *records):
        path = self.folder / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(lines(records))
        return path

    def event(self, session="s1", name="PreToolUse", path=None):
        path = path or self.folder / f"{session}.jsonl"
        return json.dumps({"session_id": session, "transcript_path": str(path), "hook_event_name": name}).encode()

    def arguments(self, agent="claude_code"):
        return [
            "--agent",
            agent,
            "--config",
            str(self.file),
            "--repo",
            str(self.project.root),
            "--now",
            NOW.isoformat(),
        ]

    def ask(self, *event, agent="claude_code", **more):
        return hook.answer(self.arguments(agent), self.event(*event, **more))

    def stop(self, *event):
        return (self.ask(*event) or {}).get("stopReason", "")


@pytest.fixture
def guarded(project):
    return Guarded(project)
