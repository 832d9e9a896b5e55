"""People and projects across machines and repositories."""

from tests.support.project import NOW, issue


def people(site):
    return {row["person"]: row["cost_usd"] for row in site.cli("spend", "--by", "person", "--json").json["rows"]}


def test_sessions_keep_their_machine_also_when_it_is_passed_on(machine, hub, bucket, tmp_path):
    laptop, build = machine("laptop-1"), machine("build-1")
    laptop.session("a", None, None, cwd="/workspace")
    build.session("b", None, cwd="/home/runner/work")
    laptop.export(bucket)
    build.export(bucket)
    assert people(hub) == {"laptop-1": 2, "build-1": 1}
    hub.export(tmp_path / "second")
    laptop.configure(people={"Ann": ["laptop-*"]}, sources={"fleet": {"paths": [str(tmp_path / "second")]}})
    assert people(laptop) == {"Ann": 2, "build-1": 1}


def test_each_listed_repository_is_a_project_also_on_the_machine_that_gathers(shop, api, hub, bucket):
    shop.track(issue("s-1"))
    api.track(issue("a-1"))
    shop.session("a", None, None, None, cwd="src")
    shop.session("b", None, None, cwd="../api.worktrees/fix")
    shop.session("c", None, cwd="/srv/site")
    shop.export(bucket)
    for site in (shop, hub):
        rows = site.cli("spend", "--by", "project", "--json").json["rows"]
        assert [(row["project"], row["cost_usd"]) for row in rows] == [("shop", 3), ("api", 2), ("site", 1)]


def test_in_a_container_the_commits_name_the_person_and_the_project(machine):
    site = machine("build-1")
    for name, folder in (("a", "/workspace"), ("b", "/workspace"), ("c", "/srv/site")):
        site.session(name, None, cwd=folder)
    site.collect()
    with site.agent().warehouse.write() as db:
        db.run(
            """INSERT INTO git_commits VALUES ('shop', 'c1', [], 'Ann Lee', $at, $at, 'Add', 0, NULL, $at);
               DELETE FROM commit_links;
               INSERT INTO commit_links VALUES ('claude_code', 'a', $at, NULL, NULL, 'shop', 'c1', 'hash')""",
            at=NOW,
        )
    rows = site.cli("spend", "--by", "person", "--by", "project", "--json", "--no-collect").json["rows"]
    assert [(row["person"], row["project"], row["cost_usd"]) for row in rows] == [
        ("Ann Lee", "shop", 2),
        ("build-1", "site", 1),
    ]
