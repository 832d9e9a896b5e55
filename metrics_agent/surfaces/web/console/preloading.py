"""Loads the code that pages need when `serve` starts, so that no visitor waits for it. It reads no data."""

from importlib import import_module

import templates
from metrics_agent.config.loading import Config
from metrics_agent.rendering import renderer_for


def preload(config: Config) -> None:
    """Compile the pages' templates, which the whole process then shares, and import the price list."""
    names = (path.relative_to(templates.FOLDER).as_posix() for path in templates.FOLDER.rglob("*.j2"))
    renderer_for(config).compile(*(name for name in names if not name.endswith(".md.j2")))
    import_module("genai_prices.data")
