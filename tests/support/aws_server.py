"""Stands in front of moto's CloudWatch and adds what moto lacks: p99, paging, and the rules for ids and periods."""

import json
import math
import re
from collections import defaultdict
from datetime import UTC, datetime
from http.client import HTTPConnection

from tests.support.stand_in import StandIn

KEY_ID = "AKIADUMMYDUMMYDUMMY1"
SECRET_KEY = "dummy-secret-key-of-the-tests"
SESSION_TOKEN = "dummy-session-token-of-the-tests"
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_SESSION_TOKEN": SESSION_TOKEN}
REGION = "eu-west-1"
DAY = 86_400
_TARGET = "GraniteServiceVersion20100801."


def error(status, code, message="No.", **headers):
    return status, {"__type": code, "message": message}, {"x-amzn-query-error": f"{code};Sender"} | headers


class CloudWatchServer(StandIn):
    def __init__(self, moto_port):
        super().__init__()
        self.moto_port = moto_port
        self.now = datetime.now(UTC)
        self.allowed = {"GetMetricData", "ListMetrics"}
        self.knows_percentiles = True
        # Points or metrics in a page.
        self.page_size = 1000
        # Changes a reply to GetMetricData in place.
        self.tamper = None
        self.samples = defaultdict(list)

    def put(self, namespace, metric, dimensions, at, *values, region=REGION):
        self.samples[region, namespace, metric, frozenset(dimensions.items())] += [(at.timestamp(), v) for v in values]
        written = [{"Name": name, "Value": value} for name, value in dimensions.items()]
        data = [{"MetricName": metric, "Dimensions": written, "Timestamp": at.timestamp(), "Value": v} for v in values]
        status, reply = self._moto(region, "PutMetricData", {"Namespace": namespace, "MetricData": data})
        assert status == 200, reply

    def asked(self, action="GetMetricData"):
        return [json.loads(call.body) for call in self.calls if call.headers["X-Amz-Target"] == _TARGET + action]

    def answer(self, call):
        signed = re.search(r"Credential=(\w+)/\d+/([\w-]+)/monitoring/", call.headers.get("Authorization", ""))
        if not signed or signed[1] != KEY_ID:
            return error(403, "InvalidClientTokenId")
        action, asked = call.headers["X-Amz-Target"].removeprefix(_TARGET), json.loads(call.body)
        if action not in self.allowed:
            return error(403, "AccessDenied")
        offset = int(asked.pop("NextToken", 0))
        return (self._list if action == "ListMetrics" else self._data)(signed[2], asked, offset)

    def _list(self, region, asked, offset):
        metrics = json.loads(self._moto(region, "ListMetrics", asked)[1])["Metrics"]
        end = offset + self.page_size
        return 200, {"Metrics": metrics[offset:end]} | ({"NextToken": str(end)} if end < len(metrics) else {})

    def _data(self, region, asked, offset):
        queries = asked["MetricDataQueries"]
        ids = [query["Id"] for query in queries]
        if len(ids) > 500 or len(set(ids)) < len(ids) or not all(re.fullmatch(r"[a-z]\w*", name) for name in ids):
            return error(400, "ValidationError", "Bad ids, or too many queries.")
        if any(query["MetricStat"]["Period"] % 60 for query in queries):
            return error(400, "ValidationError", "The period must be a multiple of 60.")
        age = self.now.timestamp() - asked["StartTime"]
        step = 3600 if age > 63 * DAY else 300 if age > 15 * DAY else 60
        asked["StartTime"] = asked["StartTime"] // step * step
        points = {name: [] for name in ids}
        served = [query for query in queries if query["MetricStat"]["Period"] % step == 0]
        own = [query for query in served if query["MetricStat"]["Stat"] == "p99" and self.knows_percentiles]
        for query in own:
            points[query["Id"]] = self._p99(region, query["MetricStat"], asked["StartTime"], asked["EndTime"])
        if rest := [query for query in served if query not in own]:
            status, reply = self._moto(region, "GetMetricData", asked | {"MetricDataQueries": rest})
            if status != 200:
                return status, reply
            for result in json.loads(reply)["MetricDataResults"]:
                points[result["Id"]] = list(zip(result["Timestamps"], result["Values"], strict=True))
        page = self._page(points, offset)
        if self.tamper:
            self.tamper(page)
        return 200, page

    def _p99(self, region, stat, start, end):
        metric, periods = stat["Metric"], defaultdict(list)
        dimensions = frozenset((dimension["Name"], dimension["Value"]) for dimension in metric["Dimensions"])
        for at, value in self.samples[region, metric["Namespace"], metric["MetricName"], dimensions]:
            if start <= at < end:
                periods[at - (at - start) % stat["Period"]].append(value)
        newest_first = sorted(periods.items(), reverse=True)
        return [(at, sorted(values)[math.ceil(len(values) * 99 / 100) - 1]) for at, values in newest_first]

    def _page(self, points, offset):
        flat = [(name, *point) for name, own in points.items() for point in own]
        end = offset + self.page_size
        results = [
            {
                "Id": name,
                "Timestamps": [at for owner, at, _ in flat[offset:end] if owner == name],
                "Values": [value for owner, _, value in flat[offset:end] if owner == name],
                "StatusCode": "PartialData" if any(owner == name for owner, *_ in flat[end:]) else "Complete",
            }
            for name in points
        ]
        return {"MetricDataResults": results, "Messages": []} | ({"NextToken": str(end)} if end < len(flat) else {})

    def _moto(self, region, action, body):
        scope = f"{KEY_ID}/20260101/{region}/monitoring/aws4_request"
        headers = {
            "Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0",
            "Content-Type": "application/x-amz-json-1.0",
            "X-Amz-Target": _TARGET + action,
        }
        return post(self.moto_port, "/", json.dumps(body), headers)


def post(port, path, body=None, headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()
