"""Which working folders belong to the repository."""

import glob

from metrics_agent.config.repository import Repository
from metrics_agent.ledger.queries import sql
from metrics_agent.warehouse.session import Session


def place_folders(session: Session, repo: Repository) -> None:
    """Creates `places` from `scratch.folders`."""
    # Editors and worktree tools put a repository's worktrees in a folder that is named after it.
    beside = [f"{glob.escape(str(repo.root))}{joint}worktrees/*" for joint in ".-_"]
    session.execute(
        sql("places"),
        repo=repo.key,
        root=str(repo.root),
        inner=f"/{repo.folder_in_checkout}" if repo.folder_in_checkout else "",
        listed=[*repo.folders, *beside],
    )
