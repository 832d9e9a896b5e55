"""The rows that every agent's log is read into. The four token counts do not overlap."""

from datetime import datetime

from msgspec import Struct, field

from collectors.common.reading import Batch


class Session(Struct, kw_only=True, gc=False):
    session_id: str
    parent_session_id: str | None = None
    profile: str | None = None
    cron_job_id: str | None = None
    sender_id: str | None = None
    cwd: str | None = None
    started_at: datetime | None = None
    last_at: datetime | None = None
    ended_at: datetime | None = None
    # As of `last_at`: ok, error, interrupted, running, or open if its end should be recorded and is not.
    status: str | None = None
    agent_version: str | None = None
    remote: str | None = None  # host/owner/name
    # A session that makes a plan, and one that is begun to carry it out, share the hash of its name.
    plan_hash: int | None = None
    began_with_plan: bool | None = None


# Most fields have their defaults, and leaving those out makes an import faster.
class ModelCall(Struct, kw_only=True, gc=False, omit_defaults=True):
    session_id: str
    call_id: str
    called_at: datetime
    model: str | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # a part of cache_write_tokens
    request_id: str | None = None
    response_id: str | None = None
    calls: int = 1  # 0 for a fee that belongs to another call
    provider: str | None = None
    web_searches: int = 0
    reported_cost_usd: float | None = None
    is_fast: bool = False
    service_tier: str | None = None  # such as priority, flex or batch; None for standard
    region: str | None = None  # where inference was kept, such as us; None for anywhere
    is_approximate: bool = False
    is_sidechain: bool = False
    output_is_partial: bool = False
    cwd: str | None = None
    branch: str | None = None


class ToolCall(Struct, kw_only=True, gc=False):
    session_id: str
    tool_call_id: str
    called_at: datetime
    tool: str
    arguments_hash: int | None = None
    # `edit` changes files, and `poll` waits for something: neither is a loop when repeated.
    # `change` changes something else, such as a tracker.
    kind: str | None = None
    outcome: str | None = None  # ok, failed or refused
    model_call_id: str | None = None
    is_sidechain: bool = False
    argument_chars: int | None = None
    result_chars: int | None = None
    file_hash: int | None = None  # of the name of the one file that it reads or edits


class SessionEvent(Struct, kw_only=True, gc=False):
    """Something that a session did: `claim`, `release` or `close` a task, `commit`, link a `pr`, or get an `interrupt`.

    A `turn` begins when a person, or whatever drives the agent, gives it a prompt.
    A commit whose result has not come has no `succeeded`. One that did not succeed withdraws the stored event.
    """

    session_id: str
    happened_at: datetime
    kind: str
    task_id: str | None = None
    succeeded: bool | None = None
    tool_call_id: str | None = None
    position: int = 0  # within one compound command
    pr_repository: str | None = None
    pr_number: int | None = None
    commit_sha: str | None = None  # as much of it as git printed
    subject_hash: int | None = None
    finished_at: datetime | None = None  # when the command that committed ended
    assignee: str | None = None  # whom a claim names


class Edit(Struct, kw_only=True, gc=False):
    """What a tool call asked to change in one file, as hashes from `line_hashes`."""

    session_id: str
    tool_call_id: str
    edited_at: datetime
    file: int
    added: list[int]
    removed: list[int]


class OtelSpan(Struct, kw_only=True, gc=False, omit_defaults=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    role: str | None  # call, tool, agent, or None for a span that only links others
    conversation_id: str | None
    agent: str | None
    started_at: datetime
    ended_at: datetime | None
    failed: bool
    model: str | None
    provider: str | None
    tool: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int = 0
    web_searches: int = 0
    response_id: str | None = None
    request_id: str | None = None
    reported_cost_usd: float | None = None
    is_fast: bool = False
    service_tier: str | None = None
    region: str | None = None
    agent_version: str | None = None
    tool_use_id: str | None = None
    subagent_id: str | None = None
    cwd: str | None = None
    emitter: str | None = None  # the agent program whose own span it is
    unknown_shape: str | None = None  # as in `UnknownUsage`
    unknown_tokens: int | None = None


class RunningTotal(Struct, kw_only=True, gc=False):
    """What a session had used of one model so far. The warehouse books whatever its calls do not explain."""

    session_id: str
    model: str | None
    provider: str | None = None
    counted_at: datetime
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0
    calls: int | None = None
    cost_usd: float | None = None
    includes_subagents: bool = False
    # The counts cover every model of the session, and `model` is only the one in use.
    includes_all_models: bool = False
    # For a fork whose inherited usage was subtracted: the total leaves out the calls before this time.
    counted_from: datetime | None = None
    cwd: str | None = None
    branch: str | None = None


class OwnTotal(Struct, kw_only=True, gc=False):
    """What an agent says that a session has used, without what a fork inherited. It is compared with ours, never booked."""

    session_id: str
    counted_at: datetime
    tokens: int | None = None
    cost_usd: float | None = None
    includes_subagents: bool = False


class UnknownUsage(Struct, kw_only=True, gc=False):
    """A record that carries usage in a shape that its reader does not know."""

    session_id: str
    record_id: str
    seen_at: datetime
    shape: str  # its type and the path of keys, never content
    tokens: int | None = None  # 0 takes back an earlier row with this id


class LimitReading(Struct, kw_only=True, gc=False):
    """How much of a plan's window was used, as the provider told the agent."""

    session_id: str
    record_id: str  # equal in a copy of the record
    machine_id: str | None = None  # set when another machine's export is merged
    home: str  # the agent's folder, which holds one login
    login: str | None = None  # a hash, if the agent records who is logged in
    origin: str  # rollout, status_line or refusal
    limit_id: str
    window_minutes: int | None
    used_percent: float
    resets_at: datetime | None
    read_at: datetime
    last_read_at: datetime  # when the same figure was last given


class Title(Struct, kw_only=True, gc=False):
    """A session's title. It is dropped unless the user allows titles."""

    session_id: str
    title: str
    is_chosen: bool  # by a person


class Rows(Struct):
    sessions: list[Session] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    session_events: list[SessionEvent] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    otel_spans: list[OtelSpan] = field(default_factory=list)
    running_totals: list[RunningTotal] = field(default_factory=list)
    limit_readings: list[LimitReading] = field(default_factory=list)
    own_totals: list[OwnTotal] = field(default_factory=list)
    unknown_usage: list[UnknownUsage] = field(default_factory=list)
    titles: list[Title] = field(default_factory=list)

    def batches(self) -> list[Batch]:
        return [Batch(table, rows) for table in self.__struct_fields__ if (rows := getattr(self, table))]
