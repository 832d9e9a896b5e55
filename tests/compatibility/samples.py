"""What each release stored and offered. Nothing under `releases/` is ever changed or taken away."""

import shutil
import tarfile
from pathlib import Path

import templates

NOW = "2026-01-07T09:00:00Z"
FOLDER = Path(__file__).parent / "releases"
RELEASES = sorted(FOLDER.iterdir(), key=lambda release: [int(part) for part in release.name.split(".")])
STORED = "stored.tar.xz"
TEMPLATES = "templates.tar.xz"
RUNTIME_STORE = "store.db"
INTERFACE = "interface.txt"
SETTINGS = ("metrics-agent.yaml", "schedules.yaml")


def unpack(release, into):
    """Return its configuration."""
    with tarfile.open(release / STORED) as archive:
        archive.extractall(into, filter="data")
    for name in SETTINGS:
        shutil.copy(release / name, into / "shop")
    return into / "shop" / SETTINGS[0]


def unpack_templates(release, into):
    """Return each template's file, by its name."""
    with tarfile.open(release / TEMPLATES) as archive:
        archive.extractall(into, filter="data")
        return {name: into / name for name in archive.getnames()}


def changed_templates(release):
    """Return the names of its templates that differ from ours. Only these can fail as overrides."""
    with tarfile.open(release / TEMPLATES) as archive:
        texts = {name: archive.extractfile(name).read() for name in archive.getnames()}
    ours = {name: file.read_bytes() for name in texts if (file := templates.FOLDER / name).exists()}
    return {name for name, text in texts.items() if ours.get(name) != text}


def interface(release):
    return set((release / INTERFACE).read_text().splitlines())
