"""The commits of a window, and one commit with all that led to it."""

from datetime import datetime

from msgspec import Struct, field, structs

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.selection import SelectedSpend, commit_costs, selected_spend
from metrics_agent.metrics.ledger.survival import commit_survival
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, aware, scripts_beside
from reports.model.ledger import CommitCost, Cost, Outcome
from reports.model.survival import Survival

sql = scripts_beside(__file__)

_SESSIONS = "SELECT runtime, session_id FROM commit_links SEMI JOIN commit_family USING (repo, sha)"


class CommitRow(Cost, kw_only=True):
    """A commit with the window's spend on it. The defaults describe one that landed, and had none."""

    sha: str
    subject: str
    # Set only if there are several repositories.
    repository: str | None
    author: str | None
    authored_at: datetime
    pr: int | None
    outcome: Outcome = "shipped"
    evidence: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    sessions: int = 0


class CommitDetail(Struct, kw_only=True):
    sha: str
    subject: str
    repository: str | None
    author: str | None
    authored_at: datetime
    branch: str | None
    # False if git cannot tell whether it landed.
    is_decidable: bool
    landed_at: datetime | None
    landed_by: str | None
    # The merge or squash that brought it, if that is another commit.
    landed_as: str | None
    gone_at: datetime | None
    reverted_at: datetime | None
    pr: int | None
    # The calls that led to it, if any are known.
    own: CommitCost | None
    # These two also cover the commits that it merged or squashed.
    spend: SelectedSpend
    survival: Survival | None


def has_commits(data: Dataset) -> bool:
    query = "SELECT EXISTS (FROM git_commits WHERE list_contains($repos, repo))"
    return bool(data.db.value(query, repos=data.config.repo_keys))


def list_commits(attribution: Attribution) -> list[CommitRow]:
    """Return the commits that had spend in the window and, unless a profile is chosen, all that landed in it. Newest first."""
    rows = [row for part in attribution.config.parts for row in _commits_of(attribution, part)]
    return sorted(rows, key=lambda row: (row.authored_at, row.sha), reverse=True)


def _commits_of(attribution: Attribution, repository: Config) -> list[CommitRow]:
    db, window = attribution.db_of(repository), attribution.window
    prefix = id_prefix(attribution.data.db, repository)
    spent = {commit.sha: structs.asdict(commit) for commit in commit_costs(db, "entries", prefix)}
    rows = db.rows(
        sql("listed_commits"),
        repo=repository.repo.key,
        with_others=attribution.profile is None,
        start=window.start,
        end=window.end,
        now=attribution.data.now,
    )
    for row in rows:
        row |= spent.get(row["sha"], {})
        row.pop("landed", None)
    return [CommitRow(**row, repository=repository.repo.name if repository.group else None) for row in rows]


def commit_detail(data: Dataset, typed: str) -> CommitDetail:
    """Return the commit whose hash begins so, or its later copy, with all its spend in every profile."""
    row = _find_commit(data, typed)
    key, sha = row.pop("repo"), row["sha"]
    repository = next(part for part in data.config.parts if part.repo.key == key)
    (first_call,) = data.db.run(sql("commit_family"), repo=key, sha=sha, now=data.now).fetchone() or (None,)
    attribution = Attribution(data, Window(min(aware(first_call) or data.now, data.now), data.now), among=_SESSIONS)
    spend = selected_spend(attribution, repository, "sha IN (SELECT sha FROM commit_family)")
    own = next((commit for commit in spend.commits if commit.sha == sha), None)
    # Git knows a commit's pull request only once it has landed.
    row["pr"] = own.pr if own and own.pr else row["pr"]
    return CommitDetail(
        **row,
        repository=repository.repo.name if repository.group else None,
        own=own,
        spend=spend,
        survival=commit_survival(data),
    )


def _find_commit(data: Dataset, typed: str) -> Row:
    found = data.db.rows(sql("find_commit"), repos=data.config.repo_keys, typed=typed.strip().lower(), now=data.now)
    if not found:
        raise NotFoundError(
            f"No commit that was read begins with {typed!r}. If it is new, run `git fetch` and `metrics-agent collect`."
        )
    if found[0]["sha"] != found[-1]["sha"]:
        raise ConfigError(f"The hashes of {len(found):,} commits begin with {typed!r}. Give more of it.")
    return found[0]
