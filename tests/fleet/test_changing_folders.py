"""Listed folders that come and go."""

import shutil

import pytest
from fastapi.testclient import TestClient

from metrics_agent.config.loading import load_config, remember_repositories
from metrics_agent.jobs.timetable import Timetable
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from tests.support.project import NOW, closed, issue, lines


def identity(site):
    config = load_config(site.root / "metrics-agent.yaml")
    return config.repo.key, config.repo_keys, config.state_dir


def test_a_missing_folder_fails_by_name_and_keeps_its_history(shop, api, tmp_path):
    del shop.settings["state_dir"]
    shop.configure(repos=["../api", ".", "../typo"])
    api.git("init", "-q")
    api.git("remote", "add", "origin", "git@github.com:acme/backend.git")
    api.track(issue("a-1"), issue("a-2"))
    shop.report(issue("s-1"))
    before = identity(shop)
    api.root.rename(tmp_path / "away")
    report = shop.run().report
    beads = next(source for source in report.sources if source.name == "beads")
    assert (beads.state, f"backend: The folder {api.root} is missing" in beads.detail) == ("failed", True)
    assert f"typo: The folder {tmp_path / 'typo'} is missing" in beads.detail
    assert {row.name: row.swarm.pending_tasks for row in report.repositories} == {"backend": 2, "shop": 1, "typo": None}
    assert (identity(shop), api.root.exists()) == (before, False)
    api.root.mkdir()  # as a disk that is not mounted
    assert identity(shop) == before
    (tmp_path / "away").rename(api.root)
    assert identity(shop) == before


@pytest.mark.parametrize(("gone", "left"), [("a", ["b", "c"]), ("ab", ["c"]), ("abc", ["a", "b", "c"])])
def test_a_globs_group_keeps_its_key_and_state_folder(shop, gone, left):
    del shop.settings["state_dir"]
    shop.configure(repos=["../code/*"])
    for name in "abc":
        shop.write(f"../code/{name}/.beads/issues.jsonl", "")
    before = load_config(shop.root / "metrics-agent.yaml")
    remember_repositories(before)
    for name in gone:
        shutil.rmtree(shop.root / f"../code/{name}")
    after = load_config(shop.root / "metrics-agent.yaml")
    assert (after.repo.key, after.state_dir) == (before.repo.key, before.state_dir)
    assert [(repo.name, repo.is_missing) for repo in after.several] == [(name, gone == "abc") for name in left]
    (shop.root / "../code/a").mkdir()  # as a disk that is not mounted
    first = load_config(shop.root / "metrics-agent.yaml").several[0]
    assert (first.name, first.is_missing) == ("a", True)


def test_serve_notices_a_globs_new_and_removed_repositories(shop):
    def add(name):
        shop.write(f"../code/{name}/.beads/issues.jsonl", lines([closed(f"{name}-1")]))

    shop.configure(repos=["../code/*"])
    add("b")
    agent = shop.agent(NOW)
    timetable = Timetable(agent)
    client = TestClient(create_app(agent, Access("127.0.0.1", True, None, None)), "http://127.0.0.1")
    assert "b-1" in client.get("/console/tasks?status=completed").text
    add("a")
    assert "a-1" in client.get("/console/tasks?status=completed").text
    shutil.rmtree(shop.root / "../code/b")
    timetable.tick()
    assert [part.repo.name for part in agent.config.parts] == ["a"]
