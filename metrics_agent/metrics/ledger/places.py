"""Which working folders belong to which repository."""

import glob
from typing import Any

from metrics_agent.config.loading import Config
from metrics_agent.config.repository import Repository
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)


def place_folders(db: Connection, config: Config, folders: str, **parameters: Any) -> None:
    """Store the query `folders` under that name, and create `places`, which says whether each `folder` is inside.

    For several repositories it also creates `owners`, which says whose it is.
    """
    db.execute(f"CREATE OR REPLACE TABLE scratch.folders AS {folders}", **parameters)
    if not config.members:
        _place_in(db, config.repo, config)
        return
    db.execute("CREATE OR REPLACE TABLE scratch.owners (folder VARCHAR, repo VARCHAR, depth BIGINT)")
    for member in config.members:
        _place_in(db, member.repo, config)
        db.execute("INSERT INTO owners SELECT folder, $repo, depth FROM places WHERE is_inside", repo=member.repo.key)
    # If one repository is nested in another, its folders belong to the inner one.
    db.run(
        """CREATE OR REPLACE TABLE scratch.owners AS FROM owners QUALIFY depth = max(depth) OVER (PARTITION BY folder);
           CREATE OR REPLACE TABLE scratch.places AS SELECT folder, folder IN (SELECT folder FROM owners) AS is_inside FROM places"""
    )


def _place_in(db: Connection, repo: Repository, config: Config) -> None:
    """Create `places` for one repository."""
    elsewhere = db.rows("FROM fleet_folders WHERE repo = $repo AND kind <> 'worktree'", repo=repo.key)
    roots = [str(repo.root), *(row["path"] for row in elsewhere if row["kind"] == "checkout")]
    # Editors and worktree tools put a repository's worktrees in a folder that is named after it.
    beside = [f"{glob.escape(root)}{joint}worktrees/*" for root in roots for joint in ".-_"]
    db.execute(
        sql("places"),
        repo=repo.key,
        name=repo.name,
        roots=roots,
        checkouts=[str(part.repo.root) for part in (config.group or config).parts],
        remotes=[repo.remote or repo.key, *repo.former_remotes],
        inner=f"/{repo.folder_in_checkout}" if repo.folder_in_checkout else "",
        listed=[*repo.folders, *beside, *(row["path"] for row in elsewhere if row["kind"] == "glob")],
    )
