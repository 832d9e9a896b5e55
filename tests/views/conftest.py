"""Asks a view on each surface, as its users would."""

import asyncio
import html
import re
from functools import cached_property

import pytest
from mcp import Client

from metrics_agent.onboarding.demo.runtime import write_runtime_store
from metrics_agent.surfaces.mcp import create_server
from metrics_agent.views import all_views
from tests.bot.conftest import chat  # noqa: F401
from tests.console.conftest import serve  # noqa: F401
from tests.support.project import NOW, ago, closed, issue
from tests.support.slack_server import shown
from tests.support.slack_socket import BOT, wait_for
from tests.support.telemetry import assistant

VIEWS = all_views()
# Each view as it is, and in its other forms.
QUESTIONS = [
    *((name, {}) for name in VIEWS),
    ("report", {"period": "weekly"}),
    ("ledger", {"task_id": "s-1"}),
    ("session", {"session_id": "s1"}),
    ("agents", {"name": "coder"}),
    ("agents", {"name": "builder"}),
]


def label(question):
    name, arguments = question
    return " ".join([name, *map(str, arguments.values())])


class Surfaces:
    """Collects once, so that the command line and the API need not. MCP and the bot always do."""

    def __init__(self, project, start_server, bot_chat, now):
        self.project, self.serve, self.chat, self.now = project, start_server, bot_chat, now
        project.agent().collect()

    @cached_property
    def client(self):
        return self.serve(now=self.now)

    @cached_property
    def mcp_server(self):
        return create_server(self.project.agent(self.now))

    def cli(self, name, arguments, *more):
        return self.project.cli(*self._words(name, arguments), *more, "--no-collect", now=self.now)

    def http(self, name, arguments):
        return self.client.get(VIEWS[name].route, params=arguments | {"no_collect": True})

    def mcp(self, name, arguments):
        async def call():
            async with Client(self.mcp_server) as client:
                return await client.call_tool(name, arguments)

        return asyncio.run(call())

    def slack(self, name, arguments):
        """Return the text of the bot's answer, over all its messages."""
        if not self.chat.bots:
            self.chat.start(self.project.agent(self.now))
        # `stats` alone is the digest in Slack.
        words = self._words(name, arguments or ({"days": 1} if name == "stats" else {}))
        messages, before = self.chat.slack.messages, len(self.chat.slack.messages)
        # The bot answers in order, so the second answer marks the end of the first.
        for text in (" ".join(words), "ledger limit end"):
            self.chat.send(self.chat.mention(f"{BOT} {text}"))
        wait_for(lambda: "not 'end'" in shown(messages[-1]) if messages[before:] else False)
        return "\n".join(map(shown, messages[before:-1]))

    def page(self, name, arguments):
        """Return the status of the view's page in the console, and its text."""
        query = dict(arguments)
        subject = "".join(f"/{query.pop(key)}" for key in ("task_id", "name") if key in query)
        return self.address(f"/console/{name}{subject}", query)

    def address(self, path, query=None):
        reply = self.client.get(path, params=query)
        text = re.sub(r"(?s)<style>.*?</style>|</?(?:code|b|strong)>", "", reply.text)
        return reply.status_code, re.sub(r"\s*\n\s*", "\n", html.unescape(re.sub(r"<[^>]*>", "\n", text)))

    def _words(self, name, arguments):
        words = VIEWS[name].command.split()
        positional = {each.name for each in VIEWS[name].parameters if each.is_positional}
        for key, value in arguments.items():
            words += [str(value)] if key in positional else [f"--{key.replace('_', '-')}", str(value)]
        return words


@pytest.fixture
def surfaces(project, serve, chat):  # noqa: F811
    return lambda now=NOW: Surfaces(project, serve, chat, now)


@pytest.fixture
def swarm(project, claude, hermes):
    """A project with data for every view. Returns the files and folders that its sources read."""
    project.track(
        closed("s-1", assignee="builder"), issue("s-2", "in_progress", assignee="builder"), issue("s-3", "blocked")
    )
    claude(assistant("m1", tokens=(0, 100_000), cwd=str(project.root), gitBranch="s-1"))
    for number in range(3):
        hermes.run(f"h{number}", hours=3 + 20 * number, profile="coder", cost=2)
    project.write("skills.csv", f"timestamp,top_skill,top_score,injected\n{ago(3)},deploy,0.6,true\n")
    project.list_source("skill_log", "skills.csv")
    write_runtime_store(project.root / "runtime.db", NOW)
    project.list_source("runtime", "runtime.db")
    project.configure(budgets={"global": {"monthly_usd": 100}})
    return [project.root / name for name in ("claude", "hermes", "skills.csv", "runtime.db", ".beads/issues.jsonl")]
