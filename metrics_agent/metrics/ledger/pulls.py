"""The pull requests of a window, and one pull request with all that it has cost."""

from datetime import datetime

from msgspec import Struct

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution, TaskRef, tasks_and_pulls
from metrics_agent.metrics.ledger.costs import cost
from metrics_agent.metrics.ledger.selection import SelectedSpend, TaskShare, selected_spend
from metrics_agent.metrics.ledger.story import Moment
from metrics_agent.metrics.ledger.task_sessions import task_sessions
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.services.github import open_pull_rows
from metrics_agent.metrics.tasks.tracker import github_names
from metrics_agent.periods import DAY, Window
from metrics_agent.warehouse.connection import aware, scripts_beside
from reports.model.ledger import Cost

sql = scripts_beside(__file__)

_IN_WINDOW = "state = 'open' OR calls > 0 OR ended_at >= $start AND ended_at < $end"
_OF_TASK = "calls > 0 OR number IN (SELECT number FROM pull_tasks WHERE task_id = $id)"
# Each task takes a search of all sessions, so with more of them nothing is narrowed.
_MOST_TASKS = 5
_ADD_SUBAGENTS = """
    INSERT INTO pull_sessions
    SELECT runtime, session_id FROM session_facts WHERE parent_session_id IN (SELECT session_id FROM pull_sessions)
    EXCEPT FROM pull_sessions"""


class PullRow(Cost, kw_only=True):
    """A pull request with its spend. Without GitHub, little but its number and its merge is known."""

    number: int
    # Set only if there are several repositories.
    repository: str | None
    title: str | None
    state: str | None
    url: str | None
    author: str | None
    head_branch: str | None
    additions: int | None
    deletions: int | None
    created_at: datetime | None
    ended_at: datetime | None
    tasks: list[str]
    # These describe an open one.
    is_draft: bool = False
    is_waiting: bool = False
    ci: str | None = None


class PullDetail(Struct, kw_only=True):
    pull: PullRow
    spend: SelectedSpend
    # Those that it is for, and any others that share in its spend.
    tasks: list[TaskShare]
    timeline: list[Moment]
    reads_github: bool


def list_pulls(attribution: Attribution) -> list[PullRow]:
    """Return the pull requests that are open now, or that ended or had spend in the window. Newest first."""
    window = attribution.window
    return [
        row
        for part in attribution.config.parts
        for row in _rows(attribution, part, _IN_WINDOW, start=window.start, end=window.end)
    ]


def pulls_of_task(attribution: Attribution, task: TaskRef) -> list[PullRow]:
    """Return the pull requests of the task to which the attribution is narrowed, also those without spend."""
    return _rows(attribution, task.repository, _OF_TASK, id=task.id)


def pull_detail(data: Dataset, number: int, repository_name: str | None) -> PullDetail:
    """Return one pull request with all its spend, in every profile."""
    repository, began_at = _find_pull(data, number, repository_name)
    # A day's margin, since trackers and transcripts are written by different clocks.
    window = Window(began_at - DAY, data.now)
    attribution = Attribution(data, window, among=_sessions_of(data.for_repository(repository), number))
    rows = _rows(attribution, repository, "number = $number", number=number)
    if not rows:
        raise _not_found(data, number)
    db, spend = attribution.db_of(repository), selected_spend(attribution, repository, "pr_number = $n", n=number)
    unspent = db.rows(
        """SELECT $prefix || id AS id, title FROM ledger_tasks
           WHERE id IN (SELECT task_id FROM pull_tasks WHERE number = $number EXCEPT SELECT task_id FROM selected) ORDER BY id""",
        prefix=id_prefix(data.db, repository),
        number=number,
    )
    return PullDetail(
        pull=rows[0],
        spend=spend,
        tasks=[*spend.tasks, *(TaskShare(**row) for row in unspent)],
        timeline=[Moment(**row) for row in db.rows(sql("pull_events"), number=number, now=data.now)],
        reads_github=bool(repository.settings.sources.github),
    )


def _rows(attribution: Attribution, repository: Config, condition: str, **values: object) -> list[PullRow]:
    """Return those of one repository's pull requests that meet an SQL condition."""
    rows = attribution.db_of(repository).rows(
        f"FROM ({sql('pull_rows')}) WHERE {condition} ORDER BY number DESC",
        prefix=id_prefix(attribution.data.db, repository),
        **values,
    )
    name = repository.repo.name if repository.group else None
    pulls = {row["number"]: PullRow(**row | cost(row), repository=name) for row in rows}
    if repository.settings.sources.github and any(pull.state == "open" for pull in pulls.values()):
        for row in open_pull_rows(attribution.data.for_repository(repository)) or ():
            if pull := pulls.get(row["number"]):
                pull.is_draft, pull.is_waiting, pull.ci = row["is_draft"], row["is_waiting"], row["ci"]
    return list(pulls.values())


def _find_pull(data: Dataset, number: int, name: str | None) -> tuple[Config, datetime]:
    """Return the repository that has the pull request, and a time before all work on it."""
    stored, named = [], []
    for part in data.config.parts:
        if name and name.lower() != part.repo.name.lower():
            continue
        own, repo = data.for_repository(part), part.repo
        own.require(tasks_and_pulls, data.now)
        names = {"repo": repo.key, "github_repo": repo.github_key, "github_names": github_names(own)}
        ((is_stored, is_named, began_at),) = own.db.run(
            sql("pull_start"), number=number, now=data.now, **names
        ).fetchall()
        stored += [(part, aware(began_at))] if is_stored else []
        named += [(part, aware(began_at))] if is_named else []
    if not (found := stored or named):
        raise _not_found(data, number)
    if len(found) > 1:
        choices = " or ".join(f"`?repository={part.repo.name}`" for part, _ in found)
        raise ConfigError(f"Several repositories have a pull request #{number}. Add {choices} to the address.")
    return found[0]


def _sessions_of(data: Dataset, number: int) -> str | None:
    """Return a query for the only sessions that can have spent on the pull request, or None if any may have.

    They are those of `pull_workers`, those of its tasks, and their subagents.
    """
    db = data.db
    tasks = db.rows("SELECT task_id FROM pull_tasks WHERE number = $number", number=number)
    if len(tasks) > _MOST_TASKS:
        return None
    db.execute("CREATE OR REPLACE TABLE scratch.pull_sessions AS FROM pull_workers")
    for task in tasks:
        if (query := task_sessions(db, task["task_id"], data.now)) is None:
            return None
        db.execute(f"INSERT INTO pull_sessions {query}")
    while db.value(_ADD_SUBAGENTS):
        pass
    return "SELECT runtime, session_id FROM pull_sessions"


def _not_found(data: Dataset, number: int) -> NotFoundError:
    return NotFoundError(
        f"No pull request #{number} is known in {data.config.repo.name}. `metrics-agent doctor` says whether GitHub is read."
    )
