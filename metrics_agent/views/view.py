"""The declaration of a question, and the steps that answering any question takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from metrics_agent.agent import Agent
from metrics_agent.config.loading import Config
from metrics_agent.digest.format_warnings import with_lower_bounds
from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import DAY, Window, requested_window
from metrics_agent.sources import Source
from metrics_agent.views.parameters import DAYS, LIMIT, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.tables import table_in
from reports.render import words

Values = dict[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    """One question. It becomes a command, a route, an MCP tool, a Slack verb and a console page."""

    # The MCP tool's name, and the page's at /console/NAME.
    name: str
    # The words that ask it on the command line and in Slack, such as "stats smells".
    command: str
    title: str
    # One short line, for Slack's help.
    summary: str
    # For --help, OpenAPI and MCP.
    description: str
    parameters: tuple[Parameter, ...] = ()
    # Called with a `Dataset`, and each parameter as a keyword.
    answer: Callable[..., Reply]
    # If set, `answer` gets one `window`, of this length unless asked otherwise, in place of days, since and until.
    default_window: timedelta | None = None
    # Raises for values that do not fit together, and may expand a shorthand. It runs before anything is collected.
    check: Callable[[Values], None] = lambda values: None
    # What is collected first, and listed in the reply. None stands for every source that is due.
    sources: Sequence[Source] | None = None
    # The agents' logs without which there is no answer.
    needs: Sequence[Source] = ()
    reply_types: tuple[type, ...]
    template: str
    # The list in its reply that `--format csv` prints, if it has one.
    table: str = ""
    # Command lines for --help, by their purpose.
    examples: Mapping[str, str] = field(default_factory=dict)
    # Where it is not /api/NAME.
    own_route: str | None = None

    @property
    def route(self) -> str:
        return self.own_route or f"/api/{self.name}"

    @property
    def has_window(self) -> bool:
        return DAYS in self.parameters

    def ask(
        self, agent: Agent, arguments: Mapping[str, object], *, collect: bool = True, as_table: bool = False
    ) -> Reply:
        """Check the arguments, collect, and answer. Nothing else is written.

        With `as_table`, the reply has a `table`, which has all rows unless a limit is given.
        """
        if as_table and not self.table:
            raise self._not_a_table()
        if as_table and LIMIT in self.parameters and arguments.get("limit") in (None, ""):
            arguments = {**arguments, "limit": 0}
        values = self.checked(arguments, agent)
        if collect and self.sources is None:
            agent.collect()
        with agent.dataset(collect=self.sources or () if collect else (), needs=self.needs) as data:
            covered = None
            if self.default_window:
                # The clock is read after collecting, so that the window holds what that collection saw.
                values["window"] = window = _take_window(values, data.now, data.config, self.default_window)
                covered = coverage(data, window, values.get("profile"))
            with naming_failed_sources(data, self.sources or ()):
                reply = self.answer(data, **values)
            reply = replace(
                reply,
                template=reply.template or self.template,
                title=reply.title or self.title,
                coverage=reply.coverage or covered,
                sources=reply.sources or data.statuses(self.sources or ()),
            )
            if as_table:
                reply = replace(
                    reply, table=reply.make_table() if reply.make_table else table_in(reply.body, self.table)
                )
                if reply.table is None:
                    raise self._not_a_table()
            return _with_lower_bounds(data, reply)

    def _not_a_table(self) -> ConfigError:
        return ConfigError(f"This reply of `{self.command}` is not a table, so it has no CSV. Ask for JSON instead.")

    def checked(self, arguments: Mapping[str, object], agent: Agent) -> Values:
        """Return the value of each parameter. Raise for a wrong one, so that a mistake does not wait for an import."""
        values = {each.name: each.parse(arguments.get(each.name)) for each in self.parameters}
        for name, given in arguments.items():
            if name not in values and given not in (None, ""):
                flag = Parameter(name, "").flag
                raise ConfigError(f"`{self.command}` does not take {flag}. Leave it out.")
        if self.has_window:
            _take_window(dict(values), agent.now(), agent.config, self.default_window or DAY)
        self.check(values)
        return values


@contextmanager
def naming_failed_sources(data: Dataset, sources: Sequence[Source]) -> Iterator[None]:
    """If a name is not found, say which of the sources that might hold it could not be read."""
    try:
        yield
    except NotFoundError as error:
        failed = [status.name for status in data.statuses(sources) if status.state == "failed"]
        if not failed:
            raise
        raise NotFoundError(
            f"{error} It may be missing because {words.listing(failed)} failed; `metrics-agent doctor` says why."
        ) from error


def _with_lower_bounds(data: Dataset, reply: Reply) -> Reply:
    """Note in the reply's sources what usage its sums leave out."""
    covered = reply.coverage and reply.coverage.window
    window = reply.spend_window or (Window(covered.start, covered.end) if covered else None)
    return replace(reply, sources=with_lower_bounds(data, reply.sources, window)) if window else reply


def _take_window(values: Values, now: datetime, config: Config, length: timedelta) -> Window:
    """Remove days, since and until from the values, and return the window that they describe."""
    days, since, until = (values.pop(each.name) for each in WINDOW)
    return requested_window(now, config.zone, length, days, since, until)
