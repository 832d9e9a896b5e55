"""Every view reaches every surface, with the same parameters, figures, checks and wording."""

import jsonschema
import pytest

from tests.views.conftest import QUESTIONS, VIEWS, label

# A value for each parameter that is not its default.
CHOSEN = {"since": "2026-01-06", "until": "2026-01-07T10:00Z", "profile": "coder", "limit": 1, "lookback_days": 3}
MISTAKES = [
    ("smells", {"days": "soon"}, "days is a number, not 'soon'."),
    ("usage", {"days": 0}, "days must be above 0 and at most 36500, not 0."),
    ("efficiency", {"limit": 1.5}, "limit is a whole number, not"),
    ("ledger", {"limit": 10**10}, "limit must be from 0 to 1000000000, not 10000000000."),
    ("skills", {"since": "soon"}, "since: 'soon' is not a usable date or time."),
    ("budget", {"scope": "team"}, "scope is one of global, cron_job, sender, profile, not 'team'."),
    ("forecast", {"scope": "sender"}, "metrics-agent budget --scope sender"),
    ("backtest", {"lookback_days": 0}, "days must be from 1 to 3650, not 0."),
    ("backtest", {"window": "daily"}, "The backtest covers monthly forecasts."),
    ("report", {"period": "daily", "week": "2026-W01"}, "week belongs to the weekly report."),
    ("ledger", {"task_id": "s-404"}, "There is no task or epic 's-404'"),
]


def figures(reply):
    """Leave out the sources, since each surface collects at a time of its own."""
    return {key: value for key, value in reply.items() if key != "sources"}


def with_chosen(name, arguments):
    takes = {each.name for each in VIEWS[name].parameters}
    if (name == "agents" and not arguments) or "session_id" in arguments:
        return arguments
    return arguments | {key: value for key, value in CHOSEN.items() if key in takes}


def test_the_same_json_which_openapi_describes_whole(swarm, surfaces):
    ask = surfaces()
    paths = ask.client.get("/openapi.json").json()["paths"]
    for name, arguments in ((name, with_chosen(name, given)) for name, given in QUESTIONS):
        printed, where = ask.cli(name, arguments, "--json").json, label((name, arguments))
        assert figures(ask.http(name, arguments).json()) == figures(printed), where
        assert figures(ask.mcp(name, arguments).structured_content) == figures(printed), where
        schema = paths[VIEWS[name].route]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema).validate(printed)
        assert any(printed.keys() <= form["properties"].keys() for form in schema.get("anyOf", [schema])), where
        if "since" in arguments:
            assert printed["window"]["start"] == "2026-01-06T00:00:00Z", where


@pytest.mark.parametrize("name", [name for name, view in VIEWS.items() if view.default_window or name == "ledger"])
def test_slack_and_the_console_take_the_window_too(swarm, surfaces, name):
    ask, arguments = surfaces(), with_chosen(name, {})
    texts = [ask.cli(name, arguments).out, ask.slack(name, arguments), ask.page(name, arguments)[1]]
    assert ["2026-01-06 00:00 to 2026-01-07 10:00" in text for text in texts] == [True] * 3


def test_every_view_answers_in_slack_and_has_a_page_that_the_overview_links_to(project, swarm, surfaces):
    ask = surfaces()
    overview = ask.client.get("/").text
    for name, arguments in QUESTIONS:
        answer, (status, page) = ask.slack(name, arguments), ask.page(name, arguments)
        assert not answer.startswith(("I cannot", "I did not")), answer
        assert (status, "Nothing to show yet" in page, f'href="/console/{name}"' in overview) == (200, False, True), (
            name
        )


def test_a_mistake_is_refused_in_the_same_words(swarm, surfaces):
    ask = surfaces()
    for name, arguments, words in MISTAKES:
        printed, replied, (status, page) = (
            ask.cli(name, arguments),
            ask.http(name, arguments),
            ask.page(name, arguments),
        )
        called = ask.mcp(name, arguments)
        texts = [printed.err, replied.json()["detail"], called.content[0].text, ask.slack(name, arguments), page]
        assert [words in text for text in texts] == [True] * 5, texts
        assert (printed.code, called.is_error, status) == (2, True, replied.status_code)
        assert status in (400, 404)


def test_an_option_of_another_analysis_is_refused(swarm, surfaces):
    ask, arguments = surfaces(), {"profile": "coder"}
    assert "`stats skills` does not take --profile" in ask.cli("skills", arguments).err
    assert "`stats skills` does not take profile" in ask.http("skills", arguments).json()["detail"]


def test_only_the_command_line_records_alerts(project, swarm, surfaces):
    project.configure(alerts={"blocked_tasks": {"warning": 0}})
    ask = surfaces()
    for name in ("health", "alerts"):
        assert "blocked" in ask.slack(name, {})
        for surface in (ask.http, ask.mcp, ask.page):
            surface(name, {})
    assert project.rows("FROM alert_states") == []
    ask.cli("health", {})
    assert project.rows("SELECT rule FROM alert_states ORDER BY rule") == [("blocked_tasks",), ("stalled_tasks",)]
