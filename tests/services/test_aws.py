"""CloudWatch, through boto3 and over HTTP."""

import sys
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from collectors.aws import collector
from collectors.aws.settings import ApiSettings, AwsSettings, BucketSettings
from collectors.base import SourceError
from collectors.remote import Request
from metrics_agent.config.loading import load_config
from metrics_agent.demo import aws as demo
from metrics_agent.errors import ConfigError
from tests.support.aws_server import KEYS, REGION, SESSION_TOKEN, error
from tests.support.needs import ROOT
from tests.support.project import NOW, issue

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MIDNIGHT = NOW.replace(hour=0)
ECHO = " ".join(KEYS.values())
GATEWAY, ELB = "AWS/ApiGateway", "AWS/ApplicationELB"
ALB = "app/web/50dc6c495c0c9188"
SHOP, IMAGES = ApiSettings(name="shop"), BucketSettings(name="images")
HEADLINES = ("apiLatencyP99Ms", "apiErrorRate", "storageBytes", "objectCount")


@pytest.fixture
def shop(aws, project):
    """A REST API with 1 error in 8 requests and a p99 of 480 ms, and a bucket of 5,000 bytes in 12 objects."""
    put_rest(aws, "shop", requests=8, errors=1, latencies=[100, 480])
    put_size(aws, "StandardStorage", 1, 5000)
    put_objects(aws, 1, 12)
    project.track(issue("t-1"))
    configure(project, apis=["shop"], buckets=["images"])
    return project


def configure(project, **settings):
    project.configure(sources={"aws": {"region": REGION} | settings})


def put_rest(aws, name, *, requests=0, errors=None, latencies=(), at=NOW - HOUR, region=REGION, **more):
    failures = [] if errors is None else [errors]
    for metric, values in (("Count", [1] * requests), ("5XXError", failures), ("Latency", latencies)):
        if values:
            aws.put(GATEWAY, metric, {"ApiName": name} | more, at, *values, region=region)


def put_size(aws, storage_type, days_ago, size, bucket="images", **options):
    dimensions = {"StorageType": storage_type, "BucketName": bucket}
    aws.put("AWS/S3", "BucketSizeBytes", dimensions, MIDNIGHT - days_ago * DAY, size, **options)


def put_objects(aws, days_ago, count):
    dimensions = {"StorageType": "AllStorageTypes", "BucketName": "images"}
    aws.put("AWS/S3", "NumberOfObjects", dimensions, MIDNIGHT - days_ago * DAY, count)


def read(*apis, buckets=(), window=(NOW - DAY, NOW), now=NOW, **settings):
    return collector.read(
        AwsSettings(**{"region": REGION} | settings, apis=apis, buckets=buckets), Request({}, now, (window,))
    )


def figures(reading):
    return [(row.requests, row.errors, row.p99_ms) for row in reading.batches[0].rows if row.kind != "bucket"]


def storage(reading):
    return [(row.storage_bytes, row.object_count) for row in reading.batches[0].rows if row.kind == "bucket"]


def headlines(report):
    return [report["infrastructure"][key] for key in HEADLINES]


def holds_no_secret(text):
    return not any(secret in text for secret in KEYS.values())


def test_each_kind_of_api_has_its_own_metrics_and_units(aws):
    put_rest(aws, "shop", requests=5, errors=2, latencies=[120], Stage="prod")
    put_rest(aws, "shop", requests=9, errors=9, latencies=[999], Stage="test")
    for namespace, dimensions, values in (
        (GATEWAY, {"ApiId": "a1b2"}, {"Count": 40, "5xx": 3, "Latency": 75}),
        (
            ELB,
            {"LoadBalancer": ALB},
            {
                "RequestCount": 700,
                "HTTPCode_Target_5XX_Count": 4,
                "HTTPCode_ELB_5XX_Count": 6,
                "TargetResponseTime": 0.25,
            },
        ),
        ("AWS/Lambda", {"FunctionName": "mail"}, {"Invocations": 30, "Errors": 1, "Duration": 1500}),
    ):
        for metric, value in values.items():
            aws.put(namespace, metric, dimensions, NOW - HOUR, value)
    reading = read(
        ApiSettings(name="shop", stage="prod"),
        ApiSettings(name="a1b2", type="http"),
        ApiSettings(name=ALB, type="alb"),
        ApiSettings(name="mail", type="lambda"),
    )
    assert figures(reading) == [(5, 2, 120), (40, 3, 75), (700, 10, 250), (30, 1, 1500)]
    statistics = [{query["MetricStat"]["Stat"] for query in call["MetricDataQueries"]} for call in aws.asked()]
    assert statistics == [{"Sum", "SampleCount"}, {"p99"}]


def test_no_data_is_unknown_except_for_the_errors_of_a_busy_load_balancer(aws):
    aws.put(ELB, "RequestCount", {"LoadBalancer": ALB}, NOW - HOUR, 50)
    put_rest(aws, "shop", requests=3)
    reading = read(
        ApiSettings(name=ALB, type="alb"), ApiSettings(name="app/idle/1", type="alb"), SHOP, buckets=(IMAGES,)
    )
    assert figures(reading) == [(50, 0, None), (None, None, None), (3, None, None)]
    assert storage(reading) == [(None, None)]
    assert reading.failure is None
    assert reading.note.startswith("no data for app/idle/1, images;")


def test_the_p99_is_that_of_the_whole_window_and_of_nothing_outside(aws):
    # The 99th of these 100 samples is 200. The two hours' own p99s are 200 and 9,000.
    put_rest(aws, "shop", requests=2, latencies=[10] * 98 + [200], at=NOW - DAY)
    put_rest(aws, "shop", requests=1, latencies=[9000])
    for outside in (NOW - DAY - timedelta(seconds=1), NOW):
        put_rest(aws, "shop", requests=4, latencies=[50_000] * 5, at=outside)
    assert figures(read(SHOP)) == [(3, None, 200)]


@pytest.mark.parametrize(
    ("hours", "shift_seconds", "days_later", "period"),
    [(23, 0, 0, 82_800), (25, 0, 0, 90_000), (24, 437.5, 0, 86_460), (24, 420, 20, 86_700), (24, 1800, 70, 90_000)],
)
def test_one_period_holds_the_window_at_any_age(aws, hours, shift_seconds, days_later, period):
    end = NOW + timedelta(seconds=shift_seconds)
    start, aws.now = end - hours * HOUR, end + days_later * DAY
    put_rest(aws, "shop", requests=1, errors=1, latencies=[70], at=start)
    put_rest(aws, "shop", requests=1, errors=0, latencies=[30], at=end - timedelta(seconds=2))
    reading = read(SHOP, window=(start, end), now=aws.now)
    assert figures(reading) == [(2, 1, 70)]
    assert reading.batches[0].rows[0].p99_points == 1
    assert {query["MetricStat"]["Period"] for call in aws.asked() for query in call["MetricDataQueries"]} == {period}


@pytest.mark.parametrize("page_size", [1000, 1])
def test_size_is_the_newest_point_of_each_storage_type_added_up(aws, page_size):
    aws.page_size = page_size
    for storage_type, days_ago, size in (
        ("StandardStorage", 3, 900),
        ("StandardStorage", 2, 700),
        ("StandardStorage", -1, 55_555),
        ("GlacierStorage", 2, 40),
        ("StandardIAStorage", 3, 2),
        ("OneZoneIAStorage", 4, 66_666),
        ("AllStorageTypes", 2, 77_777),
    ):
        put_size(aws, storage_type, days_ago, size)
    put_size(aws, "StandardStorage", 2, 88_888, bucket="other")
    put_objects(aws, 3, 11)
    put_objects(aws, 2, 9)
    reading = read(buckets=(IMAGES,))
    assert storage(reading) == [(742, 9)]
    assert reading.batches[0].rows[0].measured_at == MIDNIGHT - 2 * DAY


def test_storage_is_found_in_either_order_of_dimensions(aws):
    aws.put("AWS/S3", "BucketSizeBytes", {"BucketName": "images", "StorageType": "StandardStorage"}, MIDNIGHT, 64)
    aws.put("AWS/S3", "NumberOfObjects", {"BucketName": "images", "StorageType": "AllStorageTypes"}, MIDNIGHT, 3)
    assert storage(read(buckets=(IMAGES,))) == [(64, 3)]


def test_a_bucket_that_is_no_longer_listed_still_has_its_past(aws):
    put_size(aws, "StandardStorage", 1, 64)
    put_objects(aws, 1, 3)
    aws.faults = [(200, {"Metrics": []})]
    assert storage(read(buckets=(IMAGES,))) == [(64, 3)]


def test_each_entry_is_read_in_its_own_region(aws):
    put_rest(aws, "shop", requests=1)
    put_rest(aws, "shop", requests=2, region="us-east-2")
    put_size(aws, "GlacierStorage", 1, 31, region="us-east-2")
    far_api, far_bucket = (
        ApiSettings(name="shop", region="us-east-2"),
        BucketSettings(name="images", region="us-east-2"),
    )
    reading = read(SHOP, far_api, buckets=(far_bucket,))
    assert (figures(reading), storage(reading)) == ([(1, None, None), (2, None, None)], [(31, None)])


def test_the_region_may_come_from_the_environment(aws, monkeypatch):
    put_rest(aws, "shop", requests=2)
    with pytest.raises(SourceError, match="Add `region`"):
        read(SHOP, region=None)
    monkeypatch.setenv("AWS_REGION", REGION)
    assert figures(read(SHOP, region=None)) == [(2, None, None)]


def test_more_than_500_queries_are_split(aws):
    put_rest(aws, "api-250", requests=2, errors=1)
    assert figures(read(*(ApiSettings(name=f"api-{number}") for number in range(251))))[-1] == (2, 1, None)
    assert [len(call["MetricDataQueries"]) for call in aws.asked()] == [500, 2, 251]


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


def test_denied_storage_leaves_the_apis_figures(aws, shop):
    aws.allowed.remove("ListMetrics")
    reading = read(SHOP, buckets=(IMAGES,))
    assert (figures(reading), storage(reading)) == ([(8, 1, 480)], [])
    assert "Allow cloudwatch:ListMetrics" in reading.failure


def test_the_report_takes_the_worst_p99_and_the_summed_rate(aws, shop):
    put_rest(aws, "search", requests=32, errors=0, latencies=[90])
    put_rest(aws, "unrated", requests=60)
    put_size(aws, "StandardStorage", 2, 2_000_000, bucket="logs")
    configure(shop, apis=["search", {"name": "shop"}, "unrated"], buckets=["images", {"name": "logs"}, "empty"])
    # 1 error in 40 requests. The mean of the two rates would be 6.25.
    assert headlines(shop.report().to_dict()) == [480, 2.5, 2_005_000, 12]
    total = "p99 480 ms (slowest: shop), error rate 2.5% (1 of 40 requests); no data for unrated\n"
    assert total in shop.cli("report", "daily", "--format", "markdown").out
    assert (
        f"- **API:** {total}"
        "- shop: p99 480 ms, error rate 12.5% (1 of 8 requests)\n"
        "- search: p99 90 ms, error rate 0% (0 of 32 requests)\n"
        "- unrated: p99 unknown, error rate unknown (60 requests)\n"
        "- **S3:** 2.0 MB in 12 objects, as of 2026-01-05; no data for empty\n"
    ) in shop.cli("report", "weekly", "--format", "markdown").out


def test_a_split_window_gives_its_worst_part_and_says_so(aws, shop):
    def split(page):
        if page["MetricDataResults"][0]["Values"] == [480]:
            page["MetricDataResults"][0] |= {
                "Timestamps": [NOW.timestamp() - 60, NOW.timestamp() - 120],
                "Values": [5, 700],
            }

    aws.tamper = split
    (api,) = shop.report().infrastructure.apis
    assert (api.latency_p99_ms, api.latency_is_worst_part) == (700, True)


def test_without_percentiles_the_counts_and_storage_still_go_out(aws, shop):
    aws.knows_percentiles = False
    outcome = shop.cli("report", "daily", "--json")
    assert (outcome.code, headlines(outcome.json)) == (3, [None, 12.5, 5000, 12])
    assert "The p99 latency could not be read" in outcome.out


def test_missing_credentials_fail_the_source_alone(aws, shop, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)
    outcome = shop.cli("report", "daily", "--json")
    assert (outcome.code, headlines(outcome.json), aws.calls) == (3, [None] * 4, [])
    assert "No AWS credentials were found" in outcome.out
    assert outcome.json["swarm"]["pendingTasks"] == 1


@pytest.mark.parametrize("fault", [error(400, "ValidationError", ECHO), error(503, "Unavailable", ECHO)])
def test_an_outage_leaves_the_report_with_unknown_figures(aws, shop, fault):
    aws.outage = fault
    outcome = shop.cli("report", "weekly", "--format", "markdown")
    assert outcome.code == 3
    assert "- **API:** unknown\n" in outcome.out
    assert holds_no_secret(outcome.out + outcome.err + str(shop.rows("SELECT message FROM collections")))


def test_a_failed_source_keeps_its_last_storage_and_no_traffic(aws, shop):
    shop.report()
    shop.advance(days=2)
    aws.outage = "drop"
    report = shop.report()
    assert headlines(report.to_dict()) == [None, None, 5000, 12]
    assert (report.source("aws").state, report.infrastructure.storage_as_of) == ("failed", MIDNIGHT - DAY)
    assert headlines(shop.report(now=NOW - 5 * DAY).to_dict()) == [None] * 4


def test_a_window_read_again_replaces_its_rows_and_drops_what_is_no_longer_listed(aws, shop):
    put_rest(aws, "old", requests=2, errors=2, latencies=[9000])
    configure(shop, apis=["shop", "old"], buckets=["images"])
    assert headlines(shop.report(now=NOW).to_dict()) == [9000, 30, 5000, 12]
    put_rest(aws, "shop", requests=2)
    configure(shop, apis=["shop"], buckets=["images"])
    assert headlines(shop.report(now=NOW).to_dict()) == [480, 10, 5000, 12]
    assert shop.rows("SELECT count(*) FROM aws_windows") == [(3,)]


def test_a_second_collection_makes_no_call(aws, shop):
    assert shop.collect()["aws"].outcome == "ok"
    assert (len(aws.asked()), len(aws.asked("ListMetrics"))) == (6, 1)
    assert "aws" not in shop.collect(hours_later=1)
    assert len(aws.calls) == 7


def test_with_nothing_listed_the_window_is_still_marked_as_collected(aws, shop):
    configure(shop)
    assert "add `apis` or `buckets`" in shop.collect()["aws"].message
    assert "aws" not in shop.collect(hours_later=1)
    assert aws.calls == []


def test_boto3_is_not_imported_unless_aws_is_configured(aws, shop):
    script = (
        "import sys, metrics_agent, metrics_agent.demo.aws\n"
        "metrics_agent.open(repo='.').report()\n"
        "print('boto3' in sys.modules, 'botocore' in sys.modules)"
    )
    shop.configure(sources={})
    assert shop.shell(sys.executable, "-c", script, PYTHONPATH=str(ROOT)).split() == ["False", "False"]
    assert aws.calls == []
    configure(shop, apis=["shop"])
    assert shop.shell(sys.executable, "-c", script, PYTHONPATH=str(ROOT)).split() == ["True", "True"]


def test_an_entry_is_a_bare_name_or_a_section(project):
    project.write(
        "metrics-agent.yaml", "sources:\n  aws:\n    apis: [2024, {type: Lambda, name: mail}]\n    buckets: images\n"
    )
    assert load_config(repo=project.root).settings.sources.aws == AwsSettings(
        apis=(ApiSettings(name="2024"), ApiSettings(name="mail", type="lambda")), buckets=(IMAGES,)
    )


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"apis": [{"type": "soap", "name": "a"}]}, "one of rest, http, alb, lambda"),
        ({"apis": [{"type": "http"}]}, r"apis\[0\].name is missing"),
        ({"apis": [None]}, r"apis\[0\].name has no value"),
        ({"apis": [{"type": "alb", "name": "web"}]}, "like app/shop/"),
        ({"apis": [{"type": "lambda", "name": "a", "stage": "prod"}]}, "Remove `stage`"),
        ({"apis": ["a", {"name": "a", "stage": "prod"}]}, "lists a twice"),
        ({"buckets": ["a", {"name": "a", "region": REGION}]}, "lists a twice"),
        ({"buckets": ["s3://a"]}, "name alone"),
        ({"region": "Ireland"}, "like eu-west-1"),
    ],
)
def test_a_mistake_in_the_settings_names_its_fix(project, settings, told):
    configure(project, **settings)
    with pytest.raises(ConfigError, match=told):
        load_config(repo=project.root)


def test_the_demo_fills_every_figure_the_same_way_twice():
    request = Request({}, datetime(2026, 3, 1, tzinfo=UTC), ((NOW - DAY, NOW),))
    reading = demo.read(request)
    assert msgspec.to_builtins(reading) == msgspec.to_builtins(demo.read(request))
    assert [all(row) for row in figures(reading) + storage(reading)] == [True] * 3
    assert (reading.failure, reading.note) == (None, None)


def test_an_api_without_data_is_named_and_doctor_warns(shop):
    configure(shop, apis=["shpo"])
    assert "no data for shpo" in shop.cli("report", "--format", "markdown").out
    assert {check["name"]: check["state"] for check in shop.cli("doctor", "--json").json["checks"]}["aws"] == "warning"
