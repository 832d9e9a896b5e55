from tests.telemetry.test_plan_limits import reading, rollout, windows


def test_each_machines_account_has_its_own_row(machine, hub, bucket):
    for name, used in (("one", 10), ("two", 80)):
        site = machine(name)
        rollout(site, name, reading(0.5, used))
        site.agent().collect()
        with site.agent().warehouse.write() as db:
            db.execute("UPDATE limit_readings SET home = '/root/.codex'")
        site.export(bucket, collect=False)
    assert windows(hub, "account", "used_percent") == [("one", 10), ("two", 80)]
