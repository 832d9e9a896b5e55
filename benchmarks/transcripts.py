"""Claude Code transcripts, against ccusage on the same files: three real teams', repeated to size. It needs npm."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.measure import CACHE, COMMAND, Cost, against, environment, from_nothing, run_once, side_by_side
from benchmarks.results import NotMeasured, Result
from benchmarks.teams import TEAMS, unpack

CCUSAGE = "ccusage@20.0.24"
# These 90 days hold most of the teams' sessions.
_PERIOD = ("--days", "90", "--now", "2026-04-01T00:00:00Z")
_LINES_PER_GROWTH = 20
# What comes before the id of a session, a line, a response, a request or a tool call.
_BEFORE_IDS = (b'"sessionId":"', b'"uuid":"', b'"parentUuid":"', b'"msg_', b'"req_', b'"toolu_')
# Our columns, and ccusage's names for their totals.
_TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheCreationTokens",
}


def run() -> Iterator[Result]:
    if not shutil.which("npm"):
        raise NotMeasured("needs npm, to install ccusage")
    small, large = _configured(300), _configured(3000)
    yield from _token_differences(small)
    collect = [COMMAND, "collect", "claude_code", "--config", str(small)]
    ours, baseline = side_by_side(lambda: from_nothing(collect), lambda: _time_ccusage(small), 5)
    yield from against("first collection of 300 MB, against ccusage", ours, baseline, 2, recorded=3.8, megabytes=500)
    yield from _repeat(large)


def _repeat(config: Path) -> Iterator[Result]:
    """Collect everything once, then time an answer after a real session has grown by a few lines."""
    usage = [COMMAND, "stats", "usage", *_PERIOD, "--json", "--config", str(config)]
    growing = config.parent / "projects/copy-0/growing.jsonl"
    longest = max(_real_transcripts(), key=lambda path: path.stat().st_size)
    lines = _with_new_ids(longest, "grown").splitlines(keepends=True)
    growing.write_bytes(b"".join(lines[: len(lines) // 2]))
    del lines[: len(lines) // 2]
    with tempfile.TemporaryDirectory() as folder:
        first = run_once(usage, Path(folder))
        yield Result("first collection of 3 GB", first.seconds, "s", note=f"{first.megabytes:.0f} MB")

        def after_growth() -> Cost:
            with growing.open("ab") as file:
                file.writelines(lines[:_LINES_PER_GROWTH])
            del lines[:_LINES_PER_GROWTH]
            return run_once(usage, Path(folder))

        ours, baseline = side_by_side(after_growth, lambda: _time_ccusage(config), 3)
    yield Result(
        "stats usage on 3 GB after one file grew: faster than ccusage",
        baseline.seconds / ours.seconds,
        "x",
        note=f"{ours.seconds:.2f} s against {baseline.seconds:.2f} s",
        at_least=30,
        tolerated=5.5,
    )


def _token_differences(config: Path) -> Iterator[Result]:
    """Compare our totals with ccusage's, which shows that both did the whole work."""
    query = f"SELECT {', '.join(f'sum({name})::BIGINT AS {name}' for name in _TOKENS)} FROM model_calls"
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        run_once([COMMAND, "collect", "claude_code", "--config", str(config)], home)
        ours = subprocess.check_output([COMMAND, "sql", query, "--json", "--config", config], env=environment(home))
        theirs = subprocess.check_output(_ccusage(), env=environment(home) | _ccusage_variables(config))
    (our_totals,), their_totals = json.loads(ours), json.loads(theirs)["totals"]
    for name, their_name in _TOKENS.items():
        difference = 100 * abs(our_totals[name] / their_totals[their_name] - 1)
        note = f"{our_totals[name]:,} against {their_totals[their_name]:,}"
        yield Result(f"{name}: difference from ccusage", difference, "%", at_most=0.1, note=note)


def _time_ccusage(config: Path) -> Cost:
    return from_nothing(_ccusage(), **_ccusage_variables(config))


def _ccusage() -> list[str]:
    """Return ccusage's command. It is installed on first use."""
    program = CACHE / "node_modules/.bin/ccusage"
    if not program.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", CACHE, CCUSAGE], check=True)
    return [str(program), "claude", "daily", "--offline", "--json"]


def _ccusage_variables(config: Path) -> dict[str, str]:
    path = os.pathsep.join([str(Path(shutil.which("node") or "").parent), os.defpath])
    return {"CLAUDE_CONFIG_DIR": str(config.parent), "PATH": path}


def _configured(megabytes: int) -> Path:
    """Return a configuration that lists this many megabytes of transcripts. Both are written on first use."""
    config = CACHE / f"teams-{megabytes}/metrics-agent.yaml"
    if not config.exists():
        copies = ((f"copy-{number}", real) for number in count() for real in _real_transcripts())
        written = 0
        while written < megabytes * 1_000_000:
            copy, real = next(copies)
            folder = config.parent / "projects" / copy
            folder.mkdir(parents=True, exist_ok=True)
            written += (folder / f"{copy}-{real.name}").write_bytes(_with_new_ids(real, copy))
        config.write_text("sources: {claude_code: {paths: [.]}}\n")
    return config


def _with_new_ids(transcript: Path, prefix: str) -> bytes:
    """Return the transcript with a prefix before each id, so that nothing in this copy is dropped as a repeat."""
    content = transcript.read_bytes()
    for before in _BEFORE_IDS:
        content = content.replace(before, before + f"{prefix}-".encode())
    return content


def _real_transcripts() -> list[Path]:
    """Return the teams' transcripts. Their names are random, so this order mixes the teams."""
    folder = CACHE / "teams"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as unpacked:
            for team in TEAMS:
                unpack(team, Path(unpacked))
            shutil.copytree(unpacked, folder, ignore=shutil.ignore_patterns("repo"))
    return sorted(folder.glob("*/transcripts/**/*.jsonl"), key=lambda path: path.name)
