"""CloudWatch's figures in reports, and its settings."""

import sys
from datetime import UTC, datetime

import msgspec
import pytest

from collectors.aws.settings import ApiSettings, AwsSettings
from collectors.common.remote import SourceRequest
from metrics_agent.config.loading import load_config
from metrics_agent.errors import ConfigError
from metrics_agent.onboarding.demo import aws as demo
from tests.services.aws_helpers import (
    DAY,
    IMAGES,
    configure,
    figures,
    headlines,
    put_rest,
    put_size,
    storage,
)
from tests.support.aws_server import REGION
from tests.support.needs import ROOT
from tests.support.project import NOW


def test_the_report_takes_the_worst_p99_and_the_summed_rate(aws, aws_shop):
    put_rest(aws, "search", requests=32, errors=0, latencies=[90])
    put_rest(aws, "unrated", requests=60)
    put_size(aws, "StandardStorage", 2, 2_000_000, bucket="logs")
    configure(aws_shop, apis=["search", {"name": "shop"}, "unrated"], buckets=["images", {"name": "logs"}, "empty"])
    # 1 error in 40 requests. The mean of the two rates would be 6.25.
    assert headlines(aws_shop.report().to_dict()) == [480, 2.5, 2_005_000, 12]
    total = "p99 480 ms (slowest: shop), error rate 2.5% (1 of 40 requests); no data for unrated\n"
    assert total in aws_shop.cli("report", "--full", "daily", "--format", "markdown").out
    assert (
        f"- **API:** {total}"
        "- shop: p99 480 ms, error rate 12.5% (1 of 8 requests)\n"
        "- search: p99 90 ms, error rate 0% (0 of 32 requests)\n"
        "- unrated: p99 unknown, error rate unknown (60 requests)\n"
        "- **S3:** 2.0 MB in 12 objects, as of 2026-01-05; no data for empty\n"
    ) in aws_shop.cli("report", "weekly", "--full", "--format", "markdown").out


def test_a_split_window_gives_its_worst_part_and_says_so(aws, aws_shop):
    def split(page):
        if page["MetricDataResults"][0]["Values"] == [480]:
            page["MetricDataResults"][0] |= {
                "Timestamps": [NOW.timestamp() - 60, NOW.timestamp() - 120],
                "Values": [5, 700],
            }

    aws.tamper = split
    (api,) = aws_shop.report().infrastructure.apis
    assert (api.latency_p99_ms, api.latency_is_worst_part) == (700, True)


def test_a_window_read_again_replaces_its_rows_and_drops_what_is_no_longer_listed(aws, aws_shop):
    put_rest(aws, "old", requests=2, errors=2, latencies=[9000])
    configure(aws_shop, apis=["shop", "old"], buckets=["images"])
    assert headlines(aws_shop.report(now=NOW).to_dict()) == [9000, 30, 5000, 12]
    put_rest(aws, "shop", requests=2)
    configure(aws_shop, apis=["shop"], buckets=["images"])
    assert headlines(aws_shop.report(now=NOW).to_dict()) == [480, 10, 5000, 12]
    assert aws_shop.rows("SELECT count(*) FROM aws_windows") == [(3,)]


def test_a_second_collection_makes_no_call(aws, aws_shop):
    assert aws_shop.collect()["aws"].outcome == "ok"
    assert (len(aws.asked()), len(aws.asked("ListMetrics"))) == (6, 1)
    assert "aws" not in aws_shop.collect(hours_later=1)
    assert len(aws.calls) == 7


def test_with_nothing_listed_the_window_is_still_marked_as_collected(aws, aws_shop):
    configure(aws_shop)
    assert "add `apis` or `buckets`" in aws_shop.collect()["aws"].message
    assert "aws" not in aws_shop.collect(hours_later=1)
    assert aws.calls == []


def test_boto3_is_not_imported_unless_aws_is_configured(aws, aws_shop):
    script = (
        "import sys, metrics_agent, metrics_agent.onboarding.demo.aws\n"
        "metrics_agent.open(repo='.').report()\n"
        "print('boto3' in sys.modules, 'botocore' in sys.modules)"
    )
    aws_shop.configure(sources={})
    assert aws_shop.shell(sys.executable, "-c", script, PYTHONPATH=str(ROOT)).split() == ["False", "False"]
    assert aws.calls == []
    configure(aws_shop, apis=["shop"])
    assert aws_shop.shell(sys.executable, "-c", script, PYTHONPATH=str(ROOT)).split() == ["True", "True"]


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
    request = SourceRequest({}, datetime(2026, 3, 1, tzinfo=UTC), ((NOW - DAY, NOW),))
    reading = demo.read(request)
    assert msgspec.to_builtins(reading) == msgspec.to_builtins(demo.read(request))
    assert [all(row) for row in figures(reading) + storage(reading)] == [True] * 3
    assert (reading.failure, reading.note) == (None, None)


def test_an_api_without_data_is_named_and_doctor_warns(aws_shop):
    configure(aws_shop, apis=["shpo"])
    assert "no data for shpo" in aws_shop.cli("report", "--full", "--format", "markdown").out
    assert {check["name"]: check["state"] for check in aws_shop.cli("doctor", "--json").json["checks"]}[
        "aws"
    ] == "warning"
