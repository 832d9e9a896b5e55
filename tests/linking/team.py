"""A team that works in a real git repository, and the Claude Code transcripts that it leaves. Each call costs $1."""

from datetime import timedelta
from itertools import count

from tests.support.project import NOW, lines

START = NOW - timedelta(days=5)


class Team:
    def __init__(self, project):
        self.project, self.time, self.numbers, self.sessions = project, START, count(), []
        project.beads.rmdir()
        project.list_source("claude_code", "../claude")
        project.configure(prices={"toy": {"input": 1000, "output": 1000}})
        self.git("init", "-q", "-b", "main")
        self.commit("Start", {"README.md": "A shop that sells things\n"})

    def git(self, *arguments):
        moment = self.time.isoformat()
        return self.project.git(*arguments, GIT_AUTHOR_DATE=moment, GIT_COMMITTER_DATE=moment)

    def wait(self, **duration):
        self.time += timedelta(**duration)

    def code(self, length=6):
        return "".join(f"total_{next(self.numbers)} = price * quantity\n" for _ in range(length))

    def commit(self, subject, files, *options):
        """Commits by hand, and returns what git printed."""
        for name, text in files.items():
            self.project.write(name, text)
        self.git("add", "--", *files)
        return self.git("commit", *options, *(["-m", subject] if subject else []))

    def session(self, name, **envelope):
        self.sessions.append(Session(self, name, {"cwd": str(self.project.root)} | envelope))
        return self.sessions[-1].prompt()

    def save(self):
        for session in self.sessions:
            self.project.write(f"../claude/projects/shop/{session.name}.jsonl", lines(session.records))

    def calls(self):
        """Returns each session's calls in order, as (subject of the commit, evidence, outcome)."""
        self.save()
        reply = self.project.cli("ledger", "--calls", "--limit", 0, "--json")
        assert reply.code == 0, reply.err
        subjects = dict(self.project.rows("SELECT sha, subject FROM git_commits"))
        found = {}
        for call in sorted(reply.json["calls"], key=lambda call: call["called_at"]):
            found.setdefault(call["session_id"], []).append(
                (subjects.get(call["commit"]), call["evidence"], call["outcome"])
            )
        return found


class Session:
    def __init__(self, team, name, envelope, records=None):
        self.team, self.name, self.envelope = team, name, envelope
        self.records, self.written = [] if records is None else records, {}

    def subagent(self, name):
        return Session(self.team, self.name, self.envelope | {"agentId": name, "isSidechain": True}, self.records)

    def prompt(self):
        self.team.wait(minutes=2)
        self._add("user", {"content": "Go on"})
        return self

    def tool(self, name, arguments, run=str):
        self.team.wait(minutes=1)
        key = f"t{next(self.team.numbers)}"
        use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
        usage = {"input_tokens": 1000, "output_tokens": 0}
        self._add(
            "assistant", {"id": f"m{key}", "model": "toy", "stop_reason": "tool_use", "usage": usage, "content": [use]}
        )
        self.team.wait(seconds=2)
        output = run()
        self.team.wait(seconds=2)
        self._add("user", {"content": [{"type": "tool_result", "tool_use_id": key, "content": output}]})
        return self

    def read(self):
        return self.tool("Read", {"file_path": "README.md"})

    def write(self, name, text=None):
        self.written[name] = text or self.team.code()
        return self.tool("Write", {"file_path": f"{self.envelope['cwd']}/{name}", "content": self.written[name]})

    def commit(self, subject, *options, files=None, shell="Bash"):
        command = " ".join(["git commit", *options, *([f'-m "{subject}"'] if subject else [])])
        files, self.written = files or self.written, {}
        return self.tool(shell, {"command": command}, lambda: self.team.commit(subject, files, *options))

    def _add(self, role, message):
        line = {"type": role, "sessionId": self.name, "timestamp": self.team.time.isoformat()}
        self.records.append(line | self.envelope | {"message": {"role": role} | message})
