"""The pages, in Chromium."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

import metrics_agent
from benchmarks import teams
from metrics_agent.surfaces.web.console.pages import all_pages
from tests.console.conftest import HOSTILE, NUX, TOKEN
from tests.console.crawl import Crawl
from tests.support.needs import need, shared
from tests.support.project import COMMAND, NOW, closed, issue
from tests.support.telemetry import assistant

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PLAIN_PAGES = [
    path for path, page in all_pages().items() if "{" not in path and page.template not in ("view", "search")
]
# A form leads to the first. The second stands for the stored reports, whose routes name their period.
UNLINKED = {"/console/search", "/console/reports/*"}
FAINT_TEXT = Path(__file__).with_name("contrast.js").read_text()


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


def dead_ends(tab, crawl, *, opens="", with_contrast=False):
    """Returns the faults of a `Crawl`, whose docstring says which links it follows, and those that only a browser sees.

    Chromium opens one page of each route that ends in `opens`, at 360 px. It measures the page's width and, if asked,
    its contrast in light and dark. The faults are one to a line.
    """
    faults = list(crawl.faults)
    tab.set_viewport_size({"width": 360, "height": 800})
    for address in (address for route, address in crawl.by_route.items() if route.endswith(opens)):
        tab.goto(str(crawl.client.base_url.join(address)))
        if (width := tab.evaluate("document.documentElement.scrollWidth")) > 360:
            faults.append(f"{address}: {width} px wide")
        for scheme in ("light", "dark") if with_contrast else ():
            tab.emulate_media(color_scheme=scheme)
            faults += [f"{address}, {scheme}: {text}" for text in tab.evaluate(FAINT_TEXT)]
    return "\n".join(sorted(set(faults)))


def test_no_link_of_the_demo_is_a_dead_end(tab, tmp_path):
    command = [*COMMAND, "demo", "--serve", "--port", "0", "--dir", tmp_path / "demo", "--now", NOW.isoformat()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            base = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=base, timeout=60) as client:
                has = ("tracker", "telemetry", "git", "skill_log", "runtime", "budgets")
                agent = metrics_agent.open(repo=tmp_path / "demo/shop", now=NOW)
                crawl = Crawl(client, agent, "/?days=14", has=has, with_options=True)
            assert not (faults := dead_ends(tab, crawl, with_contrast=True)), faults
            assert {re.sub(r"{.*", "*", address) for address in all_pages()} - crawl.by_route.keys() == UNLINKED
            tab.goto(f"{base}/console/budgets")
            assert (tab.locator(".plot .band").is_visible(), tab.inner_text(".plot .limit")) == (True, "Limit $400")
            tab.goto(f"{base}/console/reports/weekly/2026-W01")
            with tab.expect_download() as saving:
                tab.get_by_text("Download as one file").click()
            saving.value.save_as(tmp_path / "weekly.html")
        finally:
            server.terminate()
    tab.goto((tmp_path / "weekly.html").as_uri())
    assert (tab.locator(".plot").count(), tab.evaluate(FAINT_TEXT)) == (2, [])


def test_no_link_is_a_dead_end_with_a_tracker_alone(tab, project, serve):
    project.track(
        issue("s-1", issue_type="epic"),
        issue("s-2", labels=["human"], parent="s-1", title="w" * 200),
        issue("s-3", blocked_by=["s-2"], assignee=NUX),
        closed("s-4", assignee=NUX, close_reason="Failed", title=HOSTILE),
    )
    project.run()
    crawl = Crawl(serve(), project.agent(NOW), "/?since=2026-01-01&profile=writer", has=["tracker"])
    assert not (faults := dead_ends(tab, crawl, opens="*")), faults
    assert crawl.by_route.keys() >= {"/console/ledger/*", "/console/agents/*", "/console/reports/daily/*"}


def test_no_link_is_a_dead_end_with_telemetry_alone(tab, project, claude, hermes, serve):
    project.beads.rmdir()
    claude(assistant("m1", tokens=(0, 100_000), cwd="/home/ana/shop", gitBranch="ENG-12-totals"))
    hermes.run("h1", status="error", profile="writer", cron_job_id="news", cost=2)
    project.configure(budgets={"per_profile": {"default": {"monthly_usd": 1}}})
    project.run()
    crawl = Crawl(serve(), project.agent(NOW), "/?days=30&profile=writer", has=["telemetry", "budgets"])
    assert not (faults := dead_ends(tab, crawl, opens="*")), faults
    assert crawl.by_route.keys() >= {"/console/session/*", "/console/days/*", "/console/budgets/*"}


def test_no_link_is_a_dead_end_for_a_real_team(tab, tmp_path, serve):
    shared("data/teams")
    agent = metrics_agent.open(teams.unpack("detergent", tmp_path), now="2026-02-28T12:00Z")
    agent.collect()
    has = ["tracker", "telemetry", "git"]
    crawl = Crawl(serve(agent=agent), agent, "/?since=2026-02-14&until=2026-02-28", has=has)
    assert not (faults := dead_ends(tab, crawl)), faults
    assert crawl.by_route.keys() >= {"/console/ledger/*", "/console/commits/*", "/console/session/*"}


def test_the_frame_works_by_keyboard_and_every_tone_is_legible(tab, project, serve):
    project.track(issue("s-1"))
    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto(f"{serve().base_url}/console/report?profile=writer")
    stops = []
    while "SUMMARY" not in stops[-1:] and len(stops) < 20:
        tab.keyboard.press("Tab")
        assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
        stops.append(tab.evaluate("document.activeElement.tagName"))
    assert stops[:2] + stops[-1:] == ["A", "INPUT", "SUMMARY"]
    tab.keyboard.press("Enter")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.get_by_label("From").fill("2026-01-02")
    tab.get_by_label("Through").fill("2026-01-03")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Use these dates").press("Enter")
    tab.get_by_role("searchbox").fill("s-1")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert tab.url.endswith("/console/ledger/s-1?since=2026-01-02&until=2026-01-04&profile=writer")

    # The longest row of the menu is one line.
    tab.get_by_role("navigation").get_by_role("link", name="Agents").click()
    assert len({link.bounding_box()["y"] for link in tab.locator("nav a").all()}) == 2

    pills = "".join(f'<span class="pill {tone}">text</span>' for tone in ("", "good", "warn", "bad", "busy"))
    callouts = "".join(
        f'<p class="callout {tone}">text <a href="/">link</a></p>' for tone in ("", "good", "warning", "critical")
    )
    samples = f'{pills}{callouts}<div class="card">{pills}<b style="color: #777">too faint</b></div>'
    tab.locator("main").evaluate("(main, samples) => main.innerHTML = samples", samples)
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        assert ["too faint" in text for text in tab.evaluate(FAINT_TEXT)] == [True]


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
    for label in ("Work", "Ledger"):
        tab.get_by_role("navigation").get_by_role("link", name=label).click()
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
    for _ in range(tab.locator("a, button, input, select, summary, [tabindex]").count()):
        if tab.evaluate("document.activeElement.role") == "switch":
            break
        tab.keyboard.press("Tab")
    assert tab.evaluate("document.activeElement.role") == "switch"
    with tab.expect_navigation():
        tab.keyboard.press("Space")
    assert ("no restart" in tab.get_by_role("status").inner_text(), "days=30" in tab.url) == (True, True)
    assert project.rows("SELECT agent, key, is_on FROM agent_toggles") == [(NUX, "alerts", False)]
    tab.get_by_role("button", name="Sign out").click()
    assert tab.title().startswith("Sign in")


def test_with_no_data_each_page_says_what_to_do(serve):
    client = serve()
    replies = {path: client.get(path) for path in PLAIN_PAGES}
    advice = re.compile(r'(class="empty"|data-missing=).*(<code>|--repo)', re.DOTALL)
    assert [path for path, reply in replies.items() if reply.status_code != 200 or not advice.search(reply.text)] == []
