"""The tables derived from the BEADS history. Ask for them with `Dataset.require`."""

import re

from metrics_agent.config.loading import Config
from metrics_agent.metrics.agents.names import configured_name, role
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import build_for_all
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

_OWN_ID = "* REPLACE ($prefix || id AS id)"
_OWN_IDS_AND_EDGES = """* REPLACE (
    $prefix || id AS id, [{'target': $prefix || edge.target, 'type': edge.type} FOR edge IN edges] AS edges
)"""
_FIRST_READ_BY_A_LATER_PARSER = """
    SELECT min(collected_at) FROM collections WHERE repo = $repo AND source = 'beads' AND contains(cursor, '"parser"')
"""


def task_versions(data: Dataset) -> None:
    """Create `versions`: every stored version of every issue, with its agent and what its labels mean."""
    db, config = data.db, data.config
    if config.members:
        build_for_all(data, config.members, task_versions, "trackers", versions=_OWN_IDS_AND_EDGES)
    else:
        _exclude_titles(db, config)
        labels = _name_agents(db, config, data.groups_by_role)
        reparsed_at = db.value(_FIRST_READ_BY_A_LATER_PARSER, repo=config.repo.key)
        db.execute(sql("versions"), repo=config.repo.key, aliased_labels=labels, reparsed_at=reparsed_at)
        if db.value("SELECT count(seen_until) FROM versions"):
            db.execute(sql("link_versions"))


def task_snapshots(data: Dataset) -> None:
    """Create `versions`, and the macro `snapshot_at`."""
    data.require(task_versions)
    data.db.execute(sql("snapshot_at"))


def task_history(data: Dataset) -> None:
    """Create `versions`, `closures`, `failures`, and the macros `closures_in` and `failures_in`."""
    db, config = data.db, data.config
    data.require(task_versions)
    if config.members:
        build_for_all(data, config.members, task_history, "trackers", closures=_OWN_ID, failures=_OWN_ID)
    else:
        db.execute(sql("closures"), repo=config.repo.key)
        db.execute(sql("failures"))
    db.execute(sql("in_window"))


def pull_mentions(data: Dataset) -> None:
    """Create one repository's `own_pulls` and `pull_mentions`, and the macro `ids_in_names`."""
    data.require(task_versions)
    data.db.execute(sql("ids_in_names"))
    repo = data.config.repo
    data.db.run(sql("pull_mentions"), repo=repo.key, github_repo=repo.github_key, github_names=github_names(data))


def github_names(data: Dataset) -> list[str]:
    """Return each owner/name by which one repository has been known on GitHub, in lower case."""
    repo = data.config.repo
    stored = data.db.stored_rows(sql("github_names"), repo=repo.key, github_repo=repo.github_key)
    former = (remote.partition("/")[2] for remote in repo.former_remotes)
    return sorted({repo.github_key, *former, *(name for row in stored for name in row.values() if name)})


def aliased_labels(db: Connection, config: Config) -> list[str]:
    """Return the labels that name a configured agent."""
    agents = config.settings.agents
    labels = _distinct(db, config, "unnest(labels)") if agents else []
    return [label for label in labels if label != "agent:failed" and configured_name(label, agents)]


def _distinct(db: Connection, config: Config, expression: str) -> list[str]:
    values = f"SELECT {expression} AS value FROM issue_versions WHERE repo IN $repos"
    query = f"SELECT DISTINCT value FROM ({values}) WHERE value NOTNULL"
    return [value for (value,) in db.execute(query, repos=config.repo_keys).fetchall()]


def _exclude_titles(db: Connection, config: Config) -> None:
    """Create `excluded_titles`, the titles that match `beads.exclude_titles`."""
    # Matched here and not in SQL, so that patterns have one dialect everywhere.
    patterns = [re.compile(pattern) for pattern in config.settings.beads.exclude_titles]
    every_title = _distinct(db, config, "title") if patterns else []
    titles = [title for title in every_title if any(pattern.search(title) for pattern in patterns)]
    db.execute(
        "CREATE OR REPLACE TEMP TABLE excluded_titles AS SELECT unnest($titles::VARCHAR[]) AS title", titles=titles
    )


def _name_agents(db: Connection, config: Config, by_role: bool) -> list[str]:
    """Create `agent_names`, with each name's alias and role. Return the labels that name a configured agent."""
    agents = config.settings.agents
    labels = aliased_labels(db, config)
    labelled = (
        _distinct(db, config, "unnest([label[7:] FOR label IN labels IF label LIKE 'agent:_%'])") if agents else []
    )
    names = sorted({*labels, *labelled, *_distinct(db, config, "assignee")})
    db.execute(
        """CREATE OR REPLACE TEMP TABLE agent_names AS
           SELECT unnest($names::VARCHAR[]) AS name, unnest($aliases::VARCHAR[]) AS alias, unnest($roles::VARCHAR[]) AS role""",
        names=names,
        aliases=[configured_name(name, agents) for name in names],
        roles=[role(name) if by_role else name for name in names],
    )
    return labels
