"""A warehouse that 0.1.0 filled from Claude Code's transcripts is corrected from those that still exist."""

import json
import zlib

from metrics_agent.warehouse import schema
from tests.support.project import ago
from tests.support.telemetry import SONNET, assistant, result

SEARCHED = {"server_tool_use": {"web_search_requests": 2}}
STEPS = [
    {"type": "compaction", "input_tokens": 5000, "output_tokens": 500},
    {"type": "message", "input_tokens": 30, "output_tokens": 3},
]
TRANSCRIPT = [
    assistant("plain", 9, tools=[("t1", "Bash", {"command": "bd close s-1 < in-1.txt"})]),
    result("t1", hours=9),
    assistant("searched", 8, tokens=(20, 2), usage=SEARCHED),
    assistant("compacted", 7, tokens=(30, 3), usage={"iterations": STEPS}),
    assistant("gateway", 6, tokens=(100, 10), requestId=None),
    assistant("gateway", 5, tokens=(200, 20), requestId=None),
]
# What 0.1.0 stored for that transcript, and for one that has been deleted since.
CALLS = [
    ("s1", "plain", "req-plain", 9, 10, 100, 0),
    ("s1", "searched", "req-searched", 8, 20, 2, 2),
    ("s1", "compacted", "req-compacted", 7, 30, 3, 0),
    ("s1", "gateway", None, 6, 200, 20, 0),
    ("gone", "old", "req-old", 30, 7, 70, 0),
]
CLOSES = [("s1", "plain:t1", 9, "s-1", 0), ("s1", "plain:t1", 9, "in-1.txt", 1), ("gone", "old:t2", 30, "s-2", 0)]
OWNER = {"runtime": "claude_code", "source": "claude_code"}
UNSET = dict.fromkeys(["cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"], 0) | dict.fromkeys(
    ["is_fast", "is_sidechain", "output_is_partial", "is_approximate"], False
)


def store_as_released(db, path):
    for session, first, last in (("s1", 9, 5), ("gone", 30, 30)):
        db.insert("sessions", **OWNER, session_id=session, started_at=ago(first), last_at=ago(last), status="ok")
    for session, call, request, hours, tokens_in, tokens_out, searches in CALLS:
        ids = {"session_id": session, "call_id": call, "request_id": request}
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "web_searches": searches, "calls": 1}
        db.insert("model_calls", **OWNER, **UNSET, **ids, **usage, called_at=ago(hours), model=SONNET)
    for session, call, hours, task, position in CLOSES:
        close = {"kind": "close", "task_id": task, "succeeded": True, "position": position}
        db.insert("session_events", **OWNER, **close, session_id=session, tool_call_id=call, happened_at=ago(hours))
    file = path.stat()
    state = {"offset": file.st_size, "lines": len(TRANSCRIPT), "checksum": zlib.crc32(path.read_bytes()), "parser": {}}
    signature = f"2:{file.st_size}:{file.st_mtime_ns}:{file.st_ino}"
    cursor = {"path": str(path), "signature": signature, "state": json.dumps(state), "skipped": 0, "problems": []}
    db.insert("file_cursors", source="claude_code", **cursor)


def test_what_still_exists_is_read_again_and_the_rest_is_kept(project, claude, monkeypatch):
    path = claude(*TRANSCRIPT)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:10])
        with project.agent().warehouse.write() as db:
            store_as_released(db, path)
    assert project.totals("input_tokens", "output_tokens") == (10 + 20 + 5030 + 300 + 7, 100 + 2 + 503 + 30 + 70)
    assert project.rows("SELECT sum(web_searches) FROM model_calls") == [(2,)]
    assert project.rows("SELECT task_id FROM session_events WHERE kind = 'close' ORDER BY 1") == [("s-1",), ("s-2",)]
