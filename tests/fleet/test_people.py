"""A merged session keeps the machine that it ran on."""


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
