"""Turns a view's reply into Slack messages, with the templates that the command line uses."""

from dataclasses import dataclass, replace

from collectors.common.secrets import redact
from metrics_agent.surfaces.slack import tables
from metrics_agent.views.replies import Reply
from reports.model.report import Report
from reports.render import markdown, slack_blocks
from reports.render.renderer import Renderer
from reports.render.slack_blocks import Message


@dataclass(frozen=True)
class Answer:
    messages: list[Message]
    # The form to use where a thread can be started: a digest, and then its replies.
    threaded: list[Message] | None = None
    # Shown only to the person who asked, where Slack allows that.
    is_private: bool = False

    def read_as(self, command: str | None) -> "Answer":
        """Return the answer, opening with the command that a question was read as."""
        if command is None:
            return self
        (note,) = slack_blocks.markdown_messages(f"*{markdown.with_code(f'I read that as `{command}`')}*", "")

        def opened(messages: list[Message]) -> list[Message]:
            first, *others = messages
            return [first | {"blocks": [*note["blocks"], *first.get("blocks", [])]}, *others]

        return replace(self, messages=opened(self.messages), threaded=self.threaded and opened(self.threaded))


def from_reply(reply: Reply, renderer: Renderer, *, is_full: bool = False) -> Answer:
    if isinstance(reply.body, Report):
        # These are mostly tables, which the layout of a scheduled message turns into lines.
        if is_full or reply.body.period == "monthly":
            return Answer(tables.messages(renderer.markdown(reply.body, full=is_full), reply.body.as_shown().summary))
        return Answer(
            slack_blocks.messages(reply.body, renderer, can_thread=False, link=None, is_asked=True),
            slack_blocks.messages(reply.body, renderer, can_thread=True, link=None),
        )
    template = reply.template if reply.shows_sources else "chat_analysis.md.j2"
    return Answer(tables.messages(renderer.fill(template, analysis=reply, **reply.variables()), reply.title))


def notice(text: str) -> Answer:
    """Return a private message. It uses no template, since a broken template may be what it reports."""
    text = redact(text)
    return Answer(slack_blocks.markdown_messages(str(markdown.with_code(text)), text), is_private=True)
