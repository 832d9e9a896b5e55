"""MRR, through Stripe's SDK against a stand-in. Expected amounts are worked out beside each case."""

from pathlib import Path

import pytest

from tests.services.stripe_helpers import (
    at,
    customer,
    ending,
    item,
    mrr,
    off,
    price,
    sub,
    tiered,
)
from tests.support.stripe_server import error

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
def test_monthly_value(stripe, case, expands):
    subscription, expected = VALUES[case]
    stripe.expands_listing = expands
    assert mrr(stripe, subscription) == {"usd": expected}


def test_only_active_and_past_due_earn(stripe):
    idle = ("trialing", "canceled", "unpaid", "paused", "incomplete", "incomplete_expired")
    assert mrr(stripe, sub(), *(sub(status=status) for status in idle)) == {"usd": "10.00"}


def test_the_total_is_rounded_once(stripe):
    assert mrr(stripe, *(sub(price(10000, "year")) for _ in range(3))) == {"usd": "25.00"}


def test_each_currency_has_its_own_unit(stripe):
    amounts = mrr(stripe, *(sub(price(12340, currency=name)) for name in ("jpy", "kwd", "isk", "ugx", "eur")))
    assert amounts == {"jpy": "12340", "kwd": "12.340", "isk": "123.40", "ugx": "123.40", "eur": "123.40"}


def test_prices_and_coupons_in_another_currency(stripe):
    flat = price(1000, currency_options={"eur": {"unit_amount": 900}})
    steps = tiered("volume", currency_options={"gbp": {"tiers": [{"up_to": None, "unit_amount": 300}]}})
    coupon = off(amount=500, currency_options={"eur": {"amount_off": 400}})
    in_euros, in_pounds = sub(flat, currency="eur", discounts=[coupon]), sub(item(steps, 4), currency="gbp")
    assert mrr(stripe, sub(flat), in_euros, in_pounds) == {"usd": "10.00", "eur": "5.00", "gbp": "12.00"}


def test_a_once_coupon_leaves_mrr_alone_by_default(stripe):
    once = off(amount=1400, duration="once")
    assert mrr(stripe, *(sub(price(1500), discounts=[once]) for _ in range(77))) == {"usd": "1155.00"}
    assert mrr(stripe, subtract_once_discounts=True) == {"usd": "77.00"}


def test_the_other_dashboard_options(stripe):
    assert mrr(stripe, ending(1), sub(discounts=[off(30, duration="repeating")])) == {"usd": "17.00"}
    assert mrr(stripe, subtract_repeating_discounts=False) == {"usd": "20.00"}
    assert mrr(stripe, cancellation_leaves_mrr="at_request") == {"usd": "7.00"}


def test_a_deleted_coupon_goes_on_applying(stripe):
    stripe.deleted_coupons = {"GONE"}
    gone = off(10, id="GONE")
    assert mrr(stripe, sub(discounts=[gone]), sub(customer=customer(gone))) == {"usd": "18.00"}


def test_a_server_that_knows_no_product_limits(stripe):
    stripe.faults = [None, error(400, "This property cannot be expanded (applies_to).")]
    assert mrr(stripe, sub(customer=customer(off(10))), sub(discounts=[off(50)])) == {"usd": "14.00"}


def test_a_call_for_each_page_and_for_each_shared_price_or_coupon(stripe):
    steps, coupon = tiered("volume", id="steps"), off(50, id="HALF")
    assert mrr(stripe, *(sub(steps, discounts=[coupon]) for _ in range(250))) == {"usd": "1500.00"}
    assert stripe.paths == [*["/v1/subscriptions"] * 3, "/v1/prices/steps", "/v1/coupons/HALF"]
    assert list(Path.home().iterdir()) == []


def test_the_stand_in_refuses_five_levels(stripe):
    from stripe import InvalidRequestError, StripeClient

    subscriptions = StripeClient(stripe.key, base_addresses={"api": stripe.url}).v1.subscriptions
    assert subscriptions.list({"expand": ["data.discounts.source.coupon"]}).data == []
    with pytest.raises(InvalidRequestError):
        subscriptions.list({"expand": ["data.customer.discount.source.coupon"]})
