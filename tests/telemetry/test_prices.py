from datetime import datetime

import genai_prices
import pytest

from tests.support.project import NOW, ago
from tests.support.telemetry import assistant


def test_one_hour_cache_writes_cost_twice_the_input(project, claude):
    split = {"ephemeral_5m_input_tokens": 60_000, "ephemeral_1h_input_tokens": 40_000}
    claude(assistant("m", tokens=(0, 0), usage={"cache_creation_input_tokens": 100_000, "cache_creation": split}))
    assert project.totals("cost_usd", "estimated_usd") == (0.465, 0.465)


def test_bulk_prices_equal_the_librarys_for_dated_timed_and_tiered_rates(project, claude):
    models = [
        "claude-opus-4-6",
        "claude-sonnet-4-5-20250929",
        "gpt-5.5",
        "deepseek-chat",
        "gemini-2.5-pro",
        "claude-opus-5",
    ]
    times = ["2026-02-10T00:29:00Z", "2026-02-10T00:30:00Z", "2026-11-01T16:30:00Z"]
    cases = [
        (model, time, read, speed)
        for model in models
        for time in times
        for read in (198_000, 198_001, 300_000)
        for speed in ("fast", None)
    ]
    claude(
        *(
            assistant(
                f"{number:03}",
                model=model,
                timestamp=time,
                tokens=(1000, 700),
                usage={"cache_read_input_tokens": read, "cache_creation_input_tokens": 1000, "speed": speed},
            )
            for number, (model, time, read, speed) in enumerate(cases)
        )
    )
    project.totals()
    expected = [
        genai_prices.calc_price(
            genai_prices.Usage(
                input_tokens=2000 + read, cache_read_tokens=read, cache_write_tokens=1000, output_tokens=700
            ),
            model,
            genai_request_timestamp=datetime.fromisoformat(time),
            price_context={"speed": speed} if speed else None,
        ).total_price
        for model, time, read, speed in cases
    ]
    assert [cost for (cost,) in project.rows("SELECT cost_usd FROM model_calls ORDER BY call_id")] == pytest.approx(
        expected
    )


def test_an_unknown_model_is_unpriced_until_the_user_prices_it_also_after_its_file_is_gone(project, claude):
    path = claude(assistant("m", model="acme-2", tokens=(1_000_000, 500_000)))
    assert project.totals("cost_usd", "unpriced_calls", "unpriced_tokens") == (None, 1, 1_500_000)
    assert "unpriced" in project.cli("stats", "usage").out
    assert "$0 " not in project.cli("stats", "efficiency").out
    path.unlink()
    project.configure(prices={"ACME-*": {"input": "$2", "output": 4}})
    assert project.stats("efficiency", "--no-collect")["sessions"][0]["cost_usd"] == 4


def test_a_sources_own_cost_stands(project, claude):
    project.configure(prices={"*": {"input": 99, "output": 99}})
    claude(assistant("m", costUSD=0.5))
    assert project.totals("cost_usd", "estimated_usd") == (0.5, 0)


def test_days_are_cut_in_the_configured_zone_and_later_calls_left_out(project, claude):
    project.configure(timezone="Asia/Kathmandu")
    claude(
        assistant("a", timestamp="2026-01-05T18:14:59Z"),
        assistant("b", timestamp="2026-01-05T18:15:00Z"),
        assistant("c", timestamp=ago(-1)),
    )
    assert [(day["date"], day["calls"]) for day in project.stats("usage", now=NOW)["days"]] == [
        ("2026-01-05", 1),
        ("2026-01-06", 1),
    ]
