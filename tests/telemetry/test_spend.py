"""`spend`: its rows, its people and projects, and why a day cost what it did. NOW is Wednesday 2026-01-07 12:00 UTC."""

import csv
import io
import shutil
from datetime import date
from itertools import count

import pytest

from metrics_agent.config.loading import load_config
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.spend.breakdown import KEYS
from metrics_agent.metrics.spend.breakdown_periods import parse_day, parse_month
from metrics_agent.metrics.spend.people import Clues, People
from metrics_agent.metrics.spend.project_names import ProjectNames
from metrics_agent.surfaces.slack.verbs import understand
from tests.support.telemetry import assistant

_IDS = count()


@pytest.fixture
def spent(project, claude):
    """Writes a session of calls, each given as (hours ago, dollars). A token of `unit` or `other` costs $1."""
    prices = {"input": 0, "output": 10**6, "cache_read": 0, "cache_write": 100}
    project.configure(prices={"unit": prices, "other": prices})

    def write(session, cwd, *calls, name=None, model="unit", **about):
        about |= {"session": session, "model": model, "cwd": cwd and str(cwd)}
        records = [assistant(f"m{next(_IDS)}", hours, tokens=(0, dollars), **about) for hours, dollars in calls]
        claude(*records, name=name or session)

    return write


def costs(reply):
    return [(*(row[key] for key in reply["by"]), row["cost_usd"]) for row in reply["rows"]]


def spend(project, *words):
    return project.cli("spend", *words, "--json", "--no-collect").json


def test_rows_add_up_for_every_key(project, spent):
    spent("a", project.root / "src", (1, 1), (30, 2), gitBranch="=cmd()")
    spent("a", "/tmp", (0.5, 4), name="a/subagents/agent-x", agentId="x", isSidechain=True)
    spent("b", "/home/ann/code/api/.worktrees/fix", (2, 8), model="other", gitBranch="HEAD")
    spent("c", None, (3, 16), model="nameless")
    project.collect()
    expected = {
        "day": [("2026-01-06", 2), ("2026-01-07", 13)],
        "month": [("2026-01", 15)],
        "model": [("other", 8), ("unit", 7), ("nameless", None)],
        "project": [("api", 8), ("shop", 7), (None, None)],
        "person": [("ann", 8), (None, 7)],
        "agent": [("claude_code", 15)],
        "branch": [(None, 12), ("=cmd()", 3)],
        "session": [("b", 8), ("a", 7), ("c", None)],
    }
    assert {key: costs(spend(project, "--by", key)) for key in KEYS} == expected
    reply = spend(project, "--by", "project", "--by", "day", "--limit", "2")
    assert costs(reply) == [("api", "2026-01-07", 8), ("shop", "2026-01-07", 5), (None, None, 2)]
    assert (reply["total_usd"], reply["unpriced_calls"], reply["rows"][-1]["other_rows"]) == (15, 1, 2)
    table = list(csv.reader(io.StringIO(project.cli("spend", "--by", "branch", "--format", "csv", "--no-collect").out)))
    assert [row[:2] for row in table] == [["branch", "cost_usd"], ["", "12.0"], ["'=cmd()", "3.0"]]


def test_days_are_cut_in_the_zone_and_marked_if_partial(project, spent):
    project.configure(timezone="Asia/Kathmandu")  # midnight is at 18:15 UTC
    spent("a", "/x", (17.7, 1), (17.8, 2), (42, 4), (6 * 24 + 17.7, 8), (6 * 24 + 17.8, 16))
    project.collect()

    def marks(*words):
        reply = spend(project, *words)
        return [(*cells, *row["partial_because"]) for cells, row in zip(costs(reply), reply["rows"], strict=True)]

    assert marks("--days", "2") == [("2026-01-05", 4, "window"), ("2026-01-06", 2), ("2026-01-07", 1, "running")]
    assert marks("--by", "month") == [("2025-12", 16), ("2026-01", 15, "running")]
    assert marks("--month", "last") == [("2025-12-31", 16)]
    shutil.rmtree(project.root / "claude")
    project.advance(days=2)
    later = project.cli("spend", "--since", "2026-01-06", "--json", now=project.time).json
    assert [row["partial_because"] for row in later["rows"]] == [[], ["source"]]
    assert later["unknown_days"] == ["2026-01-08", "2026-01-09"]


def test_a_day_is_explained_against_usual_weekdays(project, spent, claude):
    for name, days in (("mon", 2), ("fri", 5), ("thu", 6)):
        spent(name, "/home/ann/api", (24 * days, 10))
    spent("sat", "/home/ann/api", (24 * 4, 500))
    spent("calm", "/home/ann/api", (24, 10), model="other")
    # Each call writes 200,000 tokens to the cache, for $20. The first is on Monday, and all later ones are rebuilds.
    about = {"session": "wild", "model": "unit", "cwd": "/home/bob/api", "tokens": (0, 0)}
    usage = {"cache_creation_input_tokens": 200_000}
    claude(*(assistant(f"w{hours}", hours, usage=usage, **about) for hours in (37, 30, 28, 26)), name="wild")
    why = project.cli("spend", "tuesday", "--json").json["why"]
    assert (why["baseline"]["days"], why["baseline"]["cost_usd"]) == (
        ["2026-01-01", "2026-01-02", "2026-01-05"],
        16.666667,
    )
    assert [
        (each["kind"], each["session_id"] or each["name"], round(each["cost_usd"]), each["usual_usd"])
        for each in why["drivers"]
    ] == [
        ("person", "bob", 60, 6.666667),
        ("model", "unit", 60, 16.666667),
        ("model", "other", 10, 0),
        ("cache_rebuilds", None, 60, 0),
        ("long_contexts", None, 60, 6.666667),
        ("session", "wild", 60, None),
        ("session", "calm", 10, None),
    ]
    text = project.cli("spend", "yesterday", "--no-collect").out
    assert "$70, against $16.67 on a usual weekday: $53.33 more" in text
    assert spend(project, "2026-01-01")["why"]["baseline"] is None


def test_the_user_of_each_kind_of_home_folder(project, spent):
    homes = [
        "/home/ann",
        "/Users/Ann/x",
        r"C:\Users\Ann\x",
        "/mnt/c/Users/ann/x",
        r"\\wsl$\Ubuntu\home\ann\x",
        "/c/Users/ann",
    ]
    for number, folder in enumerate([*homes, "/root/x", "/srv/home/page", "/rooted"]):
        spent(f"s{number}", folder, (1, 1))
    assert costs(project.cli("spend", "--by", "person", "--json").json) == [("ann", 6), (None, 2), ("root", 1)]


@pytest.mark.parametrize(
    ("listed", "names"),
    [
        ({}, ["ann", "ann", "ann", "bob", "ann", "Cy", "build-1", "root", None]),
        ({"A": ["ann lee"]}, ["A", "A", "A", "bob", "A", "Cy", "build-1", "root", None]),
        ({"Bob Roy": ["x"]}, ["ann", "ann", "ann", "Bob Roy", "ann", "Cy", "build-1", "root", None]),
        ({"L": ["lap*", "root"], "B": ["BOB"]}, ["L", "L", "L", "B", "L", "Cy", "build-1", "L", None]),
    ],
)
def test_whose_session_it_is(listed, names):
    sessions = {
        Clues("m1", "laptop", "ann", "Ann Lee"): 5,
        Clues("m1", "laptop", "ann", "Bob Roy"): 1,
        Clues("m1", "laptop", "ann", None): 9,
        Clues("m1", "laptop", "bob", "Bob Roy"): 1,
        Clues("m2", "build-1", "vscode", "Ann Lee"): 1,
        Clues("m2", "build-1", "runner", "Cy"): 1,
        Clues("m2", "build-1", "runner", "helper[bot]"): 1,
        Clues(None, None, "root", None): 1,
        Clues(None, None, None, None): 1,
    }
    assert list(map(People(sessions, listed).name, sessions)) == names


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("Bob: [LAPTOP-2]", "people.Bob has 'LAPTOP-2', which overlaps with 'laptop-*' of Ann"),
        ("Bob: ['a*']", "people.Bob has 'a*', which overlaps with 'ann' of Ann"),
        ("ann: [x]", "people.ann is given twice"),
        ("Bob:", "people.Bob lists nothing"),
        ("Bob: bob, rob", "people.Bob has several names"),
        ("Bob: /home/bob", "people.Bob has the folder"),
        ("Bob: bob@example.com", "e-mail addresses are not stored"),
    ],
)
def test_a_bad_entry_is_named_with_its_line(project, entry, problem):
    file = project.write("people.yaml", f"people:\n  Ann: [ann, 'laptop-*']\n  {entry}\n")
    with pytest.raises(ConfigError, match=r"people\.yaml:3: ") as caught:
        load_config(file)
    assert problem in str(caught.value)


def test_folders_outside_the_listed_repositories():
    expected = {
        "/home/ann": "~",
        "/home/ann/code": "~/code",
        "/home/ann/code/api": "api",
        "/home/ann/code/api/web/src": "api",
        r"C:\Users\Bob\code\api\docs": "api",
        "/home/ann/code/api/.claude/worktrees/fix": "api",
        "/home/ann/code/api.worktrees/fix": "api",
        "/home/ann/.codex/worktrees/1a2b/api/web": "api",
        "/home/ann/clients": "clients",
        "/home/ann/clients/site": "site",
        "/home/ann/old/shop": "~/old/shop",
        "/srv/copy": "billing",
        "/srv/copy/lib": "billing",
        "/srv/fork": "rival/shop",
    }
    remotes = {"/srv/copy": "github.com/acme/billing", "/srv/fork": "github.com/rival/shop"}
    names = ProjectNames({"/home/ann/clients/shop": "shop"}, dict.fromkeys(expected) | remotes, ["shop"])
    assert {folder: names.project(folder) or names.loose_name(folder) for folder in expected} == expected


def test_days_and_months_in_words():
    today = date(2026, 1, 7)
    days = {"Tuesday": "2026-01-06", "wed": "2026-01-07", "last wednesday": "2025-12-31", "thurs": "2026-01-01"}
    days |= {"yesterday": "2026-01-06", "2026-02-30": None, "month": None}
    months = {"last month": "2025-12", "this": "2026-01", "2025-3": "2025-03", "2025-13": None}
    assert {text: parse_day(text, today) for text in days} == days
    assert {text: parse_month(text, today) for text in months} == months


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("--by day --by model --by person", "--by takes at most 2 values"),
        ("person", "write `--by person`"),
        ("tuesday --days 3", "both set the window"),
        ("--month 01/2026", "is not a month"),
    ],
)
def test_a_mistake_names_its_fix(project, claude, words, problem):
    outcome = project.cli("spend", *words.split())
    assert (outcome.code, problem in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("spend --by month --by model", {"by": "month model"}),
        ("show spend by person and model for last month", {"by": "person model", "when": "last month"}),
        ("spend by model month 2026-01", {"by": "model", "month": "2026-01"}),
        ("spend by month last 90 days", {"by": "month", "days": "90"}),
        ("spend today", {"when": "today"}),
    ],
)
def test_asking_in_slack(text, arguments):
    assert understand(text).arguments == arguments
