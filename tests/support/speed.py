"""A pytest plugin that spares the suite work which no test is about."""

import gc
import os
import shutil
from contextlib import suppress

import duckdb
import pytest

# Creating and migrating the file is what these test. Commands in other processes always do it too.
FROM_NOTHING = (
    "test_upgrade.py",
    "test_warehouse.py",
)


def pytest_configure():
    gc.set_threshold(50_000)  # as the command does


def pytest_collection_finish():
    """The SDKs that the tests import hold many objects, which each full collection would walk."""
    gc.freeze()
    # `make test` gives this process a faster allocator. The programs that tests start keep their own.
    os.environ.pop("LD_PRELOAD", None)


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    from metrics_agent.warehouse.database import Warehouse

    warehouse = Warehouse(tmp_path_factory.mktemp("empty"))
    with warehouse.write():
        return warehouse.path


def hand_over_engine(idle, path):
    # There may be none, and one that has spilled cannot change its folder.
    with suppress(KeyError, duckdb.Error):
        _, engine = idle.popitem()
        engine.execute("SET temp_directory = ?", [str(path.parent / "spill")])
        idle[path] = engine


@pytest.fixture(autouse=True)
def migrate_once(request, empty_warehouse):
    """Where the product would create a warehouse, it gets a copy of one that it created earlier.

    It also gets the idle engine of an earlier test, which has no file attached.
    """
    from metrics_agent.warehouse import database, engines

    attached = database.attached

    def attach_a_copy(path, **options):
        if not (options["read_only"] or path.exists() or request.path.name in FROM_NOTHING):
            shutil.copyfile(empty_warehouse, path)
            hand_over_engine(engines._idle, path)
        return attached(path, **options)

    # Not the `monkeypatch` fixture, which some tests undo.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "attached", attach_a_copy)
        yield


@pytest.fixture(autouse=True, scope="session")
def no_pages_in_the_background():
    """A server in this process computes only the pages that are asked for. Those in other processes do as ever."""
    from metrics_agent.surfaces.web.console import cache

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "_POLL_SECONDS", 3600)
        yield
