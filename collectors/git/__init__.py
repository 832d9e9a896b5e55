"""Reads git repositories, without changing them."""

from collectors.common.reading import Reading
from collectors.common.remote import SourceRequest
from collectors.common.source import Checkout, SnapshotSource


def _read(settings: None, repo: Checkout, request: SourceRequest) -> Reading:
    from collectors.git.worktrees import read

    return read(repo.root, repo.beads_dir, request.now)


SOURCE = SnapshotSource(name="git", title="Git", read=_read, always_on=True, of_repository=True)
