import logging

import pytest

from metrics_agent.surfaces.slack import connection
from metrics_agent.surfaces.slack.service import build_bot
from tests.support.slack_server import shown
from tests.support.slack_socket import BOT, TICKET, SlackSocket, wait_for


class Chat(SlackSocket):
    """Slack, with the bots that are connected to it."""

    def __init__(self, slack, project):
        super().__init__(slack)
        self.project, self.bots = project, []

    def start(self, agent=None, *, wait=True, **settings):
        self.project.configure(slack=self.project.settings["slack"] | settings)
        before = len(self.connections)
        self.bots.append(build_bot(agent or self.project.agent()))
        self.bots[-1].start()
        if wait:
            wait_for(lambda: len(self.connections) > before)

    def stop(self):
        """After this, every answer that will ever come has come."""
        while self.bots:
            self.bots.pop().stop()

    def ask(self, words, **options):
        before = len(self.slack.messages)
        envelope = self.mention(f"{BOT} {words}", **options)
        event = envelope["payload"]["event"]
        self.send(envelope)
        # An earlier answer with several tables may still be arriving, in its own thread.
        thread = event.get("thread_ts") or event["ts"]
        return shown(
            wait_for(lambda: [each for each in self.slack.messages[before:] if each["thread_ts"] == thread])[0]
        )


@pytest.fixture
def chat(project, slack_bot, monkeypatch, caplog):
    monkeypatch.setenv("SLACK_APP_TOKEN", slack_bot.app_token)
    for name, seconds in {"CHECK_SECONDS": 0.02, "FIRST_PAUSE_SECONDS": 0.01, "LONGEST_PAUSE_SECONDS": 0.04}.items():
        monkeypatch.setattr(connection, name, seconds)
    for logger in ("metrics_agent", "slack_sdk"):
        caplog.set_level(logging.DEBUG, logger)
    with Chat(slack_bot, project) as server:
        yield server
        server.stop()
    logged = "\n".join(map(logging.Formatter().format, caplog.get_records("call")))
    assert [secret for secret in ("xoxb-dummy", "xapp-dummy", TICKET, "response-secret") if secret in logged] == []
