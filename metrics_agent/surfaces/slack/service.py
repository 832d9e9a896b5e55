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
from metrics_agent.surfaces.slack.pending import Asked, Pending, left_unanswered
from metrics_agent.surfaces.slack.replies import Replies
from metrics_agent.surfaces.slack.seen import Seen
from metrics_agent.surfaces.slack.verbs import Command, understand
from metrics_agent.surfaces.slack.worker import AnswerWorker
from metrics_agent.surfaces.work_queue import WorkQueue
from reports.delivery.slack import SlackBot

logger = logging.getLogger(__name__)

_CLOSING_SECONDS = 2
_FINISHING_SECONDS = 20
RESUME_EVERY_SECONDS = 60.0


class Bot:
    def __init__(self, agent: Agent, app_token: str, bot_token: str, queue: WorkQueue) -> None:
        self._agent = agent
        self._has_logs = any(map(agent.config.is_on, SESSION_SOURCES))
        settings = agent.config.settings.slack
        api = SlackApi(app_token, bot_token, settings.base_url)
        channels, replies = Channels(settings.channels, api), Replies(api, SlackBot(bot_token, settings.base_url))
        audience = Audience(Channels(settings.external_channels, api), api)
        # Two workers, so that help does not wait behind a collection.
        self._quick, self._collecting = (AnswerWorker(agent, channels, audience, replies, queue) for _ in range(2))
        self._seen = Seen(agent.config.state_dir)
        self._connection = SocketConnection(api, self.receive)
        self._intake = threading.Lock()  # two sockets are open during a renewal
        self._is_turning_away = False
        self._stopping = threading.Event()
        self._resumer = threading.Thread(target=self._keep_resuming, name="slack-unanswered", daemon=True)

    def start(self) -> None:
        """Start the bot's threads. Returns at once, whether or not Slack can be reached."""
        self._quick.start()
        self._collecting.start()
        self._resume()
        self._resumer.start()
        self._connection.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._resumer.is_alive():
            self._resumer.join()
        self._connection.stop(_CLOSING_SECONDS)
        deadline = time.monotonic() + _FINISHING_SECONDS
        for worker in (self._quick, self._collecting):
            worker.stop(max(1, deadline - time.monotonic()))

    def receive(self, envelope: Envelope, acknowledge: Callable[[str | None], None]) -> None:
        """Store and queue an envelope's question, and acknowledge it. Slack allows 3 s, so this waits for no network or warehouse."""
        if (question := question_in(envelope)) is None:
            acknowledge(None)
            return
        today = self._agent.now().astimezone(self._agent.config.zone).date()
        asked = Asked(question, today, time.time())
        worker, command = self._assign(asked)
        with self._intake:
            has_room = worker.has_room()
            if has_room:
                if self._seen.claim(question.key):
                    worker.add(Pending.keep(asked, self._seen.path(question.key)), command)
                acknowledge(None)
            elif question.response_url:  # a mention is left unacknowledged, so that Slack sends it again later
                acknowledge("Too many requests are waiting. Ask again in a minute.")
            if not has_room and not self._is_turning_away:
                logger.warning("slack bot: too many requests are waiting, so new ones are put off.")
            self._is_turning_away = not has_room

    def _assign(self, asked: Asked) -> tuple[AnswerWorker, Command]:
        command = understand(asked.question.text, asked.day, has_logs=self._has_logs)
        return self._quick if command.reads is Reads.NOTHING else self._collecting, command

    def _keep_resuming(self) -> None:
        while not self._stopping.wait(RESUME_EVERY_SECONDS):
            self._resume()

    def _resume(self) -> None:
        """Queue the questions that a killed process left, or whose answers could not reach Slack."""
        for pending in left_unanswered(self._seen.folder):
            worker, command = self._assign(pending.asked)
            if worker.has_room():
                worker.add(pending, command)
            else:
                pending.release()


def build_bot(agent: Agent, queue: WorkQueue | None = None) -> Bot | None:
    """Return the bot, or None unless both tokens are set."""
    app_token, bot_token = secret("SLACK_APP_TOKEN"), secret("SLACK_BOT_TOKEN")
    if app_token and not bot_token:
        logger.warning("slack bot: off, as SLACK_BOT_TOKEN is not set. It needs that beside SLACK_APP_TOKEN.")
    return Bot(agent, app_token, bot_token, queue or WorkQueue()) if app_token and bot_token else None
