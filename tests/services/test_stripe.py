"""Stripe's figures in reports."""

import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

from collectors.common.remote import SourceRequest
from metrics_agent.onboarding.demo import stripe as demo
from metrics_agent.rendering import new_renderer
from tests.services.stripe_helpers import (
    at,
    cancelled,
    ending,
    item,
    price,
    rows,
    sub,
)
from tests.support.needs import ROOT
from tests.support.project import NOW


def text(stripe_shop, report):
    return new_renderer(stripe_shop.agent().config.zone).markdown(report)


def test_the_report(stripe_shop, stripe):
    stripe.subscriptions = [
        *(sub(price(123456)), sub(price(5000, currency="jpy")), sub(price(1255, currency="kwd"))),
        *(sub(status="past_due"), sub(status="trialing"), ending(2)),
        *(cancelled(0.5, "payment_failed"), cancelled(8, ended_at=at(1)), cancelled(1.5, status="incomplete_expired")),
    ]
    # The collection is stamped with the real time, and nothing has changed since --now.
    business = stripe_shop.cli("report", "weekly", "--json").json["business"]
    assert business["mrr"] == {"jpy": 5000, "kwd": 1.255, "usd": 1254.56}
    assert (business["activeSubscriptions"], business["recentCancellations"]) == (4, 2)
    assert business["revenue"]["mrrChange"] is None
    assert (
        "- MRR: 5,000 JPY, 1.255 KWD, 1,254.56 USD\n"
        "- Active subscriptions: 4 (1 set to end) · past due: 1 · on trial: 1\n"
        "- Cancellations: 2 (1 after a failed payment)\n"
    ) in stripe_shop.cli("report", "weekly", "--full", "--no-collect", "--format", "markdown").out
    stored = str([stripe_shop.rows(f"FROM {name}") for (name,) in stripe_shop.rows("SHOW TABLES")]).lower()
    assert "sub_" in stored
    assert "cus_" not in stored
    assert "private" not in stored


def test_no_subscriptions_is_a_true_zero_and_a_test_key_is_labelled(stripe_shop):
    report = stripe_shop.report()
    assert (report.business.mrr, report.business.active_subscriptions) == ({}, 0)
    assert "- MRR (Stripe test data): 0 · active subscriptions: 0 · cancellations: 0\n" in text(stripe_shop, report)


def test_change_withdrawal_and_failure_over_time(stripe_shop, stripe):
    leaver, old = ending(0.1), sub(price(700, currency="eur"))
    stripe.subscriptions = [leaver, old]
    assert stripe_shop.report().business.recent_cancellations == 1
    leaver |= {"canceled_at": None, "cancel_at_period_end": False, "items": [item(price(1000), 3)]}
    old |= {"status": "canceled", "canceled_at": at(-3), "ended_at": at(-3)}
    stripe_shop.advance(days=7)
    report = stripe_shop.report(period="weekly")
    assert (report.business.mrr, report.business.recent_cancellations) == ({"usd": 30}, 1)
    assert "- MRR: 0 EUR (−7), 30 USD (+20); change since 2026-01-07 12:00\n" in text(stripe_shop, report)

    past = stripe_shop.report(now=NOW + timedelta(hours=1), collect=False).business
    assert (past.mrr, past.recent_cancellations) == ({"eur": 7, "usd": 10}, 0)

    stripe.outage = "drop"
    stripe_shop.advance(days=3)
    line = "- MRR (as of 2026-01-14 12:00): 30 USD · active subscriptions: 1 · cancellations: unknown\n"
    assert line in text(stripe_shop, stripe_shop.report())


def test_state_before_the_first_collection_is_unknown_once_something_has_changed(stripe_shop, stripe):
    stripe.subscriptions = [sub(), cancelled(1), cancelled(2), cancelled(3)]
    report = stripe_shop.report(now=NOW - timedelta(days=2))
    assert "- MRR: unknown · active subscriptions: unknown · cancellations: 1\n" in text(stripe_shop, report)


def test_test_data_is_not_mixed_with_live_data(stripe_shop, stripe):
    stripe.subscriptions = [sub(livemode=False), cancelled(0, livemode=False)]
    assert text(stripe_shop, stripe_shop.report(period="weekly")).count("(Stripe test data):") == 3
    stripe.subscriptions = [sub(price(5000))]
    stripe_shop.advance(days=1)
    revenue = stripe_shop.report(days=1.001).business.revenue
    assert (revenue.test_mode, revenue.mrr_change, revenue.recent_cancellations) == (False, None, 0)


def test_one_subscription_without_a_price_makes_mrr_unknown(stripe_shop, stripe):
    stripe.subscriptions = [sub(), sub(price(None, id="open"))]
    report = stripe_shop.report()
    assert "- MRR: unknown (1 subscription could not be priced) · active subscriptions: 2" in text(stripe_shop, report)
    assert "price open has no amount in usd" in report.source("stripe").detail


def test_a_bare_collect_keeps_to_the_cadence(stripe_shop, stripe):
    calls = []
    for hours in (0, 1, 23):
        stripe_shop.collect(hours_later=hours)
        calls.append(len(stripe.calls))
    assert calls == [1, 1, 2]


def test_the_demo_is_repeatable_and_needs_no_sdk():
    first = demo.read(SourceRequest({}, NOW))
    assert first == demo.read(SourceRequest({}, NOW))
    assert [row.currency for row in rows(first, "stripe_mrr") if row.mrr > Decimal(100)] == ["eur", "usd"]
    check = "import sys, metrics_agent.onboarding.demo.stripe; sys.exit('stripe' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


def test_time_since_the_last_listing_is_dated_and_then_unknown(stripe_shop, stripe):
    stripe_shop.collect()
    stripe_shop.collect(hours_later=20)
    report = stripe_shop.report(collect=False)
    assert (report.source("stripe").state, report.business.recent_cancellations) == ("ok", 0)
    assert "*Stripe: as of 2026-01-07 12:00, when last collected.*" in new_renderer(
        stripe_shop.agent().config.zone
    ).markdown(report)
    assert stripe_shop.report(days=0.5, collect=False).business.recent_cancellations is None


def test_a_team_with_only_stripe_hears_nothing_of_tasks(stripe_shop, stripe):
    (stripe_shop.beads / "issues.jsonl").unlink()
    stripe_shop.cli("run", "daily")
    report = stripe_shop.report()
    assert (report.summary, report.source("beads").detail) == ("This report covers revenue.", None)
