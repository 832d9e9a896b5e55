"""Puts an answer where its question was asked."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from collectors.common.retries import with_retries
from metrics_agent.surfaces.slack import tables
from metrics_agent.surfaces.slack.answers import Answer
from metrics_agent.surfaces.slack.api import SlackApi, SlackError
from metrics_agent.surfaces.slack.pending import Pending
from reports.delivery import DeliveryError
from reports.delivery.slack import SlackBot, SlackNotPosted
from reports.render.slack_blocks import Message

T = TypeVar("T")

# Slack's limit for one response_url.
_MOST_RESPONSES = 5
_REFUSED_BLOCKS = ("invalid_blocks", "invalid_attachments", "msg_blocks_too_long")


class Replies:
    def __init__(self, api: SlackApi, poster: SlackBot) -> None:
        self._api, self._poster = api, poster

    def send(self, pending: Pending, answer: Answer) -> None:
        question = pending.asked.question
        if question.response_url is None:
            for message in answer.messages:
                _deliver(
                    pending,
                    message,
                    partial(self._poster.post_once, channel=question.channel, thread_ts=question.thread_ts),
                )
        elif not self._start_thread(pending, answer):
            self._respond(pending, question.response_url, answer, is_public=True)

    def send_privately(self, pending: Pending, answer: Answer) -> None:
        """Show the answer to the asker alone."""
        question = pending.asked.question
        if question.response_url is not None:
            self._respond(pending, question.response_url, answer, is_public=False)
            return
        # Slack shows nothing of a private message in a thread that has no reply yet.
        thread_ts = question.thread_ts if question.is_in_thread else None
        post = partial(
            self._api.post_privately, channel=question.channel, user=question.user or "", thread_ts=thread_ts
        )
        for message in answer.messages:
            _deliver(pending, message, post)

    def _respond(self, pending: Pending, url: str, answer: Answer, *, is_public: bool) -> None:
        """Answer through a response_url. Tables go as text, since each would use up one of its few messages."""
        for message in tables.as_text(answer.messages)[:_MOST_RESPONSES]:
            _post(pending, partial(self._api.respond, url, message, is_public=is_public))

    def _start_thread(self, pending: Pending, answer: Answer) -> bool:
        """Post the answer with its details in a thread. Return False in a channel that the bot cannot post in."""
        channel = pending.asked.question.channel
        first, *details = answer.threaded or answer.messages
        try:
            posted = _deliver(pending, first, partial(self._poster.post_once, channel=channel))
        except DeliveryError as error:
            if error.is_outage and not isinstance(error, SlackNotPosted):
                raise  # it may have been posted
            return False
        for message in details:
            _deliver(pending, message, partial(self._poster.post_once, channel=channel, thread_ts=posted.ts))
        return True


def _post(pending: Pending, send: Callable[[], T]) -> T:
    """Send a message, and try again only where that cannot post it twice."""
    return with_retries(partial(pending.post, send), on=SlackNotPosted)


def _deliver(pending: Pending, message: Message, post: Callable[[Message], T]) -> T:
    """Post a message. If Slack refuses its table, post it again with the table as text."""
    try:
        return _post(pending, partial(post, message))
    except (DeliveryError, SlackError) as error:
        if not tables.has_table(message) or not any(code in str(error) for code in _REFUSED_BLOCKS):
            raise
    first, *_ = [_post(pending, partial(post, each)) for each in tables.as_text([message])]
    return first
