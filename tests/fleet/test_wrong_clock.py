"""A machine of the fleet whose clock is ahead."""

from metrics_agent.periods import HOUR
from tests.support.project import NOW, issue


def test_an_export_from_the_future_is_refused_until_its_machine_has_the_right_time(machine, hub, bucket):
    laptop = machine("laptop")
    laptop.track(issue("a"))
    laptop.advance(days=30)
    laptop.export(bucket)
    assert "The export of laptop is dated in the future" in hub.collect()["fleet"].message
    assert hub.agent(now=laptop.time).collect()[0].outcome == "ok"
    laptop.time = NOW + HOUR
    laptop.track(issue("a", "blocked"))
    laptop.export(bucket)
    assert hub.collect(hours_later=2)["fleet"].outcome == "ok"
    assert hub.report().swarm.blocked_tasks == 1
