"""Stripe, through its SDK against a stand-in. Expected amounts are worked out beside each case."""

import itertools
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from collectors.base import SourceError
from collectors.remote import Request
from collectors.stripe.collector import read
from collectors.stripe.settings import StripeSettings
from metrics_agent.demo import stripe as demo
from reports.rendering import Renderer
from tests.support.needs import ROOT
from tests.support.project import NOW, issue
from tests.support.stripe_server import StripeServer, error

NUMBERS = itertools.count()


def at(days_ago):
    return int((NOW - timedelta(days=days_ago)).timestamp())


def thing(kind, **fields):
    return {"object": kind, "id": f"{kind[:3]}_{next(NUMBERS)}"} | fields


def price(amount, interval="month", every=1, usage="licensed", **fields):
    recurring = {"interval": interval, "interval_count": every, "usage_type": usage}
    whole = amount if isinstance(amount, int) else None
    amounts = {"unit_amount": whole, "unit_amount_decimal": None if amount is None else str(amount)}
    usual = {"currency": "usd", "billing_scheme": "per_unit", "product": "prod_a", "recurring": recurring}
    return thing("price", **usual | amounts | fields)


def tiered(mode, **fields):
    tiers = [
        {"up_to": 5, "unit_amount": 1000, "flat_amount": 200},
        {"up_to": 10, "unit_amount_decimal": "800", "flat_amount_decimal": "100"},
        {"up_to": None, "unit_amount": 500, "flat_amount": None},
    ]
    return price(None, billing_scheme="tiered", tiers_mode=mode, tiers=tiers, **fields)


def item(price, quantity=1, *discounts, **fields):
    return thing("subscription_item", price=price, quantity=quantity, discounts=list(discounts), **fields)


def off(percent=None, amount=None, duration="forever", end=None, **fields):
    terms = {"percent_off": percent, "amount_off": amount, "currency": amount and "usd", "duration": duration}
    return thing("discount", end=end, source={"type": "coupon", "coupon": thing("coupon", **terms | fields)})


def customer(discount=None):
    return thing("customer", name="Private Name", email="private@example.com", discount=discount)


def sub(*items, status="active", **fields):
    items = [each if each["object"] == "subscription_item" else item(each) for each in items or [price(1000)]]
    usual = {"currency": items[0]["price"]["currency"], "created": at(100), "livemode": True, "discounts": []}
    return thing("subscription", status=status, items=items, **usual | {"customer": customer()} | fields)


def cancelled(days_ago, reason="cancellation_requested", **fields):
    dates = {"canceled_at": at(days_ago), "ended_at": at(days_ago), "cancellation_details": {"reason": reason}}
    return sub(**{"status": "canceled"} | dates | fields)


def ending(days_ago):
    return cancelled(days_ago, status="active", ended_at=None, cancel_at_period_end=True)


@pytest.fixture
def server(monkeypatch):
    with StripeServer() as server:
        monkeypatch.setenv("STRIPE_API_KEY", server.key)
        yield server


@pytest.fixture
def shop(project, server):
    project.track(issue("a"))
    project.configure(sources={"stripe": {"base_url": server.url}})
    return project


def reading(server, **settings):
    return read(StripeSettings(base_url=server.url, **settings), Request({}, NOW))


def rows(reading, table):
    return next(batch.rows for batch in reading.batches if batch.table == table)


def mrr(server, *subscriptions, **settings):
    server.subscriptions = list(subscriptions) or server.subscriptions
    return {row.currency: str(row.mrr) for row in rows(reading(server, **settings), "stripe_mrr")}


def text(shop, report):
    return Renderer(shop.agent().config.zone).markdown(report)


VALUES = {
    "quantity": (sub(item(price(1500), 3)), "45.00"),
    "no quantity is one": (sub(item(price(1500), None)), "15.00"),
    "no seats": (sub(item(price(1500), 0)), "0.00"),
    "year": (sub(price(12000, "year")), "10.00"),
    "quarter": (sub(price(9000, every=3)), "30.00"),
    "fortnight": (sub(price(1200, "week", 2)), "26.00"),  # 12 x 26 / 12
    "day": (sub(price(120, "day")), "36.50"),  # 1.20 x 365 / 12
    "mixed intervals": (sub(price(1000), price(24000, "year")), "30.00"),
    "part of a cent": (sub(item(price("0.35"), 1000)), "3.50"),
    "half a cent goes up": (sub(price("100.5")), "1.01"),
    "packages up": (sub(item(price(1000, transform_quantity={"divide_by": 5, "round": "up"}), 11)), "30.00"),
    "packages down": (sub(item(price(1000, transform_quantity={"divide_by": 5, "round": "down"}), 14)), "20.00"),
    "volume at a tier's top": (sub(item(tiered("volume"), 5)), "52.00"),  # 5 x 10 + 2
    "volume above it": (sub(item(tiered("volume"), 6)), "49.00"),  # 6 x 8 + 1
    "volume, last tier": (sub(item(tiered("volume"), 12)), "60.00"),
    "graduated at a tier's top": (sub(item(tiered("graduated"), 5)), "52.00"),
    "graduated": (sub(item(tiered("graduated"), 12)), "103.00"),  # 52 + 41 + 10
    "graduated, no units": (sub(item(tiered("graduated"), 0)), "2.00"),
    "metered": (sub(price(1000), item(price(700, usage="metered"), None)), "10.00"),
    "item on trial": (sub(price(1000), item(price(700), current_trial={"end_date": at(-3)})), "10.00"),
    "past due": (sub(status="past_due"), "10.00"),
    "collection paused": (sub(pause_collection={"behavior": "void"}), "10.00"),
    "more items than are embedded": (sub(*(price(100) for _ in range(20))), "20.00"),
    "percent": (sub(price(20000), discounts=[off(12.3)]), "175.40"),
    "coupon no longer valid": (sub(price(4900), discounts=[off(amount=900, valid=False)]), "40.00"),
    "50 off 49": (sub(price(4900), discounts=[off(amount=5000)]), "0.00"),
    "amount off a year's invoice": (sub(price(12000, "year"), discounts=[off(amount=2400)]), "8.00"),
    "amount off once an invoice": (sub(price(1000), price(3000), discounts=[off(amount=500)]), "35.00"),
    # Eleven invoices of nothing, and one of 10 + 125 - 15.
    "amount off mixed intervals": (sub(price(12500, "year"), price(1000), discounts=[off(amount=1500)]), "10.00"),
    "item before subscription": (sub(item(price(10000), 1, off(amount=2000)), discounts=[off(50)]), "40.00"),
    "an item's discount stays on it": (sub(item(price(1000), 1, off(amount=5000)), price(700)), "7.00"),
    "stacked in order": (sub(price(10000), discounts=[off(50), off(amount=2000)]), "30.00"),
    "repeating": (sub(discounts=[off(30, duration="repeating", end=at(-1))]), "7.00"),
    "repeating and over": (sub(discounts=[off(30, duration="repeating", end=at(0))]), "10.00"),
    "the customer's": (sub(customer=customer(off(10))), "9.00"),
    "its own before the customer's": (sub(customer=customer(off(10)), discounts=[off(50)]), "5.00"),
    "one product only": (
        sub(price(1000), price(4000, product="prod_b"), discounts=[off(50, applies_to={"products": ["prod_b"]})]),
        "30.00",
    ),
    "odd coupon id": (sub(customer=customer(off(10, id="10% / off?"))), "9.00"),
}


@pytest.mark.parametrize("expands", [True, False], ids=["expanded", "ids"])
@pytest.mark.parametrize("case", VALUES)
def test_monthly_value(server, case, expands):
    subscription, expected = VALUES[case]
    server.expands_listing = expands
    assert mrr(server, subscription) == {"usd": expected}


def test_only_active_and_past_due_earn(server):
    idle = ("trialing", "canceled", "unpaid", "paused", "incomplete", "incomplete_expired")
    assert mrr(server, sub(), *(sub(status=status) for status in idle)) == {"usd": "10.00"}


def test_the_total_is_rounded_once(server):
    assert mrr(server, *(sub(price(10000, "year")) for _ in range(3))) == {"usd": "25.00"}


def test_each_currency_has_its_own_unit(server):
    amounts = mrr(server, *(sub(price(12340, currency=name)) for name in ("jpy", "kwd", "isk", "ugx", "eur")))
    assert amounts == {"jpy": "12340", "kwd": "12.340", "isk": "123.40", "ugx": "123.40", "eur": "123.40"}


def test_prices_and_coupons_in_another_currency(server):
    flat = price(1000, currency_options={"eur": {"unit_amount": 900}})
    steps = tiered("volume", currency_options={"gbp": {"tiers": [{"up_to": None, "unit_amount": 300}]}})
    coupon = off(amount=500, currency_options={"eur": {"amount_off": 400}})
    in_euros, in_pounds = sub(flat, currency="eur", discounts=[coupon]), sub(item(steps, 4), currency="gbp")
    assert mrr(server, sub(flat), in_euros, in_pounds) == {"usd": "10.00", "eur": "5.00", "gbp": "12.00"}


def test_a_once_coupon_leaves_mrr_alone_by_default(server):
    once = off(amount=1400, duration="once")
    assert mrr(server, *(sub(price(1500), discounts=[once]) for _ in range(77))) == {"usd": "1155.00"}
    assert mrr(server, subtract_once_discounts=True) == {"usd": "77.00"}


def test_the_other_dashboard_options(server):
    assert mrr(server, ending(1), sub(discounts=[off(30, duration="repeating")])) == {"usd": "17.00"}
    assert mrr(server, subtract_repeating_discounts=False) == {"usd": "20.00"}
    assert mrr(server, cancellation_leaves_mrr="at_request") == {"usd": "7.00"}


def test_a_deleted_coupon_goes_on_applying(server):
    server.deleted_coupons = {"GONE"}
    gone = off(10, id="GONE")
    assert mrr(server, sub(discounts=[gone]), sub(customer=customer(gone))) == {"usd": "18.00"}


def test_a_server_that_knows_no_product_limits(server):
    server.faults = [None, error(400, "This property cannot be expanded (applies_to).")]
    assert mrr(server, sub(customer=customer(off(10))), sub(discounts=[off(50)])) == {"usd": "14.00"}


def test_a_call_for_each_page_and_for_each_shared_price_or_coupon(server):
    steps, coupon = tiered("volume", id="steps"), off(50, id="HALF")
    assert mrr(server, *(sub(steps, discounts=[coupon]) for _ in range(250))) == {"usd": "1500.00"}
    assert server.paths == [*["/v1/subscriptions"] * 3, "/v1/prices/steps", "/v1/coupons/HALF"]
    assert list(Path.home().iterdir()) == []


def test_the_stand_in_refuses_five_levels(server):
    import stripe

    subscriptions = stripe.StripeClient(server.key, base_addresses={"api": server.url}).v1.subscriptions
    assert subscriptions.list({"expand": ["data.discounts.source.coupon"]}).data == []
    with pytest.raises(stripe.InvalidRequestError):
        subscriptions.list({"expand": ["data.customer.discount.source.coupon"]})


PASSING_FAULTS = {
    "429": ((*error(429, "Slow down"), {"Retry-After": "0"}), "rate limit"),
    "500": (error(500, f"Failed for {StripeServer.key}"), r"error \(500\)"),
    "proxy's page": ((502, "<html>Bad gateway</html>"), r"error \(502\)"),
    "timeout": ("hang", "timed out"),
    "dropped": ("drop", "dropped"),
    "cut": ("cut", "dropped"),
    "not JSON": ((200, f"<html>{StripeServer.key}"), "malformed"),
    "not a list": ((200, []), "malformed"),
    "no has_more": ((200, {"object": "list", "data": []}), "malformed"),
    "empty page": ((200, {"object": "list", "data": [], "has_more": True}), "malformed"),
    "half a subscription": ((200, {"data": [{"id": "sub_x"}], "has_more": False}), "malformed"),
}


@pytest.mark.parametrize("case", PASSING_FAULTS)
def test_a_fault_on_a_later_page_is_retried_and_then_fails(server, case):
    fault, cause = PASSING_FAULTS[case]
    timeout = 0.3 if fault == "hang" else 20
    server.faults = [None, fault]
    assert mrr(server, *(sub() for _ in range(101)), timeout_seconds=timeout) == {"usd": "1010.00"}
    server.calls, server.faults, server.outage = [], [None], fault
    with pytest.raises(SourceError, match=cause) as raised:
        reading(server, timeout_seconds=timeout)
    assert len(server.calls) == 4
    assert server.key not in str(raised.value)


def test_a_page_that_repeats_does_not_loop(server):
    listed = {"id": "sub_x", "status": "canceled", "items": {"data": []}}
    server.outage = (200, {"data": [listed], "has_more": True})
    with pytest.raises(SourceError, match="nothing new"):
        reading(server)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((429, {}, {"Retry-After": "3600"}), "rate limit"),
        ((403, {"error": "forbidden"}), "STRIPE_API_KEY lacks a permission"),
        ((404, "Not found"), "base_url"),
    ],
)
def test_no_retry_where_it_cannot_help(server, fault, cause):
    server.outage = fault
    with pytest.raises(SourceError, match=cause):
        reading(server)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("key", "faults", "cause"),
    [
        ("", [], "STRIPE_API_KEY is not set"),
        ("rk_live_expired9876", [], "wrong, expired or revoked"),
        (StripeServer.key, [], "lacks rak_plan_read"),
        (StripeServer.key, [None, *[error(503, StripeServer.key)] * 3], "error (503)"),
    ],
)
def test_a_failure_stores_nothing_and_the_report_goes_out(shop, server, monkeypatch, key, faults, cause):
    monkeypatch.setenv("STRIPE_API_KEY", key)
    server.subscriptions = [cancelled(0.5), *(sub(tiered("volume")) for _ in range(100))]
    server.denied, server.faults = {"plan"}, list(faults)
    result = shop.cli("report", "--json")
    assert result.code == 3
    business = result.json["business"]
    assert [business[name] for name in ("mrr", "activeSubscriptions", "recentCancellations")] == [None] * 3
    assert cause in next(source["detail"] for source in result.json["sources"] if source["name"] == "stripe")
    assert "rk_" not in result.out + result.err
    assert shop.rows("SELECT id FROM stripe_subscriptions UNION SELECT repo FROM stripe_snapshots") == []


def test_the_report(shop, server):
    server.subscriptions = [
        *(sub(price(123456)), sub(price(5000, currency="jpy")), sub(price(1255, currency="kwd"))),
        *(sub(status="past_due"), sub(status="trialing"), ending(2)),
        *(cancelled(0.5, "payment_failed"), cancelled(8, ended_at=at(1)), cancelled(1.5, status="incomplete_expired")),
    ]
    # The collection is stamped with the real time, and nothing has changed since --now.
    business = shop.cli("report", "weekly", "--json").json["business"]
    assert business["mrr"] == {"jpy": 5000, "kwd": 1.255, "usd": 1254.56}
    assert (business["activeSubscriptions"], business["recentCancellations"]) == (4, 2)
    assert business["revenue"]["mrrChange"] is None
    assert (
        "- MRR: 5,000 JPY, 1.255 KWD, 1,254.56 USD\n"
        "- Active subscriptions: 4 (1 set to end) · past due: 1 · on trial: 1\n"
        "- Cancellations: 2 (1 after a failed payment)\n"
    ) in shop.cli("report", "weekly", "--no-collect", "--format", "markdown").out
    stored = str([shop.rows(f"FROM {name}") for (name,) in shop.rows("SHOW TABLES")]).lower()
    assert "sub_" in stored
    assert "cus_" not in stored
    assert "private" not in stored


def test_no_subscriptions_is_a_true_zero_and_a_test_key_is_labelled(shop):
    report = shop.report()
    assert (report.business.mrr, report.business.active_subscriptions) == ({}, 0)
    assert "- MRR (Stripe test data): 0 · active subscriptions: 0 · cancellations: 0\n" in text(shop, report)


def test_change_withdrawal_and_failure_over_time(shop, server):
    leaver, old = ending(0.1), sub(price(700, currency="eur"))
    server.subscriptions = [leaver, old]
    assert shop.report().business.recent_cancellations == 1
    leaver |= {"canceled_at": None, "cancel_at_period_end": False, "items": [item(price(1000), 3)]}
    old |= {"status": "canceled", "canceled_at": at(-3), "ended_at": at(-3)}
    shop.advance(days=7)
    report = shop.report(period="weekly")
    assert (report.business.mrr, report.business.recent_cancellations) == ({"usd": 30}, 1)
    assert "- MRR: 0 EUR (−7), 30 USD (+20); change since 2026-01-07 12:00\n" in text(shop, report)

    past = shop.report(now=NOW + timedelta(hours=1), collect=False).business
    assert (past.mrr, past.recent_cancellations) == ({"eur": 7, "usd": 10}, 0)

    server.outage = "drop"
    shop.advance(days=3)
    line = "- MRR (as of 2026-01-14 12:00): 30 USD · active subscriptions: 1 · cancellations: unknown\n"
    assert line in text(shop, shop.report())


def test_state_before_the_first_collection_is_unknown_once_something_has_changed(shop, server):
    server.subscriptions = [sub(), cancelled(1), cancelled(2), cancelled(3)]
    report = shop.report(now=NOW - timedelta(days=2))
    assert "- MRR: unknown · active subscriptions: unknown · cancellations: 1\n" in text(shop, report)


def test_test_data_is_not_mixed_with_live_data(shop, server):
    server.subscriptions = [sub(livemode=False), cancelled(0, livemode=False)]
    assert text(shop, shop.report(period="weekly")).count("(Stripe test data):") == 3
    server.subscriptions = [sub(price(5000))]
    shop.advance(days=1)
    revenue = shop.report(days=1.001).business.revenue
    assert (revenue.test_mode, revenue.mrr_change, revenue.recent_cancellations) == (False, None, 0)


def test_one_subscription_without_a_price_makes_mrr_unknown(shop, server):
    server.subscriptions = [sub(), sub(price(None, id="open"))]
    report = shop.report()
    assert "- MRR: unknown (1 subscription could not be priced) · active subscriptions: 2" in text(shop, report)
    assert "price open has no amount in usd" in report.source("stripe").detail


def test_a_bare_collect_keeps_to_the_cadence(shop, server):
    calls = []
    for hours in (0, 1, 23):
        shop.collect(hours_later=hours)
        calls.append(len(server.calls))
    assert calls == [1, 1, 2]


def test_the_demo_is_repeatable_and_needs_no_sdk():
    first = demo.read(Request({}, NOW))
    assert first == demo.read(Request({}, NOW))
    assert [row.currency for row in rows(first, "stripe_mrr") if row.mrr > Decimal(100)] == ["eur", "usd"]
    check = "import sys, metrics_agent.demo.stripe; sys.exit('stripe' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


def test_time_since_the_last_listing_is_dated_and_then_unknown(shop, server):
    shop.collect()
    shop.collect(hours_later=20)
    report = shop.report(collect=False)
    assert (report.source("stripe").state, report.business.recent_cancellations) == ("ok", 0)
    assert "*Stripe: as of 2026-01-07 12:00, when last collected.*" in Renderer(shop.agent().config.zone).markdown(
        report
    )
    assert shop.report(days=0.5, collect=False).business.recent_cancellations is None


def test_a_team_with_only_stripe_hears_nothing_of_tasks(shop, server):
    (shop.beads / "issues.jsonl").unlink()
    shop.cli("run", "daily")
    report = shop.report()
    assert (report.summary, report.source("beads").detail) == ("This report covers revenue.", None)
