"""A loopback Slack that refuses what the real one refuses."""

import json
from urllib.parse import parse_qsl, urlsplit

from tests.support.stand_in import StandIn

CHANNELS = {"#dev-agents": "C001", "#leads": "C002"}


def texts(message):
    """Every text object of a message's blocks."""
    for block in message.get("blocks", []):
        yield from ({"text": " | ".join(cell["text"] for cell in row)} for row in block.get("rows", []))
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
    if sum(block["type"] == "table" for block in blocks) > 1:
        return "invalid_attachments"  # only_one_table_allowed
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
        case "table":
            rows, settings = block["rows"], block.get("column_settings", [])
            cells = [cell for row in rows for cell in row]
            return (
                0 < len(rows) <= 100
                and all(0 < len(row) <= 20 for row in rows)
                and all(cell["type"] == "raw_text" and cell["text"] for cell in cells)
                and sum(len(cell["text"]) for cell in cells) <= 10_000
                and len(settings) <= 20
                and all(column.get("align", "left") in ("left", "center", "right") for column in settings)
            )
        case "context":
            return 0 < len(block["elements"]) <= 10 and all(fits(element, 3000) for element in block["elements"])
    return block["type"] == "divider"


class SlackServer(StandIn):
    token = "xoxb-dummy-token"
    app_token = "xapp-dummy-token"
    response_path = "/commands/T0/dummy-response-secret"
    webhook_path = "/services/T0/B0/dummy-webhook-secret"

    def __init__(self):
        super().__init__()
        self.api_url = f"{self.url}/api/"
        self.webhook_url = f"{self.url}{self.webhook_path}"
        self.messages = []
        # What came through slash commands' response_url.
        self.responses = []
        self.scopes = {"app_mentions:read", "chat:write", "commands", "files:write", "channels:read", "groups:read"}
        self.joined = set(CHANNELS.values())
        # People's messages, as (channel, ts), under which a thread may start.
        self.said = set()
        self.socket_url = None
        # What only one person was shown, by chat.postEphemeral.
        self.private = []
        # More fields of auth.test, and of conversations.info for each channel.
        self.home = {"team_id": "T0"}
        self.sharing = {}
        self.uploaded, self.files = None, []

    @property
    def posts(self):
        return [message for message in self.messages if not message.get("thread_ts")]

    @property
    def replies(self):
        return [message for message in self.messages if message.get("thread_ts")]

    def answer(self, call):
        path, authorization, body = urlsplit(call.path).path, call.headers["Authorization"], call.body
        if path == "/upload/F1":
            self.uploaded = body
            return 200, "OK"
        if not path.startswith("/api/"):
            message = json.loads(body)
            inbox = {self.webhook_path: self.messages, self.response_path: self.responses}.get(path)
            error = "no_service" if inbox is None else violation(message)
            if not error:
                inbox.append(message)
            return {None: 200, "no_service": 404}.get(error, 400), error or "ok"
        method = path.removeprefix("/api/")
        if authorization not in (f"Bearer {self.token}", f"Bearer {self.app_token}"):
            return 200, {"ok": False, "error": "invalid_auth"}
        if (authorization == f"Bearer {self.app_token}") != (method == "apps.connections.open"):
            return 200, {"ok": False, "error": "not_allowed_token_type"}
        match method:
            case "auth.test":
                identity = {"ok": True, "user": "beads", "team": "Example"} | self.home
                return 200, identity, {"x-oauth-scopes": ",".join(self.scopes)}
            case "chat.postEphemeral":
                message = json.loads(body)
                error = violation(message) or (not message.get("user") and "user_not_in_channel")
                self.private += [] if error else [message]
                return 200, {"ok": False, "error": error} if error else {"ok": True}
            case "apps.connections.open":
                return 200, {"ok": True, "url": self.socket_url}
            case "conversations.info":
                return 200, self._info(dict(parse_qsl(urlsplit(call.path).query or body.decode()))["channel"])
            case "files.getUploadURLExternal" if "files:write" not in self.scopes:
                return 200, {"ok": False, "error": "missing_scope"}
            case "files.getUploadURLExternal":
                return 200, {"ok": True, "file_id": "F1", "upload_url": f"{self.url}/upload/F1"}
            case "files.completeUploadExternal":
                self.files.append(
                    dict(parse_qsl(urlsplit(call.path).query or body.decode())) | {"content": self.uploaded}
                )
                return 200, {"ok": True, "files": [{"id": "F1"}]}
            case "chat.postMessage":
                return 200, self._post(json.loads(body))
        return 200, {"ok": False, "error": "unknown_method"}

    def _info(self, channel):
        if "channels:read" not in self.scopes:
            return {"ok": False, "error": "missing_scope"}
        names = [name[1:] for name, known in CHANNELS.items() if known == channel]
        if not names:
            return {"ok": False, "error": "channel_not_found"}
        return {"ok": True, "channel": {"name": names[0], "is_ext_shared": False} | self.sharing.get(channel, {})}

    def _post(self, message):
        channel = CHANNELS.get(message["channel"], message["channel"])
        error = violation(message) or (channel not in CHANNELS.values() and "channel_not_found")
        error = error or (channel not in self.joined and "not_in_channel")
        threads = self.said | {(post.get("channel"), post.get("ts")) for post in self.posts}
        if message.get("thread_ts") and (channel, message["thread_ts"]) not in threads:
            error = "thread_not_found"
        if error:
            return {"ok": False, "error": error}
        self.messages.append(message | {"channel": channel, "ts": f"1767776400.{len(self.messages) + 1:05}0"})
        return {"ok": True, "channel": channel, "ts": self.messages[-1]["ts"]}
