"""The overview lists all that needs a person, and what holds up the most work."""

from tests.support.project import issue, many


def test_the_overview_has_every_need_and_the_top_blocker_without_an_alert(project, serve):
    project.track(*many(7, "ask", labels=["human"]), issue("root"), *many(2, blocked_by=["root"]))
    project.collect()
    page = serve().get("/console", follow_redirects=True).text
    first, rest = page.split("And 2 more")
    assert "bd show ask-4" in first
    assert "bd show ask-6" in rest
    assert "Finish root first" in rest
