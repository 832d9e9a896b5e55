"""Answers queued questions one at a time, on a thread of its own."""

import logging
import threading
import time
from collections import deque
from functools import partial

from cachetools import LRUCache

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.slack import answers
from metrics_agent.surfaces.slack.answers import Answer
from metrics_agent.surfaces.slack.audience import Audience
from metrics_agent.surfaces.slack.channels import Channels
from metrics_agent.surfaces.slack.collecting import Reads, SharedCollection
from metrics_agent.surfaces.slack.events import Question
from metrics_agent.surfaces.slack.pending import Pending
from metrics_agent.surfaces.slack.replies import Replies
from metrics_agent.surfaces.slack.verbs import Command
from metrics_agent.surfaces.work_queue import WorkQueue
from metrics_agent.views.parameters import without_flags
from reports.delivery import DeliveryError
from reports.delivery.slack import RETRIED, SlackNotPosted
from reports.render.renderer import TemplateError

logger = logging.getLogger(__name__)

MOST_WAITING = 100
_MOST_SHARED_ANSWERS = 16
_NOT_HERE = "I do not answer in this channel. Ask in one that is listed under `slack.channels`, or have this one added."


class AnswerWorker:
    def __init__(
        self, agent: Agent, channels: Channels, audience: Audience, replies: Replies, queue: WorkQueue
    ) -> None:
        self._agent, self._channels, self._audience, self._replies = agent, channels, audience, replies
        self._queue = queue
        # The latest answers, each with the time until which those who asked the same may share it.
        self._answers: LRUCache[str, tuple[float, Answer]] = LRUCache(_MOST_SHARED_ANSWERS)
        self._collection = SharedCollection(agent)
        self._renderer = renderer_for(agent.config)
        self._waiting: deque[tuple[Pending, Command]] = deque()
        self._changed = threading.Condition()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="slack-answers", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def has_room(self) -> bool:
        return len(self._waiting) < MOST_WAITING and not self._is_stopping

    def add(self, pending: Pending, command: Command) -> None:
        with self._changed:
            self._waiting.append((pending, command))
            self._changed.notify()

    def stop(self, timeout_seconds: float) -> None:
        """Stop after answering what is waiting. What is left when the time is up waits for the next start."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(timeout_seconds)
        if self._thread.is_alive():
            logger.warning("slack bot: stopped with %d unanswered", len(self._waiting) + 1)
            with self._changed:
                while self._waiting:
                    self._waiting.pop()[0].release()

    def _run(self) -> None:
        while taken := self._take():
            pending, command = taken
            question, is_kept = pending.asked.question, False
            try:
                self._reply(pending, command)
            except (DeliveryError, MetricsError) as error:
                is_kept = isinstance(error, SlackNotPosted)
                logger.warning(
                    "slack bot: could not reply in %s. %s", question.channel, str(error).removesuffix(RETRIED).strip()
                )
            except Exception:
                logger.exception("slack bot: could not reply in %s. This is a bug.", question.channel)
            if not is_kept:
                pending.erase()
            pending.release()

    def _reply(self, pending: Pending, command: Command) -> None:
        question = pending.asked.question
        if not self._audience.includes_asker(question):
            logger.info(
                "slack bot: gave no answer in %s to someone not known to be a colleague. "
                "To allow that, list the channel in `slack.external_channels`.",
                question.channel,
            )
            return
        answer = self._answer_or_cause(question, command)
        if (answer.is_private and question.response_url) or not self._audience.includes_channel(question):
            self._replies.send_privately(pending, answer)
        else:
            self._replies.send(pending, answer)
        logger.info("slack bot: was asked `%s` in %s, and replied", command.usage, question.channel)

    def _take(self) -> tuple[Pending, Command] | None:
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
        """Return the answer after its turn in the queue, or an equal question's that was ready after this was asked."""
        if command.reads is Reads.NOTHING:
            return command.answer(self._agent, self._renderer)
        key = f"{command.verb.pattern} {command.arguments}"
        if key not in self._answers or self._answers[key][0] < question.received_at:
            answer = self._queue.share(self, partial(self._compute, question, command), may_refuse=False)
            self._answers[key] = time.monotonic(), answer
        return self._answers[key][1]

    def _compute(self, question: Question, command: Command) -> Answer:
        if not self._collection.covers(command.reads, question.received_at):
            with self._changed:
                widest = max([command.reads, *(later.reads for _, later in self._waiting)])
            self._collection.collect(widest)
        if failure := self._collection.failure(command.reads):
            raise MetricsError(failure)
        return command.answer(self._agent, self._renderer)
