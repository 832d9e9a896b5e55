"""Stands in for Stripe's API: paging, hidden cancelled subscriptions, ids unless expanded, and restricted keys."""

from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.stand_in import StandIn

EXPANDABLE = {"customer", "discounts", "coupon"}
INCLUDABLE = {"tiers", "currency_options", "applies_to"}
PERMISSIONS = {"subscriptions": "subscription", "subscription_items": "subscription", "prices": "plan"}
PERMISSIONS |= {"customers": "customer", "customer": "customer", "coupons": "coupon", "coupon": "coupon"}
EMBEDDED_ITEMS = 10


def error(status, message, **fields):
    return status, {"error": {"type": "invalid_request_error", "message": message, **fields}}


class StripeServer(StandIn):
    """`subscriptions` holds every object in full. Replies show only what was asked for."""

    key = "rk_test_dummy0123456789"

    def __init__(self):
        super().__init__()
        self.subscriptions = []
        self.denied = set()
        self.deleted_coupons = set()
        self.expands_listing = True

    @property
    def paths(self):
        return [urlsplit(call.path).path for call in self.calls]

    def answer(self, call):
        url = urlsplit(call.path)
        pairs = parse_qsl(url.query)
        expand = [value.split(".") for name, value in pairs if name.startswith("expand[")]
        query = {name: value for name, value in pairs if not name.startswith("expand[")}
        resource, _, object_id = url.path.removeprefix("/v1/").partition("/")
        if call.headers["Authorization"] != f"Bearer {self.key}":
            return error(401, f"Expired API Key provided: {call.headers['Authorization']}", code="api_key_expired")
        if call.method != "GET" or not call.headers["Stripe-Version"] or resource not in PERMISSIONS:
            return error(404, "Unrecognized request URL")
        if lacking := {PERMISSIONS.get(name) for path in [[resource], *expand] for name in path} & self.denied:
            return error(403, f"The key {self.key} needs the 'rak_{lacking.pop()}_read' permission.")
        for path in expand:
            if len(path) > 4 or path[-1] not in EXPANDABLE | INCLUDABLE or (path[0] == "data") == bool(object_id):
                return error(400, f"This property cannot be expanded: {'.'.join(path)}")
        if object_id:
            found = find(self.subscriptions, resource.removesuffix("s"), unquote(object_id))
            if found is None or object_id in self.deleted_coupons:
                return error(404, f"No such object: {object_id}", code="resource_missing")
            return 200, shown(found, expand)
        return self.page(resource, query, expand if self.expands_listing or resource != "subscriptions" else [])

    def page(self, resource, query, expand):
        limit, after = int(query.pop("limit", 10)), query.pop("starting_after", None)
        if resource == "subscription_items":
            listed = find(self.subscriptions, "subscription", query.pop("subscription"))["items"]
        else:
            status = query.pop("status", None)
            listed = [
                each
                for each in self.subscriptions
                if status in ("all", each["status"]) or (status is None and each["status"] != "canceled")
            ]
        if query or not 1 <= limit <= 100:
            return error(400, f"Unknown parameter or bad limit: {query}")
        start = [each["id"] for each in listed].index(after) + 1 if after else 0
        page = {"object": "list", "data": listed[start : start + limit], "has_more": start + limit < len(listed)}
        return 200, shown(page, expand)


def find(value, kind, object_id):
    if isinstance(value, dict) and (value.get("object"), value.get("id")) == (kind, object_id):
        return value
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (find(child, kind, object_id) for child in children)), None)


def shown(value, expand):
    if isinstance(value, list):
        return [shown(each, expand) for each in value]
    if not isinstance(value, dict):
        return value
    reply = {}
    for name, child in value.items():
        below = [path[1:] for path in expand if path[:1] == [name]]
        if name == "items":
            child = {"object": "list", "data": child[:EMBEDDED_ITEMS], "has_more": len(child) > EMBEDDED_ITEMS}
        if name in EXPANDABLE and not below:
            reply[name] = [each["id"] for each in child] if isinstance(child, list) else child["id"]
        elif below or name not in INCLUDABLE:
            reply[name] = shown(child, below)
    return reply
