"""The pages, in Chromium."""

import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from metrics_agent.surfaces.web.console.pages import all_pages
from tests.console.conftest import HOSTILE, NUX, TOKEN
from tests.support.needs import need
from tests.support.project import COMMAND, NOW

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PLAIN_PAGES = [path for path, page in all_pages().items() if "{" not in path and page.template != "view"]


@pytest.fixture
def tab():
    """Fails the test if a page complains, or asks anyone but loopback for anything."""
    need(CHROMIUM, "needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            env={"PATH": os.defpath, "HOME": os.environ["HOME"]},
        )
        page, faults = browser.new_page(), []
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(request.url),
        )
        yield page
        browser.close()
    assert faults == []


def badges(tab):
    return dict(
        zip(tab.locator(".head h2").all_inner_texts(), tab.locator(".head .badge").all_inner_texts(), strict=True)
    )


def test_the_demo_fills_every_page_at_both_widths(tab, tmp_path):
    command = [*COMMAND, "demo", "--serve", "--port", "0", "--dir", tmp_path / "demo", "--now", NOW.isoformat()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            base = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            others = [
                "/console/agents/coder-agent",
                "/console/agents/triage",
                "/console/ledger/shop-7hq.8",
                "/console/reports/weekly/2026-W01",
            ]
            grounds = set()
            for width, scheme in ((1200, "light"), (360, "dark")):
                tab.set_viewport_size({"width": width, "height": 800})
                tab.emulate_media(color_scheme=scheme)
                for path in PLAIN_PAGES + others:
                    assert tab.goto(base + path).status == 200, path
                    assert (tab.locator(".empty").count(), tab.locator(".card").count()) == (
                        0,
                        tab.locator(".badge").count(),
                    ), path
                    assert tab.evaluate("document.documentElement.scrollWidth") == width, path
                grounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert len(grounds) == 2
            with tab.expect_download() as saving:
                tab.get_by_text("Download as one file").click()
            saving.value.save_as(tmp_path / "weekly.html")
            tab.goto(f"{base}/console/budgets")
            assert (tab.locator(".plot .band").is_visible(), tab.inner_text(".plot .limit")) == (True, "Limit $400")
        finally:
            server.terminate()
    tab.goto((tmp_path / "weekly.html").as_uri())
    assert tab.locator(".plot").count() == 2


def test_one_selector_filters_what_can_be_filtered(tab, swarm, serve):
    tab.goto(str(serve().base_url))
    assert (
        badges(tab)["Spend, by day"],
        tab.locator("#forecast-warning").count(),
        tab.locator("#smell-warning").count(),
    ) == ("All profiles", 0, 1)
    tab.get_by_label("Profile").select_option("writer")
    tab.get_by_role("button", name="Show").click()
    assert (badges(tab)["Spend, by day"], badges(tab)["Swarm"], tab.locator("#forecast-warning").count()) == (
        "writer",
        "Global",
        1,
    )
    tab.get_by_role("link", name="Ledger").click()
    assert tab.locator(".tiles dd").first.inner_text().startswith("$8")
    tab.goto(f"{tab.url.partition('/console')[0]}/?profile=idle")
    assert tab.locator(".callout").count() == 0


def test_outside_text_stays_text(tab, project, swarm, serve):
    project.run()
    base = serve().base_url
    for path in (
        "/",
        "/console/agents",
        f"/console/agents/{NUX}",
        "/console/ledger",
        "/console/ledger/s-1",
        "/console/reports/daily/2026-01-07",
    ):
        tab.goto(f"{base}{path}")
        assert (HOSTILE in tab.inner_text("main"), tab.locator("img").count()) == (True, 0), path
    tab.goto(f"{base}/console/agents")
    tab.get_by_role("link", name=HOSTILE).click()
    assert tab.inner_text("h1") == HOSTILE


def test_signing_in_and_switching_by_keyboard(tab, project, swarm, serve):
    tab.goto(f"{serve(is_loopback=False).base_url}/console/agents/{NUX}?days=30")
    tab.get_by_label("Token").press_sequentially(TOKEN)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    for _ in range(40):
        if tab.evaluate("document.activeElement.role") != "switch":
            tab.keyboard.press("Tab")
    with tab.expect_navigation():
        tab.keyboard.press("Space")
    assert ("no restart" in tab.get_by_role("status").inner_text(), "days=30" in tab.url) == (True, True)
    assert project.rows("SELECT agent, key, is_on FROM agent_toggles") == [(NUX, "alerts", False)]
    tab.get_by_role("button", name="Sign out").click()
    assert tab.title().startswith("Sign in")


def test_with_no_data_each_page_says_what_to_do(serve):
    client = serve()
    for path in PLAIN_PAGES:
        reply = client.get(path)
        assert (reply.status_code, bool(re.search(r'class="empty">.*(<code>|--repo)', reply.text))) == (200, True), path
