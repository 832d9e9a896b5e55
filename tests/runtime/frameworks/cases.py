"""What the programs beside this file share. Each runs one real framework, in the Python that has the frameworks."""

import gc
import json
import logging
import sqlite3
import sys
import tempfile
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

from metrics_agent_runtime import SEARCH_TOOL, Runtime

from tests.runtime.providers import Provider, Use

TASK = "Refactor a.py"
DESCRIPTIONS = (
    {"read_file": "Read a file", "edit_file": "Replace text in a file"}
    | {f"widget_{number}": f"Polish widget number {number}. " + "It gleams. " * 120 for number in range(20)}
    | {"water_lawn": "Sprinkle the grass", "wind_clock": "Tighten the spring"}
)
WANTED = ["water_lawn", "wind_clock"]
# Opus 5.5 binds its thinking to all before it, so the provider refuses a request that is not repeated exactly.
MODELS = {"chat": "gpt-4.1", "responses": "gpt-5.1", "anthropic": "claude-opus-5-5"}
# LiteLLM's chat format cannot defer tools, so there they are hidden only from a Claude that does not bind.
OLDER_CLAUDE = "claude-sonnet-4-5"
# This model loads deferred tools within its response, so the framework meets items that it did not ask for.
SEARCHING_GPT = "gpt-5.4"
COUNTS = (100, 70, 5)
SEARCHES = [Use(SEARCH_TOOL, {"query": name}) for name in WANTED]
USES = [Use(name) for name in WANTED]
_results, _warnings = {}, []


def _refuse_outside(event, arguments):
    """Stop any look-up or connection beyond loopback, and report it even if a framework swallows the error."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            _results["network"] = f"tried to reach {host}"
            raise OSError("loopback only")


gc.disable()  # the process is short-lived, and collecting would slow its imports
sys.addaudithook(_refuse_outside)
logging.getLogger("metrics_agent_runtime").addFilter(lambda record: _warnings.append(record.getMessage()))


class Case:
    """A runtime, a provider that follows a script, and tools that note each time they run."""

    def __init__(self, folder, provider, model, **options):
        self.models = MODELS if model is None else dict.fromkeys(MODELS, model)
        self.store, self.provider, self.ran, self.warnings = folder / "runtime.db", provider, [], _warnings
        self.runtime = Runtime(self.store, embeddings=None, **options)
        self.tools = [self._tool(name, text) for name, text in DESCRIPTIONS.items()]

    def _tool(self, name, description):
        def run() -> str:
            self.ran.append(name)
            return f"{name} has run"

        run.__name__, run.__doc__ = name, description
        return run

    def url(self, api):
        return self.provider.url + "/v1" * (api != "anthropic")

    def rows(self, columns):
        self.runtime.close()
        with closing(sqlite3.connect(self.store)) as connection:
            return connection.execute(f"SELECT {columns} FROM requests ORDER BY requested_at").fetchall()

    def check_recorded(self, session=None):
        """Check that each request was accepted, and has its row with the provider's counts."""
        same(self.provider.refusals, [])
        same(self.warnings, [])
        rows = self.rows("failure, session_id, input_tokens, cache_read_tokens, output_tokens")
        same(rows, [(None, session, *COUNTS)] * len(self.provider.requests))

    def check_searched(self, session=None):
        """Check that two searches each made a hidden tool callable, that both ran, and that the model saw their results."""
        self.check_recorded(session)
        offered = self.provider.offered
        same([SEARCH_TOOL in names for names in offered[:2]], [True, True])
        same([[name for name in WANTED if name in names] for names in offered[:3]], [[], WANTED[:1], WANTED])
        same(self.ran, WANTED)
        last = json.dumps(self.provider.requests[-1])
        same([f"{name} has run" in last for name in WANTED], [True, True])
        same([accuracy for (accuracy,) in self.rows("tool_accuracy")[:4]], [0, 0, 1, 1])

    def check_provider_searched(self, session=None):
        """Check that the provider's own search loaded the deferred tools, that they ran, and that it got its items back."""
        self.check_recorded(session)
        first, *_, last = self.provider.requests
        same(
            [tool["name"] for tool in first["tools"] if tool.get("defer_loading") and tool["name"] in WANTED],
            sorted(WANTED),
        )
        same((last["tools"], self.ran), (first["tools"], WANTED))
        same([item.get("type") for item in last["input"]].count("tool_search_output"), len(WANTED))

    def check_all_listed(self, session=None, besides=()):
        """Check that the model saw all the agent's tools, and no search tool."""
        self.check_recorded(session)
        same({tuple(sorted(names)) for names in self.provider.offered}, {tuple(sorted([*DESCRIPTIONS, *besides]))})
        same(self.ran, WANTED)


def same(found, expected):
    assert found == expected, f"{found!r} is not {expected!r}"


@contextmanager
def case(name, script=(*SEARCHES, *USES), *, thinks=False, model=None, **options):
    """Run the block as one case, and keep "ok" or its error for the report."""
    _warnings.clear()
    with tempfile.TemporaryDirectory(dir=".") as folder, Provider(script, thinks=thinks) as provider:
        started = Case(Path(folder).absolute(), provider, model, **options)
        try:
            yield started
            _results[name] = "ok"
        except Exception:
            _results[name] = traceback.format_exc(limit=-4)
        finally:
            started.runtime.close()


def report():
    Path("results.json").write_text(json.dumps(_results))
