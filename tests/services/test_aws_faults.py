"""CloudWatch's refusals and broken replies, and faulty credentials."""

import pytest

from collectors.common.reading import SourceError
from tests.services.aws_helpers import (
    DAY,
    IMAGES,
    MIDNIGHT,
    SHOP,
    figures,
    headlines,
    put_rest,
    read,
    storage,
)
from tests.support.aws_server import KEYS, SESSION_TOKEN, error
from tests.support.project import NOW

ECHO = " ".join(KEYS.values())


def holds_no_secret(text):
    return not any(secret in text for secret in KEYS.values())


def result(**fields):
    good = {"Id": "q0", "Timestamps": [NOW.timestamp()], "Values": [1], "StatusCode": "Complete"}
    return 200, {"MetricDataResults": [good | fields, good | {"Id": "q1"}]}


PASSING_FAULTS = {
    "429": (error(429, "TooManyRequests", ECHO), "rate limiting"),
    "throttling": (error(400, "Throttling", ECHO), "rate limiting"),
    "500": (error(500, "InternalServiceError", ECHO), "HTTP 500"),
    "proxy page": ((502, f"<html>{ECHO}</html>"), "HTTP 502"),
    "timeout": ("hang", "timeout_seconds"),
    "dropped": ("drop", "connection"),
    "cut": ("cut", "connection"),
    "not JSON": ((200, f"<html>{ECHO}"), "malformed"),
    "another shape": ((200, {"MetricDataResults": [7]}), "malformed"),
    "no results": ((200, {"MetricDataResults": []}), "incomplete"),
    "partial page": (result(StatusCode="PartialData"), "incomplete"),
    "internal error": (result(StatusCode="InternalError"), "InternalError"),
    "values without times": (result(Timestamps=[]), "malformed"),
    "not a number": (result(Values=["NaN"]), "malformed"),
}


@pytest.mark.parametrize("name", PASSING_FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_fails(aws, name):
    fault, cause = PASSING_FAULTS[name]
    put_rest(aws, "shop", requests=2, errors=1, latencies=[40])
    aws.faults = [fault]
    assert figures(read(SHOP, timeout_seconds=0.5 if fault == "hang" else 20)) == [(2, 1, 40)]
    aws.outage, aws.calls = fault, []
    with pytest.raises(SourceError, match=cause) as failure:
        read(SHOP, timeout_seconds=0.1 if fault == "hang" else 20)
    assert len(aws.calls) == 3
    assert holds_no_secret(str(failure.value))


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (error(403, "ExpiredToken", ECHO), "expired.*Renew AWS_ACCESS_KEY_ID"),
        (error(403, "InvalidClientTokenId", ECHO), "does not accept.*AWS_ACCESS_KEY_ID"),
        (error(403, "AccessDenied", ECHO), "Allow cloudwatch:GetMetricData.*AWS_ACCESS_KEY_ID"),
        (error(400, "ValidationError", f"Odd {ECHO}"), "ValidationError.*Odd"),
        (error(429, "Throttling", **{"Retry-After": "600"}), "rate limiting"),
        (result(StatusCode="Forbidden"), "Allow cloudwatch:GetMetricData"),
        (result(Messages=[{"Code": "ArithmeticError", "Value": ECHO}]), "left data out.*ArithmeticError"),
        ((200, result()[1] | {"Messages": [{"Code": "MaxMetricsExceeded", "Value": "."}]}), "MaxMetricsExceeded"),
    ],
)
def test_what_no_retry_can_mend_fails_at_once(aws, fault, told):
    aws.outage = fault
    with pytest.raises(SourceError, match=told) as failure:
        read(SHOP)
    assert len(aws.calls) == 1
    assert holds_no_secret(str(failure.value))


def test_a_page_that_points_to_itself_ends(aws):
    aws.outage = (200, result()[1] | {"NextToken": "again"})
    with pytest.raises(SourceError, match="malformed"):
        read(SHOP)
    assert len(aws.calls) == 6


def test_a_failed_second_page_counts_nothing_twice(aws):
    put_rest(aws, "shop", requests=4, errors=1)
    aws.page_size, aws.faults = 1, [None, "drop"]
    assert figures(read(SHOP)) == [(4, 1, None)]


def test_a_profiles_keys_are_used_and_hidden(aws, project, monkeypatch):
    profile = "[default]\n" + "".join(f"{name.lower()} = {value}\n" for name, value in KEYS.items())
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(project.write("credentials", profile)))
    for name in KEYS:
        monkeypatch.delenv(name)
    aws.faults = [None, error(400, "ValidationError", ECHO)]
    assert "ValidationError): [hidden] [hidden] [hidden]." in read(SHOP).failure


@pytest.mark.parametrize(
    ("variable", "value", "told"),
    [
        ("AWS_PROFILE", "nobody", "nobody.*AWS_PROFILE"),
        ("AWS_SESSION_TOKEN", SESSION_TOKEN + "\n", "line break"),
        ("AWS_ENDPOINT_URL", "not an address", "AWS_ENDPOINT_URL"),
    ],
)
def test_a_mistake_in_the_environment_is_named(aws, monkeypatch, variable, value, told):
    monkeypatch.setenv(variable, value)
    with pytest.raises(SourceError, match=told):
        read(SHOP)
    assert aws.calls == []


def test_denied_storage_leaves_the_apis_figures(aws, aws_shop):
    aws.allowed.remove("ListMetrics")
    reading = read(SHOP, buckets=(IMAGES,))
    assert (figures(reading), storage(reading)) == ([(8, 1, 480)], [])
    assert "Allow cloudwatch:ListMetrics" in reading.failure


def test_without_percentiles_the_counts_and_storage_still_go_out(aws, aws_shop):
    aws.knows_percentiles = False
    outcome = aws_shop.cli("report", "daily", "--json")
    assert (outcome.code, headlines(outcome.json)) == (3, [None, 12.5, 5000, 12])
    assert "The p99 latency could not be read" in outcome.out


def test_missing_credentials_fail_the_source_alone(aws, aws_shop, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)
    outcome = aws_shop.cli("report", "daily", "--json")
    assert (outcome.code, headlines(outcome.json), aws.calls) == (3, [None] * 4, [])
    assert "No AWS credentials were found" in outcome.out
    assert outcome.json["swarm"]["pendingTasks"] == 1


@pytest.mark.parametrize("fault", [error(400, "ValidationError", ECHO), error(503, "Unavailable", ECHO)])
def test_an_outage_leaves_the_report_with_unknown_figures(aws, aws_shop, fault):
    aws.outage = fault
    outcome = aws_shop.cli("report", "weekly", "--full", "--format", "markdown")
    assert outcome.code == 3
    assert "- **API:** unknown\n" in outcome.out
    assert holds_no_secret(outcome.out + outcome.err + str(aws_shop.rows("SELECT message FROM collections")))


def test_a_failed_source_keeps_its_last_storage_and_no_traffic(aws, aws_shop):
    aws_shop.report()
    aws_shop.advance(days=2)
    aws.outage = "drop"
    report = aws_shop.report()
    assert headlines(report.to_dict()) == [None, None, 5000, 12]
    assert (report.source("aws").state, report.infrastructure.storage_as_of) == ("failed", MIDNIGHT - DAY)
    assert headlines(aws_shop.report(now=NOW - 5 * DAY).to_dict()) == [None] * 4
