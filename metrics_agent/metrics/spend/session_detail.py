"""All that is known of one session and its subagents."""

from datetime import timedelta

from msgspec import Struct, structs

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, with_evidence
from metrics_agent.metrics.ledger.summary import costliest_commits
from metrics_agent.metrics.spend import session_series
from metrics_agent.metrics.spend.session_families import MEMBERS, Family, SessionSummary, read_families
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.metrics.spend.session_resume import resume_command
from metrics_agent.metrics.spend.session_series import Rebuild, RebuildCause, Step
from metrics_agent.metrics.spend.sessions import FinishedSessions
from metrics_agent.metrics.spend.smells import Finding, SmellSearch
from metrics_agent.periods import BEGINNING, Window
from metrics_agent.warehouse.connection import scripts_beside
from reports.model.ledger import CommitCost, Cost

sql = scripts_beside(__file__)

SERIES_STEPS = 60


class Parent(Struct, kw_only=True):
    session_id: str
    short_id: str
    name: str


class ToolUse(Struct, kw_only=True):
    tool: str
    calls: int
    failed: int
    refused: int


class SessionTask(Cost, kw_only=True):
    """What the session spent on a task. `status` is the tracker's, and null for a ticket."""

    id: str
    title: str
    status: str | None
    evidence: list[str]


class SessionDetail(SessionSummary, kw_only=True):
    title: str | None
    project: str | None
    branch: str | None
    person: str | None
    folder: str | None
    parent: Parent | None
    resume_command: str | None
    is_estimate: bool
    peak_context_tokens: int | None
    series: list[Step]
    cache_rebuilds: list[Rebuild]
    rebuild_causes: list[RebuildCause]
    subagents: list[SessionSummary]
    tools: list[ToolUse]
    smells: list[Finding]
    finding_count: int | None
    doubtful_count: int | None
    tasks: list[SessionTask]
    commits: list[CommitCost]


def session_detail(data: Dataset, key: SessionKey, limit: int) -> SessionDetail:
    """Describe the session as of `data.now`. `limit` cuts the subagents and smells; with 0, the series has each call."""
    with data.meanwhile(_work, key) as work:
        detail = _without_work(data, key, limit)
        detail.tasks, detail.commits = work.result()
    return detail


def _without_work(data: Dataset, key: SessionKey, limit: int) -> SessionDetail:
    """Describe the session, but for its tasks and commits."""
    db, (runtime, session_id) = data.db, key
    family = Family(read_families(data, [key])[key])
    summary, own = family.summary(session_id), family.members[session_id]
    if summary.started_at > data.now:
        raise NotFoundError(f"Session {session_id} had not begun by then. Give a later --now.")
    subagents = [family.summary(member) for member in family.members if member != session_id]
    subagents = sorted(subagents, key=lambda each: (-(each.cost_usd or 0), -each.tokens))[: limit or None]
    parent_id = summary.parent_session_id
    names = session_names(
        data, [key, (runtime, parent_id or session_id), *((runtime, each.session_id) for each in subagents)]
    )
    for each in subagents:
        each.short_id, each.name = names[runtime, each.session_id].short_id, names[runtime, each.session_id].name
    parent = names[runtime, parent_id or session_id]
    calls, rebuilds = session_series.each_call(db), session_series.rebuilds(db)
    checked = FinishedSessions(data, Window(BEGINNING, data.now), among=MEMBERS, include_running=True)
    found = SmellSearch(checked).summary(limit)
    return SessionDetail(
        **structs.asdict(summary) | structs.asdict(names[key]),
        folder=own["cwd"],
        parent=Parent(session_id=parent_id, short_id=parent.short_id, name=parent.name) if parent_id else None,
        resume_command=None if parent_id else resume_command(runtime, session_id, own["cwd"], own["profile"]),
        is_estimate=db.value("SELECT count(*) > 0 FROM family_calls WHERE cost_basis <> 'reported' AND cost_usd > 0"),
        peak_context_tokens=max((call.context_tokens for call in calls if call.context_tokens), default=None),
        series=session_series.in_steps(calls, SERIES_STEPS) if limit else calls,
        cache_rebuilds=rebuilds,
        rebuild_causes=session_series.by_cause(rebuilds),
        subagents=subagents,
        tools=[ToolUse(**row) for row in db.rows(sql("session_tools"), now=data.now)],
        smells=found.findings,
        finding_count=found.finding_count,
        doubtful_count=found.doubtful_count,
        tasks=[],
        commits=[],
    )


def _work(data: Dataset, key: SessionKey) -> tuple[list[SessionTask], list[CommitCost]]:
    """Return the tasks and commits that the ledger gives the family's calls, costliest first."""
    read_families(data, [key])
    if not (calls := session_series.each_call(data.db)):
        return [], []
    db = Attribution(data, Window(calls[0].at, calls[-1].at + timedelta.resolution), among=MEMBERS).db
    own = f"session IN (SELECT session FROM ledger_sessions WHERE (runtime, session_id) IN ({MEMBERS}))"
    db.execute(f"CREATE OR REPLACE TEMP TABLE family_entries AS FROM entries WHERE {own}")
    tasks = db.rows(
        f"""SELECT id, title, status, list(DISTINCT evidence) AS evidence, {SUMS}
            FROM family_entries JOIN ledger_tasks ON id = task_id GROUP BY id, title, status {COSTLIEST}, id"""
    )
    return [SessionTask(**with_evidence(row)) for row in tasks], costliest_commits(db, "family_entries", 0)
