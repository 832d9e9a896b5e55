"""Rebuilds the requests of real Claude Code sessions from their transcripts."""

import hashlib
import json
import pickle
import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from benchmarks.measure import ROOT, shared
from benchmarks.runtime_replay import opening
from benchmarks.runtime_replay.provider import HOUR, MINUTES_5, Json, Usage, blocks_of, read_tool, tokens_in

TEAMS = ("entire", "cc-backend", "detergent")
_CACHE = ROOT / ".replay_cache"
# The system prompt's share of a measured request, in two marked parts: one for all sessions, and one for each.
_SHARED_SYSTEM, _OWN_SYSTEM = 0.15, 0.17


@dataclass
class Step:
    """One recorded call. Its prompt is the previous one's, the reply to that, and `added`.

    After a compaction (`starts_over`) it is `added` alone. `emptied` names the results that the agent itself cleared.
    """

    at: float
    model: str
    added: Json
    reply: Json
    recorded: Usage
    starts_over: bool
    emptied: frozenset[str]
    lifetime: int = MINUTES_5
    is_evicted: bool = False


@dataclass
class Session:
    id: str
    team: str
    version: opening.Version
    steps: list[Step]
    tools: list[Json] = field(default_factory=list)
    system: list[str] = field(default_factory=list)

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.id.encode()).digest()

    @property
    def is_held_out(self) -> bool:
        return self.digest[0] % 2 == 1


def load(team: str) -> list[Session]:
    """Return a team's sessions. They are cached until the archive or the code that rebuilds them changes."""
    archive = shared(f"data/teams/{team}.tar.xz")
    sources = [archive, *(Path(__file__).with_name(f"{name}.py") for name in ("sessions", "opening", "provider"))]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    cache = _CACHE / f"{team}.pickle"
    with suppress(OSError, EOFError, pickle.PickleError), cache.open("rb") as file:
        if pickle.load(file) == key:
            return list(pickle.load(file))
    sessions = rebuild(team, _transcripts(archive))
    _CACHE.mkdir(exist_ok=True)
    cache.write_bytes(pickle.dumps(key) + pickle.dumps(sessions))
    return sessions


def rebuild(team: str, transcripts: Iterable[tuple[str, Iterable[bytes]]]) -> list[Session]:
    """Return the sessions in (id, lines) pairs. Those of one version share their tools and half their system prompt."""
    by_version = defaultdict(list)
    for name, lines in transcripts:
        records = list(_records(lines))
        if steps := _steps(records):
            version = next(record["version"] for record in records if record["type"] == "assistant")
            session = Session(name, team, tuple(map(int, version.split("."))), steps)
            by_version[session.version].append(session)
    for version, sessions in by_version.items():
        smallest = min(session.steps[0].recorded.prompt for session in sessions)
        called = {call["name"] for session in sessions for step in session.steps for call in calls(step.reply)}
        tools = opening.tools(version, called, smallest)
        for session in sessions:
            session.tools = tools
            session.system = [
                opening.filler(_SHARED_SYSTEM * smallest, ".".join(map(str, version))),
                opening.filler(_OWN_SYSTEM * smallest, session.id[:8]),
            ]
            _pad_openings(session)
            _read_cache_use(session.steps)
    return [session for sessions in by_version.values() for session in sessions]


def calls(message: Json) -> list[Json]:
    return [block for block in message["content"] if block["type"] == "tool_use"]


def _transcripts(path: Path) -> Iterator[tuple[str, Iterable[bytes]]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if "/transcripts/" in member.name and member.name.endswith(".jsonl"):
                yield Path(member.name).stem, archive.extractfile(member) or ()


def _records(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        is_ours = record.get("type") in ("user", "assistant", "system") and not record.get("isSidechain")
        if is_ours and record.get("message", {}).get("model") != "<synthetic>":
            yield record


def _steps(records: list[Json]) -> list[Step]:
    """Return the calls. A reply's blocks are on separate lines, and the first results may lie between them."""
    steps: dict[str, Step] = {}
    waiting: list[Json] = []
    at, starts_over, emptied = 0.0, True, frozenset[str]()
    for record in records:
        message = record.get("message", {})
        if record.get("subtype") == "compact_boundary":
            waiting, starts_over = [], True
        elif record.get("subtype") == "microcompact_boundary":
            emptied |= frozenset(record["microcompactMetadata"]["compactedToolIds"])
        elif record["type"] == "user":
            waiting += blocks_of(message["content"])
            at = max(at, _seconds(record))
        elif record["type"] == "assistant":
            if message["id"] not in steps:
                added, reply = {"role": "user", "content": waiting}, {"role": "assistant", "content": []}
                at = at if waiting else max(at, _seconds(record))
                steps[message["id"]] = Step(at, message["model"], added, reply, Usage(), starts_over, emptied)
                waiting, starts_over, emptied = [], False, frozenset()
            step = steps[message["id"]]
            step.recorded = _usage(message["usage"])
            step.reply["content"] += [_signed(block, record["uuid"]) for block in message["content"]]
    _pair_results(list(steps.values()))
    return list(steps.values())


def _seconds(record: Json) -> float:
    return datetime.fromisoformat(record["timestamp"]).timestamp()


def _usage(usage: Json) -> Usage:
    for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens", 0)
    written, read = usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"]
    return Usage(usage["input_tokens"], read, max(written - for_an_hour, 0), for_an_hour, usage["output_tokens"])


def _signed(block: Json, unique: str) -> Json:
    """Make a thinking block's signature unique again: the data has filler in its place."""
    return block | {"signature": unique + block["signature"][len(unique) :]} if block["type"] == "thinking" else block


def _pair_results(steps: list[Step]) -> None:
    """Begin each user message with one result for each call before it, as the agent does when it sends them."""
    asked: list[Json] = []
    for step in steps:
        blocks = step.added["content"]
        results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
        paired = [
            results.get(call["id"]) or {"type": "tool_result", "tool_use_id": call["id"], "content": "Interrupted."}
            for call in ([] if step.starts_over else asked)
        ]
        others = [block for block in blocks if block["type"] != "tool_result"]
        step.added["content"] = paired + others or [{"type": "text", "text": "Continue."}]
        asked = calls(step.reply)


def _pad_openings(session: Session) -> None:
    """Bring the first call, and each after a compaction, up to its recorded size with a reminder in its message."""
    known = sum(read_tool(tool).tokens for tool in session.tools if not tool.get("defer_loading"))
    known += tokens_in([{"role": "system", "content": text} for text in session.system])
    for step in session.steps:
        if step.starts_over and (missing := step.recorded.prompt - known - tokens_in([step.added])) > 0:
            text = f"<system-reminder>{opening.filler(missing, session.id[:8])}</system-reminder>"
            step.added["content"].insert(0, {"type": "text", "text": text})


def _read_cache_use(steps: list[Step]) -> None:
    """Set each call's cache lifetime by the latest write, and note where a cache that should have held was lost."""
    writes = [step.recorded for step in steps if step.recorded.written_1h or step.recorded.written_5m]
    lifetime = HOUR if writes and writes[0].written_1h else MINUTES_5
    for previous, step in zip([None, *steps], steps, strict=False):
        if step.recorded.written_1h or step.recorded.written_5m:
            lifetime = HOUR if step.recorded.written_1h else MINUTES_5
        step.lifetime = lifetime
        if previous and not step.starts_over and step.at - previous.at <= previous.lifetime:
            step.is_evicted = step.recorded.read < previous.recorded.prompt / 2
