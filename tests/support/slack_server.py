"""A loopback Slack that refuses what the real one refuses."""

import json

from tests.support.stand_in import StandIn

CHANNELS = {"#dev-agents": "C001", "#leads": "C002"}


def texts(message):
    """Every text object of a message's blocks."""
    for block in message.get("blocks", []):
        yield from [*([block["text"]] if "text" in block else []), *block.get("fields", []), *block.get("elements", [])]


def shown(message):
    return "\n".join(text["text"] for text in texts(message))


def violation(message):
    blocks = message.get("blocks", [])
    if not message.get("text"):
        return "no_text"
    if len(message["text"]) > 4000:
        return "msg_too_long"
    if len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        return "msg_blocks_too_long"
    return "invalid_blocks" if len(blocks) > 50 or not all(map(_is_valid, blocks)) else None


def _is_valid(block):
    def fits(text, limit):
        return text["type"] in ("mrkdwn", "plain_text") and 0 < len(text["text"]) <= limit

    match block["type"]:
        case "header":
            return block["text"]["type"] == "plain_text" and fits(block["text"], 150)
        case "section" if "fields" in block:
            return 0 < len(block["fields"]) <= 10 and all(fits(field, 2000) for field in block["fields"])
        case "section":
            return fits(block["text"], 3000)
        case "context":
            return 0 < len(block["elements"]) <= 10 and all(fits(element, 3000) for element in block["elements"])
    return block["type"] == "divider"


class SlackServer(StandIn):
    token = "xoxb-dummy-token"
    webhook_path = "/services/T0/B0/dummy-webhook-secret"

    def __init__(self):
        super().__init__()
        self.api_url = f"{self.url}/api/"
        self.webhook_url = f"{self.url}{self.webhook_path}"
        self.messages = []

    @property
    def posts(self):
        return [message for message in self.messages if not message.get("thread_ts")]

    @property
    def replies(self):
        return [message for message in self.messages if message.get("thread_ts")]

    def answer(self, call):
        path, authorization, body = call.path, call.headers["Authorization"], call.body
        if not path.startswith("/api/"):
            message = json.loads(body)
            error = violation(message) if path == self.webhook_path else "no_service"
            if not error:
                self.messages.append(message)
            return {None: 200, "no_service": 404}.get(error, 400), error or "ok"
        if authorization != f"Bearer {self.token}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if path == "/api/auth.test":
            return 200, {"ok": True, "user": "beads", "team": "Example"}
        return 200, self._post(json.loads(body)) if path == "/api/chat.postMessage" else {
            "ok": False,
            "error": "unknown_method",
        }

    def _post(self, message):
        channel = CHANNELS.get(message["channel"], message["channel"])
        error = violation(message) or (channel not in CHANNELS.values() and "channel_not_found")
        if message.get("thread_ts") not in (None, *(post["ts"] for post in self.posts if post["channel"] == channel)):
            error = "thread_not_found"
        if error:
            return {"ok": False, "error": error}
        self.messages.append(message | {"channel": channel, "ts": f"1767776400.{len(self.messages) + 1:05}0"})
        return {"ok": True, "channel": channel, "ts": self.messages[-1]["ts"]}
