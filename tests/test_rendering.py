import pytest
from hypothesis import given
from hypothesis import strategies as st

from reports.render import document, markdown, words
from tests.support.project import ago, closed, issue, many

HOSTILE = "<script>x</script> | [a](b) [red]**c** \x1b[2J\n# d"


@given(st.text(st.sampled_from(list("ab1 .)\\`*_[]<>|~&#!;-+=(:\"'\n")), max_size=12))
def test_any_text_comes_through_markdown_unchanged(text):
    expected = f"x {words.plain(text)} y"
    paragraph, table = document.parse(f"x {markdown.escape(text)} y\n\n| h |\n|---|\n| x {markdown.escape(text)} y |")
    for line in (paragraph.spans, table.rows[0][0]):
        assert line == [document.Span(expected)]


@pytest.mark.parametrize("text", ["# x", "1. x", "- x", "> x", "---", "a_b_c"])
def test_text_at_the_start_of_a_line_opens_nothing(text):
    assert document.parse(markdown.escape(text)) == [document.Text("paragraph", [document.Span(text)])]


def test_outside_text_stays_text_in_every_format(project):
    project.track(*many(6, status="blocked", title=HOSTILE), closed("a`b", assignee="x | <b>"))
    text, source, page = (
        project.cli("report", "weekly", "--full", "--format", name).out for name in ("text", "markdown", "html")
    )
    assert words.plain(HOSTILE) in text
    assert "\x1b" not in text + source + page
    assert "<script" not in source + page
    assert "&lt;script&gt;x&lt;/script&gt; | [a](b)" in page
    assert "<td>x | &lt;b&gt;</td>" in page


def test_the_weekly_report_has_its_sections_and_none_for_sources_that_are_off(project):
    project.track(
        closed("a", assignee="coder"), closed("b", 24 * 8, created_at=ago(days=9)), issue("c", labels=["human"])
    )
    text = project.cli("report", "weekly", "--full", "--format", "markdown").out
    assert [line for line in text.splitlines() if line.startswith("#")] == [
        "# BEADS Weekly Report - Week of 2025-12-31",
        "## Shipped",
        "## Alerts",
        "## Recommendations",
        "## Agents",
        "## Throughput",
        "## Quality",
        "## Trends",
    ]
    assert "The swarm completed 1 task, the same as the week before. 1 task is waiting for a human." in text
    assert "Success rate: not recorded" in text


def test_a_template_can_be_overridden_and_its_mistakes_are_placed(project):
    project.track(issue("a"))
    project.configure(templates_dir="mine")
    project.write("mine/daily.md.j2", "Queue: {{ report.swarm.pending_tasks }}")
    assert project.cli("report").out == "Queue: 1\n"
    project.write("mine/daily.md.j2", "\n{{ report.swarm.pendng }}")
    result = project.cli("report")
    assert result.code == 2
    assert "daily.md.j2:2" in result.err


def test_numbers_read_naturally():
    assert [words.percent(value) for value in (0, 0.01, 66.67, 99.99, 100, None)] == [
        "0%",
        "0.1%",
        "67%",
        "99.9%",
        "100%",
        "unknown",
    ]
    assert [words.minutes(value) for value in (0.2, 17, 150, 1800, 7200)] == [
        "under 1 min",
        "17 min",
        "2.5 h",
        "30 h",
        "5 d",
    ]
