"""The shapes of Codex's rollout lines, and the settings under which a thread is running."""

import posixpath
from typing import Annotated, Any
from urllib.parse import unquote

from msgspec import Meta, Raw, Struct

from collectors.agent_logs.parsing.edits import may_be_work
from collectors.common import values

UUID_LENGTH = 36
NULL = Raw(b"null")

Count = Annotated[int, Meta(ge=0, le=10**13)]


class Usage(Struct, frozen=True, gc=False):
    """Token counts as Codex gives them: the input includes the cache."""

    input_tokens: Count | None = None
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count | None = None
    total_tokens: Count | None = None


class UsageInfo(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None


class Item(Struct, gc=False):
    """Something that a tool did, as the item of `item_completed`. Older versions put the same in an `..._end` event."""

    type: Any = None
    id: Any = None
    source: Any = None
    status: Any = None
    success: Any = None
    error: Any = None
    command: Any = None
    cwd: Any = None
    process_id: Any = None
    exit_code: Any = None
    aggregated_output: Raw = NULL
    changes: Raw = NULL
    server: Any = None
    namespace: Any = None
    tool: Any = None
    arguments: Any = None
    invocation: Any = None
    result: Raw = NULL
    action: Any = None
    path: Any = None


class Payload(Item, gc=False):
    forked_from_id: Any = None
    parent_thread_id: Any = None
    history_mode: Any = None
    history_base: Any = None
    subagent_history_start_ordinal: Any = None
    cli_version: Any = None
    creator_account_id: Any = None
    creator_user_id: Any = None
    git: Any = None
    model: Any = None
    model_provider: Any = None
    service_tier: Any = None
    thread_settings: Any = None
    thread_id: Any = None
    turn_id: Any = None
    response_id: Any = None
    info: UsageInfo | None = None
    rate_limits: Raw = NULL
    usage: Raw = NULL
    thread_token_usage: Any = None
    item: Item | str | list[Any] | None = None
    name: Any = None
    call_id: Any = None
    input: Any = None
    output: Raw = NULL
    reason: Any = None


class Line(Struct, gc=False):
    timestamp: str | None = None
    ordinal: Any = None
    type: str = ""
    payload: Payload | str | list[Any] | None = None


class Thread(Struct):
    """What applies to the calls that come next."""

    session_id: str = ""
    origin: str | None = None  # the session that this one was forked from
    turn_id: str = ""
    model: str | None = None
    provider: str | None = None
    service_tier: str | None = None
    cwd: str | None = None
    command_cwd: str | None = None
    branch: str | None = None

    def row_id(self, name: str) -> str:
        """Return an id within the current turn. It is equal in a fork and its parent, so a replayed call counts once."""
        if len(self.turn_id) >= UUID_LENGTH:
            return f"{self.turn_id}:{name}"
        return f"{self.origin or self.session_id}:{self.turn_id}:{name}"

    def start_in(self, cwd: Any) -> None:
        if (folder := _folder(cwd)) and folder != self.cwd:
            self.cwd, self.command_cwd = folder, None

    def run_in(self, cwd: Any) -> None:
        """Note a command's folder. It moves the work, unless it is a visit: to a folder above, or one such as /tmp."""
        folder = _folder(cwd)
        if not folder or not self.cwd or folder == self.cwd:
            self.command_cwd = None
        elif folder != self.command_cwd:
            path = posixpath.normpath(posixpath.join(self.cwd, folder))
            is_above = f"{self.cwd}/".startswith(path.rstrip("/") + "/")
            self.command_cwd = path if may_be_work(f"{path}/", self.cwd) and not is_above else None

    def place(self) -> tuple[str | None, str | None]:
        """Return the folder and the branch of the next call. The branch of another checkout is not recorded."""
        is_outside = self.command_cwd and not self.command_cwd.startswith(f"{(self.cwd or '').rstrip('/')}/")
        return self.command_cwd or self.cwd, None if is_outside else self.branch


def get_nested(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _folder(cwd: Any) -> str | None:
    folder = values.text(cwd)
    return unquote(folder.removeprefix("file://")) if folder and folder.startswith("file://") else folder
