"""Keeps what is derived from telemetry up to date: each call's cost, and one row of facts for each session."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from collectors.agent_logs.hermes import CRON_SESSION
from collectors.registry import AGENT_LOGS, runtimes_where
from metrics_agent.config.model import PriceSettings
from metrics_agent.warehouse.connection import Connection, script
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.rebuilds import cache_use_of, with_rebuilds

# A session that is split or compacted in time stays below a context of this size.
LONG_CONTEXT_TOKENS = 100_000
# Working in passes limits the memory. Each may scan all calls, so their number is limited too.
_SESSIONS_PER_PASS = 25_000
_MAX_PASSES = 6
# Each of these takes some seconds, which is how long `refresh_in_steps` holds the warehouse at a time.
_CALLS_PER_STEP = 1_000_000
_CALLS_PRICED_PER_STEP = 4_000_000
_ALL_ROWS = 2**63 - 1
_FAR_FUTURE = datetime.max  # noqa: DTZ901 - stored times are naive
_COMPARED_COLUMNS = (
    "source, session_id, model, called_at, calls, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, "
    "web_searches, call_row, cost_basis, CASE WHEN cost_basis <> 'apportioned' THEN cost_usd END AS cost_usd"
)

# The agents' declared quirks, as parameters for the SQL.
_QUIRKS = {
    "usage_follows_commands": runtimes_where(lambda log: log.usage_follows_commands),
    "copies_resumed_lines": runtimes_where(lambda log: log.copies_resumed_lines),
    "records_session_end": runtimes_where(lambda log: log.records_session_end),
    "records_owners": runtimes_where(lambda log: log.records_owners),
    "sources_with_totals_only": [log.name for log in AGENT_LOGS if log.has_totals_only],
}

Overrides = Mapping[str, PriceSettings]


def is_current(db: Connection, overrides: Overrides) -> bool:
    query = "SELECT NOT EXISTS (FROM changed_sessions) AND EXISTS (FROM derivations WHERE fingerprint = $fingerprint)"
    return bool(db.value(query, fingerprint=_fingerprint(overrides)))


def refresh(db: Connection, overrides: Overrides) -> None:
    """Recompute costs and facts for the sessions that changed, or for all after a change of prices or formulas."""
    _reset_if_outdated(db, overrides)
    if not db.value("SELECT count(*) FROM changed_sessions"):
        return
    if db.value("SELECT count(*) FROM hermes_increases"):
        db.run(script("derive_hermes_calls"))
        db.run(script("divide_hermes_calls"))
    _price_calls(db, overrides)
    if db.value("SELECT count(*) FROM running_totals"):
        _book_running_totals(db)
        _price_calls(db, overrides)
    if db.value("SELECT count(*) FROM otel_spans"):
        _drop_traced_copies(db)
    db.run(
        """CREATE OR REPLACE TEMP TABLE outdated AS
           WITH RECURSIVE family AS (
               SELECT DISTINCT runtime, session_id FROM changed_sessions
               UNION
               SELECT child.runtime, child.session_id FROM sessions AS child
               JOIN family ON child.runtime = family.runtime AND child.parent_session_id = family.session_id
               WHERE list_contains($records_owners, child.runtime)
           )
           SELECT *, row_number() OVER (ORDER BY runtime, session_id) - 1 AS position FROM family;
           DELETE FROM session_facts WHERE (runtime, session_id) IN (SELECT runtime, session_id FROM outdated);
           DELETE FROM changed_sessions""",
        **_QUIRKS,
    )
    count = db.value("SELECT count(*) FROM outdated")
    size = max(_SESSIONS_PER_PASS, count // _MAX_PASSES + 1)
    for first in range(0, count, size):
        part = "SELECT runtime, session_id FROM outdated WHERE position >= $first AND position < $first + $size"
        db.execute(f"CREATE OR REPLACE TEMP TABLE wanted AS {part}", first=first, size=size)
        with _hiding_unwanted_calls(db):
            derive_facts(db, "INSERT INTO session_facts BY NAME", _FAR_FUTURE)
            if db.value("SELECT EXISTS (FROM session_events SEMI JOIN wanted USING (runtime, session_id))"):
                db.execute(script("place_events"), **_QUIRKS)


def refresh_in_steps(warehouse: Warehouse, overrides: Overrides) -> None:
    """Do what `refresh` does in short transactions, so that other commands get their turn.

    What is left to do is stored, so any process can go on from any step.
    """
    is_done = False
    while not is_done:
        with warehouse.write() as db:
            _reset_if_outdated(db, overrides)
            is_done = not _price_some_calls(db, overrides) and not _refresh_some_sessions(db, overrides)


def _price_some_calls(db: Connection, overrides: Overrides) -> bool:
    """Price a step's worth of calls, if there are more than that. Return whether any got a price."""
    unpriced = "SELECT rowid AS id FROM model_calls WHERE cost_basis IS NULL"
    if db.value(f"SELECT count(*) FROM ({unpriced})") <= _CALLS_PRICED_PER_STEP:
        return False
    first_row = db.value(f"SELECT min(id) FROM ({unpriced})")
    return bool(_price_calls(db, overrides, until_row=first_row + _CALLS_PRICED_PER_STEP))


def _refresh_some_sessions(db: Connection, overrides: Overrides) -> bool:
    """Refresh as many changed sessions as have a step's worth of calls, on average. Return whether any are left."""
    stored = db.totals(
        "SELECT (SELECT count(*) FROM sessions) AS sessions, (SELECT count(*) FROM model_calls) AS calls"
    )
    size = min(_SESSIONS_PER_PASS, _CALLS_PER_STEP * stored["sessions"] // max(stored["calls"], 1) + 1)
    # The temporary table hides the stored one, so `refresh` sees only these. A machine's calls are stored near each other.
    db.run(
        """CREATE TEMP TABLE changed_sessions AS
           SELECT DISTINCT runtime, session_id, machine_id FROM changed_sessions LEFT JOIN session_machines USING (runtime, session_id)
           ORDER BY machine_id, runtime, session_id LIMIT $size;
           ALTER TABLE temp.changed_sessions DROP machine_id;
           DELETE FROM warehouse.changed_sessions WHERE (runtime, session_id) IN (FROM temp.changed_sessions)""",
        size=size,
    )
    refresh(db, overrides)
    db.execute("DROP TABLE temp.changed_sessions")
    return bool(db.value("SELECT EXISTS (FROM changed_sessions)"))


def derive_facts(db: Connection, into: str, cutoff: datetime) -> None:
    """Compute the facts of the sessions in the temporary table `wanted`, from what happened before the cutoff."""
    facts = script("session_facts").replace("{cache_use}", cache_use_of(with_rebuilds("may_rebuild")))
    db.execute(
        f"{into}\n{facts}",
        cutoff=cutoff,
        long_context=LONG_CONTEXT_TOKENS,
        cron_session=CRON_SESSION,
        **_QUIRKS,
    )


@contextmanager
def _hiding_unwanted_calls(db: Connection) -> Iterator[None]:
    """Inside the block, hide a large warehouse's calls behind temporary tables that have only those of `wanted`.

    The formulas read the calls several times, and would unpack all of them each time.
    """
    is_small_part = f"""SELECT (SELECT count(*) FROM model_calls) > {_CALLS_PER_STEP}
                           AND (SELECT count(*) FROM sessions) > 2 * (SELECT count(*) FROM wanted)"""
    tables = ("model_calls", "tool_calls") if db.value(is_small_part) else ()
    for table in tables:
        wanted_rows = f"SELECT rowid FROM {table} WHERE session_id IN (SELECT session_id FROM wanted)"
        db.execute(f"CREATE TEMP TABLE {table} AS FROM {table} WHERE rowid IN ({wanted_rows})")
    yield
    for table in tables:
        db.execute(f"DROP TABLE temp.{table}")


def _reset_if_outdated(db: Connection, overrides: Overrides) -> None:
    """After a change of prices or formulas, mark all calls as unpriced and all sessions as changed."""
    fingerprint = _fingerprint(overrides)
    if db.value("SELECT fingerprint FROM derivations WHERE name = 'telemetry'") != fingerprint:
        db.run(
            """DELETE FROM model_prices;
               UPDATE model_calls SET cost_basis = NULL WHERE cost_basis <> 'reported';
               INSERT INTO changed_sessions SELECT runtime, session_id FROM session_facts;
               DELETE FROM derivations WHERE name = 'telemetry';
               INSERT INTO derivations VALUES ('telemetry', $fingerprint)""",
            fingerprint=fingerprint,
        )


def _book_running_totals(db: Connection) -> None:
    """Derive the calls that only running totals show, for the sessions that changed or whose subagents did."""
    db.execute(
        "CREATE OR REPLACE TEMP TABLE totals AS SELECT DISTINCT runtime, source, session_id, includes_subagents FROM running_totals"
    )
    db.execute(script("covered_sessions"))
    db.run(
        """CREATE OR REPLACE TEMP TABLE totals AS
           FROM running_totals SEMI JOIN (
               FROM covered_sessions SEMI JOIN (SELECT runtime, session_id AS member_id FROM changed_sessions) USING (runtime, member_id)
           ) USING (source, session_id);
           DELETE FROM covered_sessions WHERE (source, session_id) NOT IN (SELECT source, session_id FROM totals)"""
    )
    if db.value("SELECT count(*) FROM totals"):
        db.run(
            f"""DELETE FROM model_calls
                WHERE starts_with(call_id, 'total:') AND (source, session_id) IN (SELECT source, session_id FROM totals);
                CREATE OR REPLACE TEMP TABLE recorded_calls AS
                SELECT {_COMPARED_COLUMNS} FROM ({script("covered_calls")});
                INSERT INTO changed_sessions SELECT DISTINCT runtime, session_id FROM totals"""
        )
        db.run(script("book_running_totals"))
        if db.value("SELECT count(*) FROM counted WHERE cost_usd IS NULL"):
            db.execute(script("apportion_total_costs"))
            db.execute(
                """INSERT INTO changed_sessions
                   SELECT DISTINCT runtime, session_id FROM model_calls
                   WHERE rowid IN (SELECT call_row FROM counted WHERE cost_usd IS NULL)"""
            )


def _drop_traced_copies(db: Connection) -> None:
    """Drop OpenTelemetry's copies of what agents recorded themselves, from a day before the changed sessions began."""
    since = db.value(
        """SELECT min(moment) - INTERVAL 1 DAY
           FROM (SELECT runtime, session_id, started_at AS moment FROM sessions
                 UNION ALL SELECT runtime, session_id, called_at FROM model_calls)
           SEMI JOIN changed_sessions USING (runtime, session_id)"""
    )
    if since:
        db.run(script("drop_traced_copies"), since=since)


def _price_calls(db: Connection, overrides: Overrides, until_row: int = _ALL_ROWS) -> int:
    """Price the unpriced calls whose `rowid` is below `until_row`, and return how many got a price."""
    # Loading the price list takes longer than a whole small collection, so its rates are stored.
    # A reported cost needs them too, to be split by kind of token.
    if unknown := db.rows(
        """SELECT DISTINCT coalesce(model, '') AS model, coalesce(provider, '') AS provider, is_fast,
                  coalesce(service_tier, '') AS service_tier, coalesce(region, '') AS region
           FROM model_calls WHERE cost_basis IS NULL OR cost_basis = 'reported'
           EXCEPT SELECT model, provider, is_fast, service_tier, region FROM model_prices"""
    ):
        from metrics_agent.warehouse.loading import stage
        from metrics_agent.warehouse.prices import PriceKey, rates

        stage(db, "staged", [rate for key in unknown for rate in rates(PriceKey(**key), overrides)])
        db.execute("INSERT INTO model_prices BY NAME FROM staged")
    return int(db.value(script("price_calls"), until_row=until_row))


def _fingerprint(overrides: Overrides) -> str:
    return f"{_code_fingerprint()}:{zlib.crc32(msgspec.json.encode(overrides))}"


@cache
def _code_fingerprint() -> str:
    """Return a fingerprint of the formulas and the price list, without importing the list, which is slow."""
    spec = find_spec("genai_prices")
    price_list = Path(spec.origin).with_name("data.py").stat() if spec and spec.origin else None
    here = Path(__file__).parent
    files = [*sorted(here.glob("sql/*.sql")), here / "prices.py", here / "model_names.py", here / "rebuilds.py"]
    formulas = b"".join(file.read_bytes() for file in files) + repr(_QUIRKS).encode()
    return f"{zlib.crc32(formulas)}:{price_list and (price_list.st_size, int(price_list.st_mtime))}"
