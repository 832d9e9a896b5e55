"""Runs a real agent against the scripted model, cut off from everything else.

Only the copies that `make agents` installed are run: in a network namespace that has nothing but loopback, with a
cleared environment, a scratch home and dummy keys. Their records hold the makers' prompts, so never commit them.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from collectors.common.line_hashes import subject_hash
from tests.real_agents.model import PORT, ScriptedModel
from tests.support.needs import need
from tests.support.project import Outcome, lines

TIMEOUT_SECONDS = 120
# What Qwen Code and pi ask for.
NODE_MAJOR = 22
_AGENTS = os.environ.get("METRICS_AGENT_TEST_AGENTS")
# Looked up before the tests empty the PATH.
_PROGRAMS = {
    name: shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin") for name in ("unshare", "ip", "node")
}
_BD = '#!/bin/sh\ncase $1 in update) echo "✓ Updated issue: $2";; close) echo "✓ Closed $2: done";; esac\n'


@dataclass
class Program:
    # A glob below node_modules. A file that ends in .js is run with Node.
    path: str
    environment: dict[str, str] = field(default_factory=dict)
    # Its settings, by their path in the home. A file that is already there is kept.
    files: dict[str, str] = field(default_factory=dict)


@cache
def _has_namespaces():
    unshare, ip = _PROGRAMS["unshare"], _PROGRAMS["ip"]
    command = [unshare, "--net", ip, "link", "set", "lo", "up"]
    return bool(unshare and ip) and subprocess.run(command, capture_output=True).returncode == 0


@cache
def _has_recent_node():
    node = _PROGRAMS["node"]
    return bool(node) and int(subprocess.check_output([node, "--version"]).lstrip(b"v").split(b".")[0]) >= NODE_MAJOR


class Rig:
    """The agent works in `project.root`, a git repository on the branch main, where `bd` only prints its success."""

    def __init__(self, project, folder):
        need(_AGENTS, "needs the real agents; see `make test-agents`")
        need(_has_namespaces(), "needs unshare, ip (iproute2) and the right to create a network namespace")
        self.project, self.model = project, ScriptedModel()
        self.home, self.bin, self.tmp = folder / "home", folder / "bin", folder / "tmp"
        self.write(self.bin / "bd", _BD).chmod(0o755)
        self.write(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n")
        self.tmp.mkdir()
        if _PROGRAMS["node"]:
            (self.bin / "node").symlink_to(_PROGRAMS["node"])
        project.git("init", "-q", "-b", "main")
        project.git("commit", "-q", "--allow-empty", "-m", "first")

    def write(self, name, text):
        """Writes a file, by its path in the agent's home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, program, *arguments, code=0, **options):
        """Runs the agent to its end. `code` is the exit code that it must have, or None for any."""
        with self.start(program, *arguments, **options) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(TIMEOUT_SECONDS)
            outcome = Outcome(process.returncode, *process.output())
        assert outcome.code is not None, f"The agent did not end:\n{outcome.out}{outcome.err}"
        assert code in (None, outcome.code), f"The agent exited with {outcome.code}:\n{outcome.out}{outcome.err}"
        return outcome

    @contextmanager
    def start(self, program, *arguments, environment=None, cwd=None, stdin=subprocess.DEVNULL):
        """Yields the running agent, whose `output()` is its stdout and stderr so far. Then kills what is left of it."""
        command = [*self._command(program), *map(str, arguments)]
        for name, text in program.files.items():
            if not (self.home / name).exists():
                self.write(name, text)
        clean = {"PATH": f"{self.bin}:/usr/bin:/bin", "HOME": self.home, "TMPDIR": self.tmp, "LANG": "C.UTF-8"}
        ours, theirs = socket.socketpair()
        entry = [sys.executable, "-I", "-S", Path(__file__).with_name("namespace.py"), str(theirs.fileno()), str(PORT)]
        logs = [Path(tempfile.mkdtemp(dir=self.tmp.parent), name) for name in ("stdout", "stderr")]
        with theirs, logs[0].open("w") as out, logs[1].open("w") as err:
            process = subprocess.Popen(
                [_PROGRAMS["unshare"], "--net", *entry, _PROGRAMS["ip"], *command],
                cwd=cwd or self.project.root,
                env=clean | program.environment | (environment or {}),
                stdin=stdin,
                stdout=out,
                stderr=err,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        process.output = lambda: [log.read_text(errors="replace") for log in logs]
        try:
            with ours:
                listeners = socket.recv_fds(ours, 1, 1)[1]
            assert listeners, f"The namespace could not be set up:\n{process.output()[1]}"
            with self.model.serving(socket.socket(fileno=listeners[0])):
                yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def collect(self, **sources):
        """Reads sources, each given with its path in the agent's home. The project's clock moves to just after now."""
        for name, path in sources.items():
            self.project.list_source(name, self.home / path)
        self.project.time = max(self.project.time, datetime.now(UTC) + timedelta(seconds=1))
        return self.project.collect()

    def write_traces(self):
        """Writes the exported spans as a collector's file exporter would, and returns the file."""
        return self.write("traces/spans.jsonl", lines(map(json.dumps, self.model.otlp["traces"])))

    def tokens(self):
        """Returns the input, output, cache read and cache write tokens that we report, to compare with the model's."""
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        return self.project.totals(*kinds, now=self.project.time)

    def assert_commit_is_known(self, *, turns):
        """Checks the commit's event against git, that an edit added one line, and the number of prompts.

        A fork's copy of a prompt keeps its time, and so counts once.
        """
        sha, subject = self.project.git("log", "-1", "--format=%h %s").strip().split(" ", 1)
        commits = """SELECT DISTINCT commit_sha, subject_hash, finished_at >= happened_at
                     FROM session_events WHERE kind = 'commit'"""
        assert self.project.rows(commits) == [(sha, subject_hash(subject), True)]
        edits = "SELECT DISTINCT len(added) FROM edits JOIN tool_calls USING (tool_call_id) WHERE outcome = 'ok'"
        assert self.project.rows(edits) == [(1,)]
        prompts = self.project.rows("SELECT DISTINCT happened_at FROM session_events WHERE kind = 'turn'")
        assert len(prompts) == turns, prompts

    def version(self, package):
        return json.loads(Path(_AGENTS, "node_modules", package, "package.json").read_text())["version"]

    def _command(self, program):
        path = min(Path(_AGENTS, "node_modules").resolve().glob(program.path), default=None)
        need(path, f"needs {program.path} in {_AGENTS}/node_modules; see `make agents`")
        if path.suffix != ".js":
            return [path]
        need(_has_recent_node(), f"needs Node.js {NODE_MAJOR} or later")
        return [_PROGRAMS["node"], path]
