"""Puts the bot together, and takes each question in exactly once."""

import logging
import threading
import time
from collections.abc import Callable

from collectors.common.secrets import secret
from metrics_agent.agent import Agent
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.slack.api import SlackApi
from metrics_agent.surfaces.slack.audience import Audience
from metrics_agent.surfaces.slack.channels import Channels
from metrics_agent.surfaces.slack.collecting import Reads
from metrics_agent.surfaces.slack.connection import Envelope, SocketConnection
from metrics_agent.surfaces.slack.events import question_in
from metrics_agent.surfaces.slack.replies import Replies
from metrics_agent.surfaces.slack.seen import Seen
from metrics_agent.surfaces.slack.verbs import understand
from metrics_agent.surfaces.slack.worker import AnswerWorker
from reports.delivery.slack import SlackBot

logger = logging.getLogger(__name__)

_CLOSING_SECONDS = 2
_FINISHING_SECONDS = 20


class Bot:
    def __init__(self, agent: Agent, app_token: str, bot_token: str) -> None:
        self._agent = agent
        self._has_logs = any(map(agent.config.is_on, SESSION_SOURCES))
        settings = agent.config.settings.slack
        api = SlackApi(app_token, bot_token, settings.base_url)
        channels, replies = Channels(settings.channels, api), Replies(api, SlackBot(bot_token, settings.base_url))
        audience = Audience(Channels(settings.external_channels, api), api)
        # Two workers, so that help does not wait behind a collection.
        self._quick, self._collecting = (AnswerWorker(agent, channels, audience, replies) for _ in range(2))
        self._seen = Seen(agent.config.state_dir)
        self._connection = SocketConnection(api, self.receive)
        self._intake = threading.Lock()  # two sockets are open during a renewal
        self._is_turning_away = False

    def start(self) -> None:
        """Start the bot's threads. Returns at once, whether or not Slack can be reached."""
        self._quick.start()
        self._collecting.start()
        self._connection.start()

    def stop(self) -> None:
        self._connection.stop(_CLOSING_SECONDS)
        deadline = time.monotonic() + _FINISHING_SECONDS
        for worker in (self._quick, self._collecting):
            worker.stop(max(1, deadline - time.monotonic()))

    def receive(self, envelope: Envelope, acknowledge: Callable[[str | None], None]) -> None:
        """Acknowledge an envelope and queue its question. Slack allows 3 s, so this waits for no network or warehouse."""
        if (question := question_in(envelope)) is None:
            acknowledge(None)
            return
        today = self._agent.now().astimezone(self._agent.config.zone).date()
        command = understand(question.text, today, has_logs=self._has_logs)
        worker = self._quick if command.reads is Reads.NOTHING else self._collecting
        with self._intake:
            has_room = worker.has_room()
            if has_room:
                acknowledge(None)
                if self._seen.claim(question.key):
                    worker.add(question, command)
            elif question.response_url:  # a mention is left unacknowledged, so that Slack sends it again later
                acknowledge("Too many requests are waiting. Ask again in a minute.")
            if not has_room and not self._is_turning_away:
                logger.warning("slack bot: too many requests are waiting, so new ones are put off.")
            self._is_turning_away = not has_room


def build_bot(agent: Agent) -> Bot | None:
    """Return the bot, or None unless both tokens are set."""
    app_token, bot_token = secret("SLACK_APP_TOKEN"), secret("SLACK_BOT_TOKEN")
    if app_token and not bot_token:
        logger.warning("slack bot: off, as SLACK_BOT_TOKEN is not set. It needs that beside SLACK_APP_TOKEN.")
    return Bot(agent, app_token, bot_token) if app_token and bot_token else None
