"""What is silenced or switched off in Chromium is not posted to Slack."""

from tests.console.conftest import NUX, TOKEN
from tests.console.test_browser import tab  # noqa: F401
from tests.support.project import many
from tests.support.slack_server import shown


def test_a_silence_and_a_toggle_stop_the_post(tab, project, serve, slack_bot):  # noqa: F811
    def posts_of_next_job():
        project.run("collect", hours_later=1)
        return [shown(post) for post in slack_bot.posts]

    def press(role, name):
        with tab.expect_navigation():
            tab.get_by_role(role, name=name, exact=True).click()

    # Both are critical, so each would be posted at once.
    project.track(*many(20, "b", "blocked", assignee=NUX), *many(200, "r"))
    base = serve(now=None).base_url
    tab.goto(f"{base}/console/alerts/queue_depth")
    press("link", "Sign in")
    tab.get_by_label("Token").fill(TOKEN)
    press("button", "Sign in")
    press("button", "Silence")
    tab.goto(f"{base}/console/agents/{NUX}")
    press("switch", "Alerts")
    assert posts_of_next_job() == []

    # A switch that is pressed after the sign-in has ended changes nothing, and leads to the sign-in and back.
    tab.context.clear_cookies()
    press("switch", "Alerts")
    assert "nothing was changed" in tab.get_by_role("status").inner_text()
    tab.get_by_label("Token").fill(TOKEN)
    press("button", "Sign in")
    assert not tab.get_by_role("switch", name="Alerts").is_checked()

    press("switch", "Alerts")
    (blocked,) = posts_of_next_job()
    assert ("20 tasks are blocked" in blocked, "ready and not started" in blocked) == (True, False)
    tab.goto(f"{base}/console/alerts")
    press("button", "End the silence of queue_depth")
    assert "200 tasks are ready and not started" in posts_of_next_job()[1]
