"""The regression gate on the benchmark's quality figures. Each bound is just under what it measures on this sample."""

from benchmarks import runtime as benchmark
from tests.support.needs import shared


def test_the_needed_tool_is_kept(model):
    shared("data/tools")
    usual, limited = (benchmark.selection(model, max_tools, count=300) for max_tools in (None, 14))
    assert usual.cut >= 75
    assert usual.kept >= 94
    assert usual.found >= 98
    assert limited.kept >= 86


def test_intents(model):
    assert benchmark.intent_accuracy(model)["all"] >= 91


def test_intents_without_a_model():
    assert benchmark.intent_accuracy(None)["all"] >= 88


def test_dollars(model):
    shared("data/tools")
    assert benchmark.cost_ratio(model, 8, conversations=4) < 0.65
    assert benchmark.cost_ratio(model, 1, conversations=4) < 1.1
    assert benchmark.cost_ratio(model, 2, defers=True, conversations=2) < 0.95
