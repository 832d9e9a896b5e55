"""Reads the BEADS issue tracker and its knowledge base."""

from pathlib import Path

from collectors.beads.settings import BeadsSettings
from collectors.beads.workspace import Workspace
from collectors.common.reading import Reading
from collectors.common.remote import SourceRequest
from collectors.common.source import Checkout, SnapshotSource


def _read_issues(settings: BeadsSettings, repo: Checkout, request: SourceRequest) -> Reading:
    from collectors.beads.collector import read

    return read(Workspace(repo.beads_dir, settings.timeout_seconds), settings, request.cursor, request.now)


def _issue_files(settings: BeadsSettings, repo: Checkout) -> list[Path]:
    workspace = Workspace(repo.beads_dir, settings.timeout_seconds)
    # bd's database may be on a server, so no file tells whether it has changed.
    return [] if settings.use_bd and workspace.has_bd() else workspace.files()


def _knowledge_files(settings: None, repo: Checkout) -> list[Path]:
    folder = repo.beads_dir / "knowledge"
    return [folder, *sorted(folder.glob("*.jsonl"))]


def _read_knowledge(settings: None, repo: Checkout, request: SourceRequest) -> Reading:
    from collectors.beads.knowledge import read

    return read(repo.beads_dir)


SOURCE = SnapshotSource(
    name="beads",
    title="BEADS",
    settings=BeadsSettings,
    read=_read_issues,
    files=_issue_files,
    always_on=True,
    of_repository=True,
)
KNOWLEDGE = SnapshotSource(
    name="knowledge",
    title="The knowledge base",
    read=_read_knowledge,
    files=_knowledge_files,
    always_on=True,
    of_repository=True,
)
