"""Fills the Jinja templates, and gives them their filters."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
from jinja2.filters import do_max
from markupsafe import Markup

import templates
from reports.model.report import Report, ReportWindow
from reports.render import document, markdown, one_page, screen, selection, words
from reports.render.charts import Chart, bar_widths, day_label, in_percent, meter_width, report_charts
from reports.render.compiled import CompiledTemplates
from reports.render.links import Links

# How many tasks a list names before it says "and N more".
LIST_LIMIT = 5
# A weekly or monthly report fits so many lines of a terminal. Its template is given less and less `room` until it does.
PAGE_LINES, PAGE_COLUMNS = 60, 80
_ROOMS = (20, 15, 12, 9, 7, 6, 4, 3, 1)
# These filters have their function's name.
_FILTERS = (
    *selection.FILTERS,
    *one_page.FILTERS,
    bar_widths,
    meter_width,
    in_percent,
    document.first_section,
    markdown.code,
    markdown.linked,
    screen.step_names_it,
    words.alert_label,
    words.first_sentence,
    words.amount,
    words.cents,
    words.change,
    words.compact,
    words.dollars,
    words.file_name,
    words.fine_percent,
    words.hours,
    words.is_under_a_minute,
    words.listing,
    words.milliseconds,
    words.minutes,
    words.month_name,
    words.number,
    words.percent,
    words.reduction,
    words.share,
    words.share_of,
    words.shell_word,
    words.shorten,
    words.shorten_beside,
    words.signed_cents,
    words.singular,
    words.sparkline,
    words.text_bar,
    words.upper_first,
)


class TemplateError(Exception):
    """A template cannot be filled. The message names it."""


# Escaping is compiled into a template, so Markdown and HTML each need their own cache.
_COMPILED = {markdown.escape: CompiledTemplates("markdown"), None: CompiledTemplates("html")}


class Renderer:
    """Fills templates. One in the `overrides` folder replaces ours of the same name.

    This package may not import the list of sources, so it is told about them: the title of each by its name, the
    titles of the agents that `init` finds, and the names of the sources that record model calls.
    """

    def __init__(
        self,
        zone: ZoneInfo,
        overrides: Path | None = None,
        *,
        source_titles: Mapping[str, str],
        agent_titles: Sequence[str],
        spend_sources: Collection[str],
        links: Links | None = None,
    ) -> None:
        self.zone, self.links = zone, links or Links()
        self._source_titles, self._agent_titles, self._spend_sources = source_titles, agent_titles, spend_sources
        self._loader = jinja2.FileSystemLoader(
            [folder for folder in (overrides, templates.FOLDER) if folder], encoding="utf-8-sig"
        )
        self._environment = cache(self._new_environment)

    def markdown(self, report: Report, *, full: bool = True) -> str:
        """Return the report with every section, or without `full` in its short form."""
        if not full and report.is_one_page:
            return self._fit_page(f"{report.period}.md.j2", report)
        if report.period == "daily" and not full:
            return self._on_one_screen("daily.md.j2", report, in_terminal=True)
        return self.fill(f"{_layout(report)}.md.j2", report=report.as_shown(), full=full)

    def slack_digest(self, report: Report) -> str:
        if report.is_one_page:
            return self._fit_page(f"{report.period}.slack.md.j2", report)
        if report.period == "daily":
            return self._on_one_screen("daily.slack.md.j2", report, in_terminal=False)
        return self.fill(f"{_layout(report)}.slack.md.j2", report=report.as_shown())

    def slack_details(self, report: Report, limit: int = LIST_LIMIT) -> str:
        if report.period == "daily":
            return self.fill("daily_details.md.j2", report=report.as_shown(), limit=limit, with_overview=True)
        return self.fill(f"{_layout(report)}_details.md.j2", report=report.as_shown(), limit=limit, follows_digest=True)

    def html(self, report: Report, *, full: bool = True) -> str:
        """Return the report as one self-contained HTML page."""
        return self.page("page.html.j2", **self.laid_out(report, full=full))

    def laid_out(self, report: Report, *, full: bool = True) -> dict[str, Any]:
        """Return the template variables with which an HTML page shows a report."""
        blocks = document.parse(self.markdown(report, full=full))
        return {"title": document.title_of(blocks), "blocks": blocks, "report": report, "charts": self.charts(report)}

    def charts(self, report: Report) -> list[Chart]:
        return report_charts(report, self._spend_sources)

    def page(self, name: str, /, **values: Any) -> str:
        """Fill an HTML template."""
        return _render(self._environment(self._zone_for(values), None), name, values)

    def fill(self, name: str, **values: Any) -> str:
        """Fill a Markdown template. Every value that it prints is escaped."""
        text = _render(
            self._environment(self._zone_for(values), markdown.escape),
            name,
            {"limit": LIST_LIMIT, "follows_digest": False, "full": True, "screen": None, "room": _ROOMS[0]} | values,
        )
        return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"

    def compile(self, *names: str) -> None:
        """Compile templates ahead of their use. A mistake in one is reported later, when it is filled."""
        for name in names:
            with suppress(jinja2.TemplateError):
                self._environment(self.zone, markdown.escape if name.endswith(".md.j2") else None).get_template(name)

    def _fit_page(self, name: str, report: Report) -> str:
        from reports.render.terminal import height

        for room in _ROOMS:
            text = self.fill(name, report=report.as_shown(), full=False, room=room)
            if height(text, PAGE_COLUMNS) <= PAGE_LINES:
                break
        return text

    def _on_one_screen(self, name: str, report: Report, *, in_terminal: bool) -> str:
        """Fill a daily template with as many items as fit one phone screen."""
        shown, text = report.as_shown(), ""
        for each in screen.screens(shown):
            text = self.fill(name, report=shown, full=False, screen=each, in_terminal=in_terminal)
            if screen.height(document.parse(text), in_terminal=in_terminal) <= each.most_lines:
                break
        return text

    def _zone_for(self, values: Mapping[str, Any]) -> ZoneInfo:
        """Return the zone in which times are shown. A report keeps its own, since its days and sentences are in it."""
        report = values.get("report")
        return ZoneInfo(report.window.timezone) if isinstance(report, Report) else self.zone

    def _new_environment(self, zone: ZoneInfo, finalize: Any) -> jinja2.Environment:
        environment = jinja2.Environment(
            loader=self._loader,
            bytecode_cache=_COMPILED[finalize],
            autoescape=True,
            finalize=finalize,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # A command fills each template about once, so optimising it would take longer than it saves.
            optimized=False,
        )
        environment.filters |= {function.__name__: function for function in _FILTERS} | {
            "counted": words.count,
            "dates": lambda window: words.date_range(window.start.astimezone(zone), window.end.astimezone(zone)),
            "day": lambda value: f"{value.astimezone(zone):%Y-%m-%d}",
            "max": _max_of_known,
            "moment": lambda value: f"{value.astimezone(zone):%Y-%m-%d %H:%M}",
            "short_day": lambda value: day_label(value.astimezone(zone)),
            "source_title": lambda name: self._source_titles.get(name, name),
            "window_title": _window_title,
            "without_article": lambda title: title[4:].capitalize() if title.startswith("The ") else title,
            "with_code": markdown.with_code if finalize else _html_with_code,
        }
        environment.globals["agent_titles"] = self._agent_titles
        environment.globals["links"] = self.links
        return environment


def _layout(report: Report) -> str:
    return report.period if report.is_one_page else "daily"


@jinja2.pass_environment
def _max_of_known(environment: jinja2.Environment, values: Iterable[Any], *options: Any, **named: Any) -> Any:
    """Apply Jinja's `max`, skipping None. Users' copies of 0.1.0's templates use it on counts that can now be unknown."""
    return do_max(environment, [value for value in values if value is not None], *options, **named)


def _html_with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Markup.escape(text))))


def _window_title(window: ReportWindow) -> str:
    hours = (window.end - window.start) / timedelta(hours=1)
    return f"Last {words.count(round(hours, 1), 'hour') if hours < 48 else words.count(round(hours / 24, 1), 'day')}"


def _render(environment: jinja2.Environment, name: str, values: dict[str, Any]) -> str:
    try:
        return environment.get_template(name).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(
            f"{error.filename}:{error.lineno}: {error.message} Fix the template, or delete it to use ours."
        ) from error
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise TemplateError(
            f"{_template_line(error) or name}: {error}. Fix the template, or delete it to use ours."
        ) from error


def _template_line(error: Exception) -> str | None:
    """Return the file and line of the template in which the error was raised."""
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None
