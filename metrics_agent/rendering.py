"""Builds the Renderer. `reports` may not import the list of sources, so what it needs of them is passed in here."""

from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from metrics_agent.config.loading import Config
from metrics_agent.sources import AGENT_LOGS, SESSION_SOURCES, SOURCES
from reports.render.links import Links
from reports.render.renderer import Renderer


def renderer_for(config: Config) -> Renderer:
    return new_renderer(config.zone, config.templates_dir, _links(config))


def _links(config: Config) -> Links:
    """Return where the console is, and where on GitHub each repository is that is known to be there."""
    settings = config.settings.sources.github
    api = urlsplit(settings.base_url if settings else "https://api.github.com")
    site = f"{api.scheme}://{api.netloc.removeprefix('api.')}"
    github = {
        part.repo.name if config.members else "": f"{site}/{part.repo.github}"
        for part in config.parts
        # `github` is also guessed from the remotes of other hosts.
        if part.repo.github and (settings or (part.repo.remote or "github.com/").startswith("github.com/"))
    }
    return Links(config.settings.public_url, github)


def new_renderer(zone: ZoneInfo, overrides: Path | None = None, links: Links | None = None) -> Renderer:
    # An agent with several sources is named once, by the last of them.
    discoverable = {log.runtime: log.title for log in AGENT_LOGS if log.is_discoverable}
    return Renderer(
        zone,
        overrides,
        source_titles={source.name: source.title for source in SOURCES},
        agent_titles=sorted(discoverable.values(), key=str.lower),
        spend_sources=[source.name for source in SESSION_SOURCES],
        links=links,
    )
