"""A question is followed from page to page: the figures stay the same, and no link ends in the dark."""

from tests.console.test_money import costs
from tests.console.test_work import Visitor
from tests.support.project import NOW, ago, closed, issue, lines
from tests.support.telemetry import assistant


def test_a_person_has_one_sum_and_an_author_leads_to_them(project, claude):
    claude(
        assistant("m1", tokens=(0, 100_000), cwd="/home/ana/shop"),
        # Within 30 times 24 hours, but before the first of 30 calendar days.
        assistant("m2", session="s2", hours=24 * 30 - 1, tokens=(0, 100_000), cwd="/home/ana/shop"),
    )
    project.configure(people={"ana": ["Ana Git"]})
    visitor = Visitor(project)
    for window, sessions in (("", ["s1"]), ("days=30&", ["s1", "s2"])):
        by_person = costs(visitor.client, f"/console/spend?{window}by=person&csv=spend", "person")
        assert costs(visitor.client, f"/console/people?{window}csv=people", "person") == by_person
        assert sorted(costs(visitor.client, f"/console/people/ana?{window}csv=sessions", "session")) == sessions
    for name in ("ANA", "Ana Git"):
        assert visitor.client.get(f"/console/authors/{name}?days=7").url.raw_path == b"/console/people/ana?days=7"
    assert "No session is known to be by this author" in visitor.text("authors/bo")
    assert "commits?commits.find=bo" in visitor.links("authors/bo")


def test_at_a_past_time_the_ended_tasks_are_listed_and_the_open_ones_explained(project, serve):
    project.track(closed("s-1", 30), issue("s-2", updated_at=ago(1)))
    project.collect()
    client = serve(now=NOW.replace(hour=0))
    assert "/console/ledger/s-1" in client.get("/console/tasks?status=completed").text
    for address in ("/", "/console/tasks", "/console/tasks?status=blocked"):
        page = client.get(address).text
        assert ('data-missing="open_tasks"' in page, "No task is" in page.partition("Tasks completed")[0]) == (
            True,
            False,
        )
    report = client.get("/console/report").text
    assert ("shows it now" in report, "report --now" in report) == (True, False)
    assert 'data-missing="open_tasks"' not in serve().get("/console/tasks").text


def test_a_task_says_where_to_read_on_and_a_wrong_address_says_so(project):
    project.track(issue("s-1", labels=["human"]))
    visitor = Visitor(project)
    assert f"cd {project.root} && bd show s-1" in visitor.text("ledger/s-1")
    assert "no page at this address" in visitor.text("nothing", 404)
    assert 'data-missing="telemetry"' in visitor.page("authors/bo")


def test_a_repositorys_row_and_its_alert_lead_to_its_own_tasks(project):
    project.write("web/.beads/issues.jsonl", lines([issue("s-1", "blocked"), closed("w-2")]))
    blocked = [issue(f"s-{number}", "blocked") for number in range(1, 8)]
    project.write("api/.beads/issues.jsonl", lines([*blocked, closed("a-2")]))
    project.configure(repos=[{"path": name, "name": name} for name in ("web", "api")])
    visitor = Visitor(project)
    assert 'href="/console/tasks?repository=web"' in visitor.client.get("/").text
    assert visitor.rows("tasks?repository=web", "tasks", "id") == ["web:s-1", "web:w-2"]
    own = "tasks?status=blocked&repository=api"
    assert own in visitor.links("alerts/blocked_tasks@api") & visitor.links("tasks?repository=api")
    assert [len(visitor.rows(address, "tasks", "id")) for address in (own, "tasks?status=blocked")] == [7, 8]
    assert f"cd {project.root}/web && bd show s-1 in web" in visitor.text("ledger/web:s-1")
    visitor.page("tasks?repository=other", 404)


def test_the_only_spender_has_all_of_the_spend(project, claude):
    # Each day costs $0.0015306, which is rounded up.
    usage = {"usage": {"cache_read_input_tokens": 2}, "cwd": "/home/ana/shop"}
    claude(*(assistant(f"m{day}", hours=24 * day, **usage) for day in range(1, 9)))
    assert "ana $0.01 100%" in Visitor(project).text("people")
