"""Which project each working folder and session belongs to. A project is a repository, wherever it is checked out."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.places import place_folders
from metrics_agent.metrics.spend.project_names import ProjectNames
from metrics_agent.metrics.spend.roots import session_roots
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)
_FOLDERS = "SELECT DISTINCT cwd AS folder FROM sessions UNION SELECT DISTINCT cwd FROM model_calls"


def session_projects(data: Dataset, *among: SessionKey) -> None:
    """Create `session_projects` (`runtime`, `session_id`, `project`) and `folder_projects` (`folder`, `project`).

    A folder's project is null unless it is known to be in one. A session's is null only if it records no folder or commit.
    If sessions are given, `session_projects` holds only their families, and `folder_projects` may hold only their folders.
    """
    db, config = data.db, data.config
    data.require(session_roots, *among)
    repos = {part.repo.key: part.repo.name for part in config.parts}
    rows = _folders(data, "SELECT DISTINCT folder FROM session_roots") if among else []
    # Only a folder outside the listed repositories is named by comparing it with all the others.
    if not among or not all(row["repo"] for row in rows):
        rows = _folders(data, _FOLDERS)
    names = ProjectNames(
        listed={row["folder"]: repos[row["repo"]] for row in rows if row["repo"]},
        starts={row["folder"]: row["remote"] for row in rows if row["is_start"] and not row["repo"]},
        taken=repos.values(),
    )
    db.run(
        sql("session_projects"),
        folders=[row["folder"] for row in rows],
        projects=[names.project(row["folder"]) for row in rows],
        other_names=[None if row["repo"] else names.loose_name(row["folder"]) for row in rows],
        listed=[bool(row["repo"]) for row in rows],
        keys=list(repos),
        names=list(repos.values()),
    )


def _folders(data: Dataset, query: str) -> list[Row]:
    """Return each folder of the query with its listed repository, its remote, and whether a session began there."""
    db, config = data.db, data.config
    place_folders(db, config, query)
    inside = (
        "SELECT folder, repo FROM owners"
        if config.members
        else "SELECT folder, $repo AS repo FROM places WHERE is_inside"
    )
    return db.rows(sql("project_folders").format(inside=inside), repo=config.repo.key)
