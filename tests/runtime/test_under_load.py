"""The store's troubles, threads and forks must neither hold up a request nor cost a row."""

import os
import sqlite3
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from metrics_agent_runtime import Skill, store
from metrics_agent_runtime.database import COLUMNS, Database

from tests.compatibility.samples import RUNTIME_STORE
from tests.runtime.conftest import reply, said, user
from tests.support.needs import need

RELEASED = Path(__file__).parents[1] / "compatibility/releases/0.1.0/stored.tar.xz"
# Only a test that fails waits this long.
NEVER = 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runtime.db"


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def sessions(path):
    with connect(path) as connection:
        return sorted(session for (session,) in connection.execute("SELECT session_id FROM requests"))


def ask(runtime, session, request="refactor a.py"):
    turn = runtime.before_llm_call([user(request)], None, session)
    runtime.after_llm_call(turn, reply(said()) | {"usage": {"prompt_tokens": 9, "completion_tokens": 1}})
    return turn


@pytest.mark.parametrize("fault", ["not a database", "a folder", "newer", "locked", "full skill log"])
def test_a_store_in_trouble_changes_no_request_and_catches_up(start, path, fault, caplog):
    options = {"skills": [Skill("refactoring", "refactor", "Small steps.")]}
    with connect(path) as other:
        if fault == "not a database":
            path.write_text("garbage" * 100)
        elif fault == "a folder":
            path.unlink()
            path.mkdir()
        elif fault == "full skill log":
            need(Path("/dev/full").exists(), "needs /dev/full")
            options["skill_log"] = "/dev/full"
        else:
            other.execute("PRAGMA user_version = 99" if fault == "newer" else "BEGIN EXCLUSIVE")
        runtime = start(**options)
        turns = [ask(runtime, session) for session in "abc"]
        assert [(turn.failure, "Small steps." in str(turn.messages)) for turn in turns] == [(None, True)] * 3
        assert (runtime.health()["requests"], list(runtime.get_tuning())) == (3, ["coding"])
    assert caplog.text.count("cannot write to") == (fault != "locked")
    if fault in ("not a database", "a folder", "newer"):
        path.rename(path.with_name("set aside"))
    runtime.close()
    with connect(path) as connection:
        assert connection.execute("SELECT count(*), sum(input_tokens) FROM requests").fetchone() == (3, 27)


def test_a_full_disk_keeps_the_newest_rows_for_later(start, path, monkeypatch, caplog):
    monkeypatch.setattr(store, "MAX_PENDING", 3)
    runtime = start()

    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as full:
        full.setattr(Database, "write", fail)
        assert {ask(runtime, session).failure for session in "abcde"} == {None}
    runtime.close()
    assert (sessions(path), caplog.text.count("dropping its oldest rows")) == (["c", "d", "e"], 1)


def test_requests_do_not_wait_for_a_disk_that_hangs(start, path, monkeypatch):
    runtime, disk, write = start(), threading.Event(), Database.write
    monkeypatch.setattr(Database, "write", lambda *given: disk.wait(NEVER) and write(*given))
    with ThreadPoolExecutor(8) as pool:
        turns = list(pool.map(lambda number: ask(runtime, str(number)), range(8), timeout=NEVER / 2))
    assert ({turn.failure for turn in turns}, path.exists()) == ({None}, False)
    disk.set()
    runtime.close()
    assert sessions(path) == list("01234567")


def test_a_row_that_sqlite_refuses_costs_no_other(path):
    usual = {"requested_at": 1, "is_shadow": False, "matcher": "lexical", "added_ms": 1}
    rows = [{"id": "a", "input_tokens": 10**30}, {"id": "b", "session_id": "half of \ud83d"}]
    with closing(Database(path)) as database:
        refused = database.write(usual | row for row in rows)
    assert (list(map(type, refused)), sessions(path)) == ([OverflowError], ["half of ?"])


def test_a_damaged_row_is_passed_over(start, path):
    with closing(start()) as runtime:
        ask(runtime, "damaged")
    with connect(path) as connection:
        connection.execute("UPDATE requests SET tool_accuracy = 'high'")
    runtime = start()
    assert (ask(runtime, "next").failure, runtime.health()["requests"]) == (None, 1)


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
def test_a_slow_callback_holds_up_no_other_conversation(start, ids):
    inside, may_answer = threading.Event(), threading.Event()
    runtime = start(classify=lambda _: inside.set() or (may_answer.wait(NEVER) and "search"))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, runtime, ids[0], "zxq")
        assert inside.wait(NEVER)
        assert (ask(runtime, ids[1], "hello").intent, runtime.health()["requests"]) == ("chat", 1)
        may_answer.set()
    assert slow.result().intent == "search"


def test_threads_that_share_conversations_lose_nothing(start, path):
    runtime, usual = start(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            turns = list(pool.map(lambda number: ask(runtime, str(number % 5), f"fix {number}.py"), range(200)))
    finally:
        sys.setswitchinterval(usual)
    runtime.close()
    with connect(path) as connection:
        counts = connection.execute("SELECT count(input_tokens), count(DISTINCT revision) FROM requests").fetchone()
    assert ({turn.failure for turn in turns}, counts) == ({None}, (200, 200))


FORKS = """
import multiprocessing, sqlite3, sys, threading
from metrics_agent_runtime import Runtime

inside, may_answer = threading.Event(), threading.Event()
runtime = Runtime(sys.argv[1], embeddings=None, classify=lambda _: inside.set() or may_answer.wait())
forks = multiprocessing.get_context("fork")

def ask(session, request="hello"):
    runtime.before_llm_call([{"role": "user", "content": request}], None, session)

# At this fork, another thread is inside the conversation that the child goes on with.
slow = threading.Thread(target=ask, args=("shared", "zxq"))
slow.start()
inside.wait()
ask("before the fork")
child = forks.Process(target=ask, args=("shared",))
child.start()
child.join()
may_answer.set()
slow.join()
with forks.Pool(1) as pool:  # which ends by killing its worker
    pool.map(ask, ["in a pool"])
runtime.close()
# The program ends while the file is locked and a row is pending.
other = sqlite3.connect(sys.argv[1], isolation_level=None, check_same_thread=False)
other.execute("BEGIN IMMEDIATE")
ask("at exit")
unlock = threading.Timer(0.15, other.close)
unlock.daemon = True
unlock.start()
"""


def test_forks_and_the_exit_neither_lose_nor_double_a_row(path):
    subprocess.run([sys.executable, "-c", FORKS, path], check=True, timeout=NEVER)
    assert sessions(path) == ["at exit", "before the fork", "in a pool", "shared", "shared"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_waits_for_the_text_that_is_being_embedded(model, monkeypatch):
    from metrics_agent_runtime import embeddings

    embedder, inside, ended = embeddings.load(model), threading.Event(), threading.Event()
    monkeypatch.setattr(embedder, "_embed", lambda _: (inside.set(), time.sleep(0.1), ended.set()))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(embedder.vector.__wrapped__, "any text")
        assert inside.wait(NEVER)
        if not (child := os.fork()):
            os._exit(0 if ended.is_set() else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("keep_days", "kept"), [(None, ["new", "old", "recent"]), (30, ["new", "recent"])])
def test_retention(start, path, clock, keep_days, kept):
    runtime = start(keep_days=keep_days)
    for session, days_later in (("old", 0), ("recent", 2), ("new", 29)):
        clock.now += days_later * 86_400
        ask(runtime, session)
        runtime.close()
    assert sessions(path) == kept


def test_retention_must_be_positive(start):
    with pytest.raises(ValueError, match="keep_days is above 0"):
        start(keep_days=0)


def test_the_released_store_gains_columns_while_the_released_runtime_writes_to_it(start, path):
    with tarfile.open(RELEASED) as archive:
        (member,) = (each for each in archive if Path(each.name).name == RUNTIME_STORE)
        path.write_bytes(archive.extractfile(member).read())
    as_released = """INSERT INTO requests (revision, id, requested_at, session_id, is_shadow, matcher, added_ms)
        VALUES ((SELECT coalesce(max(revision), 0) + 1 FROM requests), :id, 1, :id, 0, 'lexical', 1)"""
    with connect(path) as older:
        older.execute(as_released, {"id": "older, before"})
        before = older.execute("SELECT * FROM requests ORDER BY revision").fetchall()
        runtime = start()
        ask(runtime, "newer")
        runtime.close()
        older.execute(as_released, {"id": "older, after"})
        after = older.execute("SELECT * FROM requests ORDER BY revision").fetchall()
        latest = older.execute("SELECT session_id, format FROM requests ORDER BY revision DESC LIMIT 2").fetchall()
        # The released runtime refuses a file with a higher version, and then stops trimming.
        assert older.execute("PRAGMA user_version").fetchone() == (1,)
    assert after[:-2] == [row + (None,) * (len(COLUMNS) - len(row)) for row in before]
    assert (latest, runtime.health()["requests"]) == ([("older, after", None), ("newer", 2)], len(before) + 2)
