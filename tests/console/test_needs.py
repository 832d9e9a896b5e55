"""The overview lists all that needs a person, and what holds up the most work."""

from tests.support.project import issue, many


def test_the_overview_has_every_need_and_the_top_blocker_without_an_alert(project, serve):
    project.track(*many(7, "ask", labels=["human"]), issue("root"), *many(2, blocked_by=["root"]))
    project.collect()
    page = serve().get("/console", follow_redirects=True).text
    assert all(f"bd show ask-{number}" in page for number in range(7))
    assert "Finish root first" in page
