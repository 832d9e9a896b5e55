"""What the reports say of landed work: the lines that survive, merges, reverts and the time to landing."""

from datetime import timedelta

from metrics_agent.metrics.ledger.survival import survival
from metrics_agent.periods import WEEK, Window
from tests.commits.conftest import code
from tests.support.project import NOW, issue
from tests.support.telemetry import assistant, result


def write(repo, name, content, model):
    """Return the records of a call that costs $1 and writes a file at the repository's time."""
    hours, root = (NOW - repo.time) / timedelta(hours=1), repo.project.root
    tools = [(f"t-{name}", "Write", {"file_path": str(root / name), "content": content})]
    call = assistant(f"m-{name}", hours, tokens=(1000, 0), tools=tools, model=model, cwd=str(root))
    return call, result(f"t-{name}", hours=hours)


def test_lines_are_judged_two_weeks_after_they_land(repo, claude):
    project = repo.project
    project.configure(prices={model: {"input": 1000, "output": 0} for model in ("big", "small")})
    repo.branch("cart")
    claude(*write(repo, "cart.py", code("cart", 10), "big"), *write(repo, "tax.py", code("tax"), "small"))
    repo.commit("Cart", {"cart.py": code("cart", 10) + code("by_hand"), "tax.py": code("tax")})
    repo.commit("Review", {"cart.py": code("cart", 8) + code("by_hand")})
    repo.squash("cart", "Cart (#1)")
    repo.time += timedelta(days=5)
    repo.commit("Rework", {"cart.py": code("cart", 4), "tax.py": "", "moved.py": code("tax")})

    def figures(days, window=None):
        now = NOW + timedelta(days=days)
        with project.agent(now).dataset() as data:
            return survival(data, window or Window.before(now, 8 * WEEK))

    project.collect()
    assert (figures(0).lines_landed, figures(0).lines_unfinished, figures(0).alive_percent) == (0, 12, None)
    project.collect(hours_later=5 * 24)
    assert (figures(5).lines_landed, figures(5).lines_alive, figures(5).usd_per_hundred_lines) == (12, 8, 25)
    repo.time += timedelta(days=10)
    repo.commit("Too late to count", {"cart.py": ""})
    project.collect(hours_later=24)
    models = figures(6, Window.before(NOW + timedelta(days=6), WEEK)).by_model
    assert [(each.name, each.lines_landed, each.lines_alive, each.cost_usd) for each in models] == [
        ("big", 8, 4, 1),
        ("small", 4, 4, 1),
    ]
    assert (figures(0).lines_unfinished, figures(-11)) == (12, None)


def test_without_github_the_weekly_report_counts_merges_from_git(repo, claude):
    repo.time = NOW - timedelta(days=2)
    repo.branch("cart")
    claude(*write(repo, "cart.py", code("cart"), "claude-sonnet-4-6"))
    first_call = repo.time
    repo.commit("cart")
    repo.git("checkout", "-q", "main")
    repo.time = first_call + timedelta(minutes=89)
    repo.git("merge", "-q", "--no-ff", "cart")
    throughput = repo.project.report(period="weekly").throughput
    assert (throughput.merges, throughput.prs_merged, throughput.time_to_land.median_minutes) == (1, None, 90)
    repo.git("revert", "--no-edit", repo.commit("Tax (#2)"))
    shown = " ".join(repo.project.cli("report", "weekly", "--full", "--format", "markdown").out.split())
    assert "| PRs merged | 1 | 0 | | Reverts | 1 | 0 | | First call to landing | " in shown


def test_a_repository_that_has_been_quiet_for_months_merged_nothing(repo):
    repo.project.track(issue("a"))
    repo.project.advance(days=200)
    throughput = repo.project.report(period="weekly").throughput
    assert (throughput.merges, throughput.reverts, repo.project.rows("FROM git_commits")) == (0, 0, [])
