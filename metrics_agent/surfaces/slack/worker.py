"""Answers queued questions one at a time, on a thread of its own."""

import logging
import threading
from collections import deque

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.slack import answers
from metrics_agent.surfaces.slack.answers import Answer
from metrics_agent.surfaces.slack.audience import Audience
from metrics_agent.surfaces.slack.channels import Channels
from metrics_agent.surfaces.slack.collecting import SharedCollection
from metrics_agent.surfaces.slack.events import Question
from metrics_agent.surfaces.slack.replies import Replies
from metrics_agent.surfaces.slack.verbs import Command
from metrics_agent.views.parameters import without_flags
from reports.delivery import DeliveryError
from reports.delivery.slack import RETRIED
from reports.render.renderer import TemplateError

logger = logging.getLogger(__name__)

MOST_WAITING = 100
_NOT_HERE = "I do not answer in this channel. Ask in one that is listed under `slack.channels`, or have this one added."


class AnswerWorker:
    def __init__(self, agent: Agent, channels: Channels, audience: Audience, replies: Replies) -> None:
        self._agent, self._channels, self._audience, self._replies = agent, channels, audience, replies
        self._collection = SharedCollection(agent)
        self._renderer = renderer_for(agent.config)
        self._waiting: deque[tuple[Question, Command]] = deque()
        self._changed = threading.Condition()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="slack-answers", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def has_room(self) -> bool:
        return len(self._waiting) < MOST_WAITING and not self._is_stopping

    def add(self, question: Question, command: Command) -> None:
        with self._changed:
            self._waiting.append((question, command))
            self._changed.notify()

    def stop(self, timeout_seconds: float) -> None:
        """Stop after answering what is waiting: that was acknowledged, so Slack will not send it again."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(timeout_seconds)
        if self._thread.is_alive():
            logger.warning("slack bot: stopped with %d unanswered", len(self._waiting) + 1)
            with self._changed:
                self._waiting.clear()

    def _run(self) -> None:
        while taken := self._take():
            question, command = taken
            try:
                self._reply(question, command)
            except (DeliveryError, MetricsError) as error:
                logger.warning(
                    "slack bot: could not reply in %s. %s", question.channel, str(error).removesuffix(RETRIED).strip()
                )
            except Exception:
                logger.exception("slack bot: could not reply in %s. This is a bug.", question.channel)

    def _reply(self, question: Question, command: Command) -> None:
        if not self._audience.includes_asker(question):
            logger.info(
                "slack bot: gave no answer in %s to someone not known to be a colleague. "
                "To allow that, list the channel in `slack.external_channels`.",
                question.channel,
            )
            return
        answer = self._answer_or_cause(question, command)
        if (answer.is_private and question.response_url) or not self._audience.includes_channel(question):
            self._replies.send_privately(question, answer)
        else:
            self._replies.send(question, answer)
        logger.info("slack bot: was asked `%s` in %s, and replied", command.usage, question.channel)

    def _take(self) -> tuple[Question, Command] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_stopping)
            return self._waiting.popleft() if self._waiting else None

    def _answer_or_cause(self, question: Question, command: Command) -> Answer:
        try:
            if not self._channels.allow(question):
                return answers.notice(_NOT_HERE)
            return self._answer(question, command).read_as(command.reading)
        except (MetricsError, TemplateError, OSError) as error:
            logger.warning("slack bot: `%s` failed. %s", command.usage, error)
            return answers.notice(f"I cannot answer that. {without_flags(error)}").read_as(command.reading)
        except Exception as error:
            logger.exception("slack bot: `%s` failed. This is a bug.", command.usage)
            return answers.notice(
                f"I cannot answer that: unexpected {type(error).__name__}. The log of `serve` has more."
            )

    def _answer(self, question: Question, command: Command) -> Answer:
        if not self._collection.covers(command.reads, question.received_at):
            with self._changed:
                widest = max([command.reads, *(later.reads for _, later in self._waiting)])
            self._collection.collect(widest)
        if failure := self._collection.failure(command.reads):
            raise MetricsError(failure)
        return command.answer(self._agent, self._renderer)
