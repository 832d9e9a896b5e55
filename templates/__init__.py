"""Jinja templates. They only format, and users can override any of them by name."""

from pathlib import Path

FOLDER = Path(__file__).parent
