import csv
import io
import random

import pytest

from tests.support.project import ago

HEADER = ["top_score", "top_skill", "injected", "skip_reason", "scores_top3"]
ROWS = [
    ["0.62", "deploy", "1", "", "deploy:0.62|test-2:0.60|docs:0.10"],
    ["0.45", "deploy", "1", "", "deploy:0.45|docs:0.20"],
    ["0.30", "deploy", "1", "", "0.30,0.25,0.1"],
    ["0.51", "tést", "1", "", ""],
    ["0.40", "docs", "1", "", ""],
    ["0.55", "deploy", "0", "cached_duplicate", ""],
    ["0.29", "docs", "0", "below_threshold", ""],
    ["0.20", "docs", "0", "below_threshold", ""],
    ["0.19", "docs", "0", "below_threshold", ""],
    ["", "", "0", "no_index", ""],
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def log(project):
    project.list_source("skill_log", "log*.csv")
    return lambda content: project.write("log.csv", content)


def test_the_figures(project, log):
    log(as_csv([HEADER, *ROWS]))
    reply = project.stats("skills", days=1)
    assert [reply[key] for key in ("messages", "injected", "injection_rate", "near_misses", "cached_duplicates")] == [
        10,
        5,
        0.5,
        2,
        1,
    ]
    assert reply["skip_reasons"] == {"below_threshold": 3, "cached_duplicate": 1, "no_index": 1}
    assert (reply["dominant_skill"], reply["top_skills"][0]) == (
        "deploy",
        {"skill": "deploy", "count": 3, "share": 0.6},
    )
    assert reply["close_runners_up"] == [{"skill": "deploy", "runner_up": "test-2", "count": 1}]
    assert [(item["low"], item["messages"]) for item in reply["histogram"][:4]] == [
        (0.15, 1),
        (0.2, 1),
        (0.25, 1),
        (0.3, 1),
    ]
    stricter = next(row for row in reply["what_if"] if row["threshold"] == 0.45)
    assert (stricter["matches"], stricter["fallback_searches"], stricter["fallback_tokens"]) == (4, 4, 800)
    assert reply["recommended_threshold"] is None
    assert "too thin" in project.cli("stats", "skills").out


@pytest.mark.parametrize(
    "content",
    [
        as_csv([HEADER, *ROWS]).encode("utf-8-sig"),
        as_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
        as_csv(
            [HEADER, *([cell.replace("0.", "0,") for cell in row[:4]] + row[4:] for row in ROWS)], delimiter=";"
        ).encode("cp1252"),
        "sep=,\nSkill log\n,,\n"
        + as_csv([["Top Score", "topSkill", " INJECTED", "skip-reason", "scores_top3"], *ROWS, [""] * 5, HEADER]),
        as_csv([[*row[::-1], "note"] for row in (HEADER, *ROWS)]).replace(",1,", ",TRUE,").replace(",0,", ",FALSE,"),
    ],
    ids=["bom", "utf-16-tabs", "semicolons-and-commas", "title-rows", "reordered"],
)
def test_a_spreadsheets_copy_gives_the_same_result(project, log, content):
    log(as_csv([HEADER, *ROWS]))
    clean = project.stats("skills")
    log(content)
    assert project.stats("skills") == clean


def test_dated_rows_follow_the_window_and_outlive_the_file_without_doubling(project, log):
    def dated(*hours):
        return as_csv([["timestamp", *HEADER], *([ago(age), *ROWS[0]] for age in hours)])

    log(dated(30, 5, 5))
    assert project.stats("skills", days=1)["messages"] == 2
    path = log(dated(5, 5, 5, 1))
    project.stats("skills")
    path.rename(path.with_name("log-old.csv"))
    assert project.stats("skills")["messages"] == 5


def test_an_undated_log_is_its_present_content(project, log):
    path = log(as_csv([HEADER, *ROWS]))
    project.stats("skills")
    path.rename(path.with_name("log-old.csv"))
    assert project.stats("skills")["messages"] == 10
    project.write("log-old.csv", as_csv([HEADER]))
    assert project.stats("skills")["messages"] == 0


@pytest.mark.parametrize(
    "time", ["07.01.2026 09:30", "2026/01/07 9:30 AM", "46029.395833", "1767774600", "2026-01-07 08:30:00 UTC"]
)
def test_times_as_spreadsheets_write_them(project, log, time):
    project.configure(timezone="Europe/Berlin")
    log(as_csv([["Timestamp", *HEADER], [time, *ROWS[0]]]))
    project.stats("skills")
    assert project.rows("SELECT decided_at::VARCHAR FROM skill_decisions") == [("2026-01-07 08:30:00",)]


def test_an_ambiguous_date_is_not_guessed(project, log):
    log(as_csv([["timestamp", *HEADER], ["01/07/2026 09:30", *ROWS[0]]]))
    assert "Set `date_order`" in project.cli("stats", "skills").err
    project.list_source("skill_log", "log.csv", date_order="month_first")
    assert project.stats("skills", days=1)["messages"] == 1


def test_bad_rows_are_counted_and_a_foreign_file_is_named(project, log):
    log("name,age\nx,1\n")
    assert "has no column named top_score, injected" in project.cli("stats", "skills").err
    log(
        as_csv(
            [HEADER, ROWS[0], ["high", "x", "1"], ["0.5", "x", "maybe"], ["0", "45", "x", "1", "", "extra"], ["0.3"]]
        )
    )
    reply = project.stats("skills")
    assert (reply["messages"], reply["sources"][0]["skipped"]) == (1, 4)


@pytest.mark.parametrize(("unrelated", "related", "expected"), [(0.12, 0.5, 0.30), (0.3, 0.6, 0.45)])
def test_the_recommended_threshold_lies_in_the_gap(project, log, unrelated, related, expected):
    dice = random.Random(3)
    scores = [round(dice.gauss(centre, 0.05), 3) for centre in (unrelated, related) for _ in range(200)]
    log(as_csv([HEADER, *([score, "a", int(score >= 0.3)] for score in scores)]))
    assert project.stats("skills")["recommended_threshold"] == expected


def test_a_second_file_and_a_line_that_was_half_written_lose_nothing(project, log):
    def line(second, score):
        return f"{ago(5, seconds=second)},{score},git,0,cached_duplicate\n"

    header = "timestamp,top_score,top_skill,injected,skip_reason\n"
    log(header + line(9, 0.5) + line(8, 0.5)[:-9])
    project.stats("skills")
    log(header + line(9, 0.5) + line(8, 0.5))
    project.write("log-b.csv", header + line(7, 0.6))
    assert project.stats("skills")["skip_reasons"] == {"cached_duplicate": 3}
