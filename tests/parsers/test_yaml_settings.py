import json
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from metrics_agent.config.model import FileSettings, ScheduleSettings
from metrics_agent.config.syntax import syntax_problem
from metrics_agent.config.yaml_file import read_settings
from metrics_agent.errors import ConfigError
from metrics_agent.slots import Slots
from tests.parsers.strategies import damaged, saved, savings, strung, texts
from tests.support.project import NOW

SAMPLE = {
    "timezone": "UTC",
    "public_url": "https://example.com",
    "repos": [{"github": "acme/shop"}],
    "beads": {"exclude_titles": ["^x"], "use_bd": False},
    "sources": {"aws": {"apis": [{"name": "a", "type": "http"}]}, "posthog": {"project_id": 1, "host": "http://a"}},
    "alerts": {"queue_depth": {"warning": 30}},
    "prices": {"m": {"input": 1, "output": 2}},
}


@pytest.fixture
def read(tmp_path):
    def read(content, model=FileSettings):
        (tmp_path / "f.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_settings(tmp_path / "f.yaml", model)

    return read


@given(
    st.dictionaries(texts, texts.filter(bool) | st.sampled_from(["9:00", "no", "2024", "1e3", "null"]), max_size=2),
    st.floats(0, 1e12),
    st.sampled_from([yaml.safe_dump, lambda value: yaml.safe_dump(value, default_flow_style=True), json.dumps]),
    savings,
)
@example({"a": "😀"}, 1, json.dumps, ((b"", "utf-8"), "\n"))
def test_values_come_back_however_they_were_written_and_saved(read, titles, usd, dump, saving):
    written = {
        "agents": {name: {"title": title} for name, title in titles.items()},
        "budgets": {"global": {"daily_usd": usd}},
    }
    found = read(saved(dump(written), saving))
    assert ({name: agent.title for name, agent in found.agents.items()}, found.budgets.everything.daily_usd) == (
        titles,
        usd,
    )


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from(["title", "description"])), st.lists(st.integers(0, 3), max_size=2)),
        max_size=4,
    )
)
def test_merges_give_what_pyyaml_gives(read, agents):
    text = "agents:\n  a0: &a0 {source_kind: k}\n"
    for number, (keys, bases) in enumerate(agents, start=1):
        own = "".join(f"{key}: v{number}, " for key in sorted(keys))
        text += f"  a{number}: &a{number} {{{own}<<: [{', '.join(f'*a{base % number}' for base in bases)}]}}\n"
    assert read(text) == read(json.dumps(yaml.safe_load(text)))


@given(
    damaged(SAMPLE).map(json.dumps)
    | strung(
        "agents",
        "slack",
        ": ",
        "\n",
        "  ",
        "- ",
        "[",
        "]",
        "{",
        "}",
        "&a ",
        "*a",
        "<<",
        "? ",
        "!!int ",
        '"',
        "\\U",
        "\0",
        "|",
        "%",
    )
)
@example('timezone: "\\UFFFFFFFF"')
@example('state_dir: "\\ud83d"')
@example("beads: {exclude_titles: 'a{99999999999999999999}'}")
def test_a_file_is_read_or_refused_with_its_line(read, text):
    try:
        found = read(text)
    except ConfigError as error:
        assert 1 <= int(str(error).split(":")[1]) <= text.count("\n") + 1
    else:
        assert "\\ud83d" not in repr(found)


@given(
    st.lists(
        st.sampled_from(["*", "*", "*", "0", "9", "31", "2", "*/5", "*/0", "5-1", "mon", "L", "1#2", "²", "1,"]),
        min_size=5,
        max_size=5,
    )
)
@example(["²", "*", "*", "*", "*"])
def test_a_cron_expression_that_is_accepted_has_slots_on_both_sides(fields):
    if syntax_problem("cron", cron := " ".join(fields)) is None:
        slots = Slots(cron, ZoneInfo("Europe/Berlin"))
        assert slots.at_or_before(NOW) <= NOW < slots.after(NOW)


@given(st.integers(0, 23), st.integers(0, 59))
@settings(max_examples=15)
def test_the_fix_for_a_time_of_day_fires_at_that_time(read, hour, minute):
    with pytest.raises(ConfigError) as raised:
        read(f"jobs:\n  daily:\n    cron: {hour}:{minute:02}", ScheduleSettings)
    slot = Slots(str(raised.value).split('"')[1], ZoneInfo("UTC")).after(NOW)
    assert (slot.hour, slot.minute) == (hour, minute)


@pytest.mark.parametrize(
    "text",
    [
        "slack:\n\xa0\xa0channel:\xa0ops\nthresholds: {soft_pct: .5, hard_pct: +1.}",
        "slack: {“channel”: “ops”}\nthresholds: {soft_pct: 00.50}",
    ],
)
def test_pasted_spaces_curly_quotes_and_short_numbers(read, text):
    found = read(text)
    assert (found.slack.channel, found.thresholds.soft_pct, found.thresholds.hard_pct) == ("ops", 0.5, 1)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("budgets:\n  global:\n    daily_usd: 50,5", ":3: .*decimal point"),
        ("budgets: {global: {monthly_usd: 1,500}}", ":1: .*nothing between its thousands"),
        ("thresholds: {soft_pct: 80%}", "as a fraction"),
        ("```yaml\ntimezone: UTC\n```", ":1: .*Remove the ```"),
        ("slack:\r\n\tchannel: x", ":2: .*Replace the tab"),
        ('state_dir: "C:\\Users\\me"', "single quotes"),
        ("timezone: UTC\n---\nslack: {}", ":2: .*one document"),
        ("timezone: UTC\n\x1a", r":2: .*U\+001A"),
    ],
)
def test_a_mistake_of_typing_names_its_own_fix(read, text, told):
    with pytest.raises(ConfigError, match=told):
        read(text)
