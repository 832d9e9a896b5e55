"""The daily digest fits one phone screen, and tells each thing once."""

import textwrap
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from benchmarks import digests, replay
from metrics_agent.digest.news import compare
from metrics_agent.rendering import new_renderer
from reports.model.digest import Digest, Landed
from reports.model.parts import Task
from reports.model.report import Alert, NamedTasks, Need, Swarm, Throughput
from reports.model.telemetry import Spend, Telemetry
from reports.render import slack_blocks, terminal
from reports.render.links import Links
from tests.support.project import NOW, ago, closed, issue, lines, many
from tests.support.slack_server import shown
from tests.test_templates import report, row, source

LINKS = Links("https://metrics.example.com/", {"": "https://github.com/acme/shop"})
RENDERER = new_renderer(ZoneInfo("UTC"), None, LINKS)
SWARM = Swarm(active_epics=120, active_tasks=1300, blocked_tasks=2400, waiting_for_human=150, pending_tasks=12000)
LONG = "gt-gastown-polecat-rictus-refinery"


def day(number=0, last=None, *, digest=None, **parts):
    """The digest that many days after a Wednesday."""
    found = report(**{"sources": [source("beads")], "swarm": SWARM} | parts)
    found.timestamp = found.window.end = NOW + timedelta(days=number)
    found.window.start, found.date = found.timestamp - timedelta(days=1), found.timestamp.date()
    found.digest = digest or Digest()
    compare(found, last)
    return found


def need(task, holds_up=0):
    step = f"Release it: `bd update {task} --status open`"
    title = "Make the refinery retry a merge that lost its race with another"
    return Need(kind="idle_claim", id=task, title=title, figure="unchanged for 3 d", next_step=step, holds_up=holds_up)


def alert(id, value=8, severity="warning", message=None):
    text = message or f"{value} tasks are blocked"
    return Alert(id=id, rule=id.partition(":")[0], severity=severity, value=value, threshold=5, message=text)


def posted(found):
    (message,) = slack_blocks.messages(found, RENDERER, can_thread=False, link=None)
    return message


def text_of(found):
    return "\n".join(digests.as_read(posted(found)))


def heights(found):
    link = "https://metrics.example.com/report"
    threaded = slack_blocks.messages(found, RENDERER, can_thread=True, link=link)[0]
    texts = [terminal.draw(RENDERER.markdown(found, full=False)), text_of(found), "\n".join(digests.as_read(threaded))]
    return [sum(len(textwrap.wrap(line, 42)) or 1 for line in text.splitlines()) for text in texts]


def test_the_worst_day_fits_a_screen_and_the_same_day_again_fits_twelve_lines():
    broken = source("beads", "failed", detail="It could not be read, " * 30)
    parts = {
        "sources": [broken, source("github", "failed", detail="Refused."), source("codex", gaps=["Unknown usage."])],
        "repositories": [row(f"{LONG}-{number}", broken) for number in range(30)],
        "needs_you": [need(f"{LONG}.{number}") for number in range(5)],
        "more_needs": [need(f"{LONG}.{number}") for number in range(5, 300)],
        "throughput": Throughput(tasks_completed=1200, tasks_failed=130, tasks_created=4000, tasks_bulk_closed=900),
        "tasks": NamedTasks(
            completed=[Task(id=f"{LONG}-{number}", title=f"{number} 長い" * 40) for number in range(9)]
        ),
        "telemetry": Telemetry(spend_all=Spend(cost_usd=12345.0, calls=9)),
    }
    alerts = [alert(f"queue_depth@{LONG}-{number}", message="word " * 90) for number in range(40)]
    runaway = alert("runaway_session:abc", 90, "critical", "Runaway session abc " + "and so on " * 60)
    first = day(**parts, alerts=[*alerts, runaway])
    assert max(heights(first)) <= 30
    assert "301 things need you" in text_of(first)
    assert "Runaway session abc" in text_of(first)
    second = day(1, first, **parts, alerts=alerts)
    assert max(heights(second)) <= 12
    assert "As before: " in text_of(second)


def test_what_was_told_returns_in_full_when_it_worsens_and_on_mondays():
    last, told = None, []
    # Wednesday to the next Wednesday: the alert creeps up and turns critical, and the claim comes to hold up more.
    days = [(8, 2), (10, 2), (12, 3), (12, 9), (12, 9), (12, 9), (12, 9), (13, 9)]
    for number, (blocked, holds_up) in enumerate(days):
        alerts = [alert("blocked_tasks", blocked, "critical" if blocked > 12 else "warning")]
        last = day(number, last, alerts=alerts, needs_you=[need("shop-1", holds_up)])
        text = text_of(last)
        assert text.count("shop-1") == 1
        told.append("A" * ("tasks are blocked" in text) + "N" * ("Release it" in text))
    assert told == ["AN", "", "A", "N", "", "AN", "", "A"]
    assert "As before: shop-1 (7 d)" in text


def test_a_digest_of_an_earlier_version_counts_as_told_and_still_renders():
    old = report(needs_you=[need("shop-1")])
    assert "Release it" in text_of(old)
    assert "As before: shop-1 (24 h)" in text_of(day(1, old, needs_you=[need("shop-1")]))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"throughput": Throughput(tasks_completed=0)}, "Nothing shipped; nobody is needed."),
        (
            {"throughput": Throughput(tasks_completed=3, prs_merged=1), "telemetry": Telemetry()},
            "Shipped 3 tasks and 1 PR, spend is unknown; nobody is needed.",
        ),
        (
            {
                "sources": [source("beads", "stale")],
                "digest": Digest(commits_landed=18, is_spend_partial=True),
                "telemetry": Telemetry(spend_all=Spend(cost_usd=4.5, calls=2)),
            },
            "Shipped 18 commits (tasks unknown), spent at least $4.50; can't tell if anyone is needed.",
        ),
        (
            {"sources": [source("beads"), source("github", "failed")], "throughput": Throughput(tasks_completed=0)},
            "What shipped is unknown; can't tell if anyone is needed.",
        ),
        ({"digest": Digest(looks_for_needs=False)}, "What shipped is unknown."),
    ],
)
def test_the_opening_sentence(parts, expected):
    assert posted(day(**parts))["text"].endswith(expected)


def test_items_link_to_their_pages_and_titles_stay_text():
    landed = [Landed(id="#12", title="Add a cart"), Landed(id="1a2b3c4", title="[x](https://example.org) <!here>")]
    tricky = need("shop-1")
    tricky.title = "a](https://example.org) b"
    text = shown(posted(day(sources=[], swarm=Swarm(), digest=Digest(landed=landed), needs_you=[tricky])))
    assert "<https://github.com/acme/shop/pull/12|#12> Add a cart" in text
    assert "<https://github.com/acme/shop/commit/1a2b3c4|1a2b3c4> [x](https://example.org) &lt;!here&gt;" in text
    assert "<https://metrics.example.com/console/ledger/shop-1|a](https://example.org) b>" in text
    assert "BEADS" not in text
    assert "queued" not in text


def test_a_replayed_day_sees_only_its_past():
    record = closed("t-1", 2, started_at=ago(10), close_reason="Done")
    states = [replay.as_of(record, NOW - timedelta(hours=hours)) for hours in (20, 5, 0)]
    assert [(each["status"], "closed_at" in each) for each in states] == [
        ("open", False),
        ("in_progress", False),
        ("closed", True),
    ]


def test_three_days_through_the_job_and_a_webhook(tmp_path):
    source_file = tmp_path / "issues.jsonl"
    records = [issue("root-1"), *many(7, blocked_by=["root-1"]), closed("done-1", 30)]
    source_file.write_text(lines(records))
    messages = digests.replay_tracker(source_file, tmp_path, days=3)
    assert [message.has_news for message in messages] == [True, False, False]
    assert "Shipped 1 task" in messages[0].lines[1]
    assert "Nothing shipped for 2 d" in messages[2].lines[1]
    assert {result.verdict for result in digests.results("sample", messages)} == {"met"}
    assert digests.repeated_percent([["a", "b"], ["a", "c"]]) == 50
