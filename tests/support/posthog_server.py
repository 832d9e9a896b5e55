"""Stands in for PostHog: takes events as its SDK sends them, and runs the Query API's SQL on them with DuckDB."""

import gzip
import json
import re
import threading

import duckdb

from tests.support.stand_in import StandIn

DEFAULT_LIMIT = 100
MAX_LIMIT = 50_000
# DuckDB has many functions that HogQL lacks. These are known to be in both.
_BEFORE_A_BRACKET = {"count", "countIf", "if", "toDateTime", "toString", "IN", "NOT", "AND", "OR"}


def refusal(status, detail, headers=None):
    return status, {"type": "error", "code": "refused", "detail": detail, "attr": None}, headers or {}


class PostHogServer(StandIn):
    key = "phx_reads_queries_0123456789"
    project_key = "phc_sends_events_0123456789"
    project_id = 7

    def __init__(self):
        super().__init__()
        # Each personal key's scopes and projects.
        self.keys = {self.key: ({"query:read"}, {self.project_id})}
        self.flags = {}
        self._events, self._people, self._cache = [], {}, {}
        self._is_loaded = False
        self._lock = threading.Lock()
        self._database = duckdb.connect(config={"threads": 1})
        # The project's zone is far from UTC, so that a time without an offset gives wrong numbers.
        self._database.execute(
            """SET TimeZone = 'Asia/Tokyo';
               CREATE MACRO toDateTime(text) AS text::TIMESTAMPTZ;
               CREATE MACRO toString(value) AS value::VARCHAR;
               CREATE TABLE events (event VARCHAR, timestamp TIMESTAMPTZ, distinct_id VARCHAR, person_id VARCHAR, properties JSON)"""
        )

    @property
    def queries(self):
        return [json.loads(call.body) for call in self.calls if call.path.endswith("/query/")]

    def capture(self, event, distinct_id, timestamp, properties=None):
        properties = properties or {}
        if event == "$create_alias":
            self._people[properties["alias"]] = distinct_id
        self._events.append((event, timestamp, distinct_id, properties))
        self._is_loaded = False

    def answer(self, call):
        if call.method != "POST":
            return refusal(405, "Method not allowed.")
        body = json.loads(gzip.decompress(call.body) if call.headers.get("Content-Encoding") == "gzip" else call.body)
        with self._lock:
            if call.path.startswith(("/i/v1/analytics/events", "/flags/")):
                return self._answer_sdk(call, body)
            if found := re.fullmatch(r"/api/projects/(\d+)/query/", call.path):
                return self._check_access(call, int(found[1])) or self._query(body)
        return refusal(404, "Not found.")

    def _answer_sdk(self, call, body):
        bearer = call.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.project_key not in (bearer, body.get("api_key"), body.get("token")):
            return refusal(401, "Project API key invalid.")
        if call.path.startswith("/flags/"):
            return 200, {"featureFlags": self.flags, "featureFlagPayloads": {}}
        for event in body["batch"]:
            self.capture(event["event"], event["distinct_id"], event["timestamp"], event["properties"])
        return 200, {"results": {event["uuid"]: {"result": "ok"} for event in body["batch"]}}

    def _check_access(self, call, project):
        scheme, _, key = call.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or key not in self.keys:
            return refusal(401, "Personal API key is invalid.")
        scopes, projects = self.keys[key]
        if project != self.project_id:
            return refusal(404, "Project not found.")
        if project not in projects:
            return refusal(403, "The key is for other projects.")
        return None if "query:read" in scopes else refusal(403, "The key lacks a scope.")

    def _query(self, body):
        query = body["query"]
        sql, values = query["query"], query.get("values", {})
        if query.get("kind") != "HogQLQuery" or not sql.startswith("SELECT"):
            return refusal(400, "Not a HogQL query.")
        if re.search(r"\bOFFSET\b", sql, re.IGNORECASE):
            return refusal(400, "OFFSET is not supported with a personal API key.")
        if unknown := set(re.findall(r"(\w+) ?\(", sql)) - _BEFORE_A_BRACKET:
            return refusal(400, f"Unsupported function {unknown}.")
        if unresolved := set(re.findall(r"{(\w+)}", sql)) - set(values):
            return refusal(400, f"Unresolved placeholder {unresolved}.")
        refresh, cache_key = body.get("refresh", "blocking"), json.dumps(query)
        if "async" in refresh:
            return 202, {"query_status": {"id": "1", "complete": False}}
        if refresh != "force_blocking" and cache_key in self._cache:
            return 200, self._cache[cache_key] | {"is_cached": True}
        try:
            self._cache[cache_key] = self._run(sql, values)
        except duckdb.Error as error:
            return refusal(400, str(error))
        return 200, self._cache[cache_key]

    def _run(self, sql, values):
        self._load()
        limit = re.search(r"\bLIMIT (\d+)\s*$", sql)
        sql = re.sub(r"properties\.([$\w]+)", r"""(properties ->> '$."\1"')""", sql)
        sql = re.sub(r"{(\w+)}", lambda found: _constant(values[found[1]]), sql)
        result = self._database.execute(sql)
        rows = result.fetchall()
        return {
            "columns": [column[0] for column in result.description],
            "types": [[column[0], str(column[1])] for column in result.description],
            "results": rows[: MAX_LIMIT if limit else DEFAULT_LIMIT],
            "is_cached": False,
        }

    def _load(self):
        if self._is_loaded:
            return
        self._database.execute("DELETE FROM events")
        rows = [
            (event, timestamp, sender, self._people.get(sender, sender), json.dumps(properties))
            for event, timestamp, sender, properties in self._events
        ]
        if rows:
            listed = ", ".join(f"({', '.join(map(_constant, row))})" for row in rows)
            self._database.execute(f"INSERT INTO events VALUES {listed}")
        self._is_loaded = True


def _constant(value):
    return "'" + value.replace("'", "''") + "'"
