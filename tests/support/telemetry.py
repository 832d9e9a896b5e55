"""Writes agents' records in their real formats."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

from tests.support.project import ago

SONNET = "claude-sonnet-4-6"  # USD per million: 3 in, 15 out, 0.30 read, 3.75 written, 6 written for an hour


def assistant(
    id, hours=5, *, session="s1", tokens=(10, 100), tools=(), usage=None, model=SONNET, stop="end_turn", **envelope
):
    blocks = [
        {"type": "tool_use", "id": tool_id, "name": name, "input": arguments} for tool_id, name, arguments in tools
    ]
    counts = {"input_tokens": tokens[0], "output_tokens": tokens[1]} | (usage or {})
    message = {
        "id": id,
        "model": model,
        "stop_reason": stop,
        "usage": counts,
        "content": blocks or [{"type": "text", "text": "x"}],
    }
    return {
        "type": "assistant",
        "sessionId": session,
        "timestamp": ago(hours),
        "requestId": f"req-{id}",
        "message": message,
    } | envelope


def user(content, hours=5, session="s1", **envelope):
    return {
        "type": "user",
        "sessionId": session,
        "timestamp": ago(hours),
        "message": {"role": "user", "content": content},
    } | envelope


def result(tool_id, text="ok", failed=False, **options):
    return user([{"type": "tool_result", "tool_use_id": tool_id, "content": text, "is_error": failed}], **options)


def tool_turns(steps, session="s1"):
    """Each step is (tool, arguments) or (tool, arguments, output, failed), a minute after the one before."""
    for number, (name, arguments, *outcome) in enumerate(steps):
        key, hours = f"{session}-{number}", 8 - number / 60
        yield assistant(f"m-{key}", hours, session=session, tools=[(key, name, arguments)])
        yield result(key, *outcome, hours=hours, session=session)


def codex_line(kind, hours=5, **payload):
    outer = kind if kind in ("session_meta", "turn_context") else "response_item" if "call" in kind else "event_msg"
    return {"timestamp": ago(hours), "type": outer, "payload": payload if outer == kind else {"type": kind} | payload}


def token_count(total, last, hours=5):
    def usage(counts):
        return dict(zip(("input_tokens", "cached_input_tokens", "output_tokens"), counts, strict=True))

    return codex_line("token_count", hours, info={"total_token_usage": usage(total), "last_token_usage": usage(last)})


def span(id, operation, parent=None, *, trace="t1", hours=5, failed=False, **attributes):
    named = {"operation.name": operation} | {key.replace("__", "."): value for key, value in attributes.items()}
    nanoseconds = str(int(datetime.fromisoformat(ago(hours)).timestamp()) * 10**9)
    body = {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent or "",
        "startTimeUnixNano": nanoseconds,
        "endTimeUnixNano": nanoseconds,
        "status": {"code": 2} if failed else {},
        "attributes": [
            {"key": f"gen_ai.{key}", "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
            for key, value in named.items()
            if value is not None
        ],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [body]}]}]}


def seconds(hours):
    return datetime.fromisoformat(ago(hours)).timestamp()


class Sqlite:
    SCHEMA = ""

    def __init__(self, path, schema=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(schema or self.SCHEMA)

    def execute(self, sql, *rows):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.executemany(sql, rows or [()])

    def insert(self, table, *rows):
        if rows:
            self.execute(
                f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join(':' + name for name in rows[0])})",
                *rows,
            )


class HermesTelemetry(Sqlite):
    SCHEMA = """
        CREATE TABLE runs (session_id TEXT PRIMARY KEY, cron_job_id TEXT, sender_id TEXT, profile TEXT, started_at TEXT,
            ended_at TEXT, status TEXT, parent_session_id TEXT);
        CREATE TABLE llm_calls (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, ts TEXT, model TEXT, provider TEXT,
            tokens_in INTEGER, tokens_out INTEGER, cost_usd REAL, cache_read_tokens INTEGER, cache_write_tokens INTEGER);
        CREATE TABLE tool_calls (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, ts TEXT, tool_name TEXT, ok INTEGER);
        CREATE TABLE subagent_edges (child_session_id TEXT PRIMARY KEY, parent_session_id TEXT);
        CREATE TABLE known_free_models (model TEXT);
    """

    def run(self, id, calls=((500, 200),), tools=(), *, status="ok", hours=5, cost=0.01, parent=None, **columns):
        ended_at = None if status == "running" else ago(hours)
        self.insert(
            "runs", {"session_id": id, "started_at": ago(hours), "ended_at": ended_at, "status": status} | columns
        )
        self.calls(id, *calls, hours=hours, cost=cost)
        self.insert(
            "tool_calls", *({"session_id": id, "ts": ago(hours), "tool_name": name, "ok": ok} for name, ok in tools)
        )
        if parent:
            self.insert("subagent_edges", {"child_session_id": id, "parent_session_id": parent})

    def calls(self, id, *tokens, hours=5, cost=0.01, **columns):
        shared = {"session_id": id, "ts": ago(hours), "model": SONNET, "cost_usd": cost} | columns
        self.insert(
            "llm_calls",
            *(shared | {"tokens_in": tokens_in, "tokens_out": tokens_out} for tokens_in, tokens_out in tokens),
        )


class HermesState(Sqlite):
    COUNTERS = "api_call_count INTEGER, input_tokens INTEGER, output_tokens INTEGER, estimated_cost_usd REAL, actual_cost_usd REAL"
    SCHEMA = f"""
        CREATE TABLE sessions (id TEXT PRIMARY KEY, user_id TEXT, model TEXT, parent_session_id TEXT, started_at REAL,
            ended_at REAL, cwd TEXT, {COUNTERS});
        CREATE TABLE session_model_usage (session_id TEXT, model TEXT, task TEXT, first_seen REAL, last_seen REAL, {COUNTERS});
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, timestamp REAL, tool_calls TEXT,
            tool_call_id TEXT, content TEXT);
    """

    def session(self, id, calls=1, tokens=(1000, 100), cost=0.01, *, hours=(5, 5), ended=True):
        """Writes the session's lifetime totals, in place as Hermes does."""
        self.execute("DELETE FROM sessions WHERE id = ?", [id])
        ends = {"started_at": seconds(hours[0]), "ended_at": seconds(hours[1]) if ended else None}
        self.insert("sessions", {"id": id} | ends | self._counters(calls, tokens, cost))
        self.usage(id, "", calls, tokens, cost, hours)

    def usage(self, id, task, calls, tokens, cost, hours=(5, 5)):
        self.execute("DELETE FROM session_model_usage WHERE session_id = ? AND task = ?", [id, task])
        seen = {"first_seen": seconds(hours[0]), "last_seen": seconds(hours[1])}
        self.insert(
            "session_model_usage", {"session_id": id, "task": task} | seen | self._counters(calls, tokens, cost)
        )

    def tool(self, id, call_id, name, arguments, content, hours=5):
        request = json.dumps([{"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}])
        self.insert("messages", {"session_id": id, "timestamp": seconds(hours), "tool_calls": request})
        self.insert(
            "messages", {"session_id": id, "timestamp": seconds(hours), "tool_call_id": call_id, "content": content}
        )

    def _counters(self, calls, tokens, cost):
        return {
            "model": SONNET,
            "api_call_count": calls,
            "input_tokens": tokens[0],
            "output_tokens": tokens[1],
            "estimated_cost_usd": cost,
        }
