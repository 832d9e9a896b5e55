import pytest
import yaml

from metrics_agent.surfaces.slack.checkup import SCOPES, SCOPES_FOR_NAMES
from metrics_agent.surfaces.slack.verbs import VERBS, understand
from metrics_agent.surfaces.slack.wording import readings
from reports.render.slack_blocks import markdown_messages
from tests.support.needs import ROOT
from tests.support.slack_server import shown, violation

WORDINGS = {
    "metrics": [
        "the budget looks odd. <@U1> stats",
        "<@U1> “stats” 🙏🏽",
        "<@U1> stats\nI wonder why",
        "<@U1> metrics",
        "<@U1|beads>: METRICS!",
        "metrics <@U1>",
        "<@U1>\xa0`metrics`",
        "<@U1>metrics\u200b?",
    ],
    "metrics weekly": ["<@U1> Metrics,\xa0weekly.", "metrics <@U1> weekly", "<@U1> weekly metrics please :pray:"],
    "metrics monthly": ["<@U1> metrics monthly", "monthly report 2025-12"],
    "stats DAYS": ["stats 7d", "<@U1> stats last 7 days"],
    "stats smells [DAYS]": ["<@U1> *stats* _smells_", "&gt; <@U1> ```stats smells```", "<@U1> smells cc <@U2>"],
    "cost ID": ["<@U1> cost api:t-1", "<@U1> cost team/my api:t-1.2"],
    "budget forecast": ["hey <@U1>, can you show me the budget forecast?"],
    "help": ["", "<@U1>", "<@U1> budget set 500", "<@U1> run daily", "<" * 4000],
}


@pytest.mark.parametrize("usage", WORDINGS)
def test_words_are_forgiving(usage):
    assert {text: understand(text).usage for text in WORDINGS[usage]} == dict.fromkeys(WORDINGS[usage], usage)


def test_arguments_reach_the_answer_as_typed():
    days = [understand(f"stats smells {words}").arguments.get("days") for words in ("", "7", "--days 7", "last 7 days")]
    assert days == [None, "7", "7", "7"]
    assert next(readings("<@U1> cost `Shop-a_1.2`, <http://a.io|a.io> rig/me?")) == "cost Shop-a_1.2 a.io rig/me"


@pytest.mark.parametrize(
    ("words", "usage", "arguments"),
    [
        ("ledger --since 2026-01-01 --profile Coder", "ledger [DAYS]", {"since": "2026-01-01", "profile": "Coder"}),
        ("stats smells 7 limit 3", "stats smells [DAYS]", {"days": "7", "limit": "3"}),
        ("usage until=2026-01-07T09:00Z days 7d", "stats usage [DAYS]", {"until": "2026-01-07T09:00Z", "days": "7"}),
        ("stats days 7", "stats DAYS", {"days": "7"}),
        ("backtest --lookback-days 28", "budget backtest", {"lookback_days": "28"}),
        ("agents Worker 7", "agents [NAME]", {"name": "Worker 7"}),
        ("agents Worker 7 days 30", "agents [NAME]", {"name": "Worker 7", "days": "30"}),
        ("report weekly week 2026-W01", "metrics weekly", {"week": "2026-W01"}),
        ("health days 7", "help", {}),
    ],
)
def test_a_commands_options_may_follow_its_words(words, usage, arguments):
    assert (understand(words).usage, understand(words).arguments) == (usage, arguments)


def test_each_request_is_understood_as_help_words_it_and_is_in_the_manual():
    page = (ROOT / "docs/slack.md").read_text()
    for request in VERBS:
        assert understand(request.usage.split(" [")[0].replace("DAYS", "7")).usage == request.usage
        assert f"`{request.usage}`" in page


def test_the_manifest_asks_for_what_the_bot_uses_and_no_more():
    manifest = yaml.safe_load((ROOT / "docs/slack-app-manifest.yaml").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == SCOPES | SCOPES_FOR_NAMES | {"files:write"}
    assert manifest["settings"]["socket_mode_enabled"]
    assert manifest["settings"]["event_subscriptions"] == {"bot_events": ["app_mention"]}
    assert [command["command"] for command in manifest["features"]["slash_commands"]] == ["/beads"]


@pytest.mark.parametrize(
    "markdown",
    [
        "",
        "# " + "&" * 500,
        "## part\n\ntext\n\n" * 120,
        "| a | b |\n|-|-|\n" + f"| key | {'<' * 900} |\n" * 12,
        "- " + '"' * 9000,
    ],
    ids=["empty", "header", "blocks", "fields", "line"],
)
def test_any_markdown_fits_slacks_limits(markdown):
    messages = markdown_messages(markdown + "\n\nThe end" * bool(markdown), "<!channel>" * 900)
    assert {violation(message) for message in messages} == {None}
    assert shown(messages[-1]).endswith("The end" * bool(markdown))
    assert "<" not in str(messages)
