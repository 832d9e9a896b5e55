"""What each release stored and offered. Nothing under `releases/` is ever changed."""

import shutil
import tarfile
from pathlib import Path

FOLDER = Path(__file__).parent / "releases"
STORED = "stored.tar.xz"
RUNTIME_STORE = "store.db"
INTERFACE = "interface.txt"
SETTINGS = ("metrics-agent.yaml", "schedules.yaml")


def unpack(release, into):
    """Returns its configuration."""
    with tarfile.open(release / STORED) as archive:
        archive.extractall(into, filter="data")
    for name in SETTINGS:
        shutil.copy(release / name, into / "shop")
    return into / "shop" / SETTINGS[0]
