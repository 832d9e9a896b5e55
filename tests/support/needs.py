"""What some tests need from outside. They skip without it, except in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
SHARED = ROOT.parent / "shared"


def need(available, reason):
    if not available:
        (pytest.fail if os.environ.get("METRICS_AGENT_TEST_ALL") else pytest.skip)(reason)


def shared(path):
    need((SHARED / path).exists(), "needs the public test data in ../shared")
    return SHARED / path
