"""The ledger of several repositories.

Each attributes calls with its own ids and pull requests, and then each call is kept by one repository: that of its
commit, unless only another has its task.
"""

from collections.abc import Callable

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.places import place_folders
from metrics_agent.metrics.multi_repo import unite, unite_as_views
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)

# Each session that spent in the window, with each folder that it spent in.
VISITS = "SELECT DISTINCT runtime, session_id, cwd FROM model_calls WHERE called_at >= $start AND called_at < $end"
_OWN_VISITS = """SELECT runtime, session_id, folder AS cwd FROM candidate_repos
                 WHERE repo = $repo OR (runtime, session_id) IN (SELECT runtime, session_id FROM commit_links WHERE repo = $repo)"""
_OWN_SESSION = "$repo || ':' || session AS session"
_TOGETHER = {
    "entries": f"* REPLACE ({_OWN_SESSION}, $prefix || task_id AS task_id, $pull_prefix || pr_number AS pr_number)",
    "ledger_sessions": f"$repo AS repo, * REPLACE ({_OWN_SESSION})",
    "ledger_tasks": "$repo AS repo, * REPLACE ($prefix || id AS id, [$prefix || parent FOR parent IN parents] AS parents)",
    "ledger_pulls": "$repo AS repo, * REPLACE ($pull_prefix || number AS number)",
    "pull_tasks": "$repo AS repo, * REPLACE ($pull_prefix || number AS number, $prefix || task_id AS task_id)",
}


def attribute_across(
    data: Dataset, window: Window, visits: str, attribute_visits: Callable[[Dataset, str], None]
) -> None:
    """Create each repository's own `entries` in its own dataset, and a view of them all in this one."""
    db, config = data.db, data.config
    folders = f"""SELECT DISTINCT runtime, session_id, coalesce(visit.cwd, session_facts.cwd) AS folder
                  FROM ({visits}) AS visit JOIN session_facts USING (runtime, session_id)"""
    place_folders(db, config, folders, start=window.start, end=window.end)
    db.execute(sql("candidate_repos"), repos=config.repo_keys)
    for member in config.members:
        own = data.for_repository(member)
        own.db.execute("DROP TABLE IF EXISTS temp.ledger_sessions")
        attribute_visits(own, _OWN_VISITS)
        # The next repository replaces the shared table.
        own.db.run(
            """CREATE TEMP TABLE ledger_sessions AS FROM scratch.ledger_sessions;
               CREATE OR REPLACE TEMP VIEW candidate_entries AS FROM entries JOIN ledger_sessions USING (session)"""
        )
    unite(
        data,
        config.members,
        "candidate_entries",
        "$repo AS repo, runtime, session_id, folder, task_id, outcome, reason, tokens, stretch_from, commit_repo",
    )
    db.run(sql("chosen_repos"))
    for member in config.members:
        data.for_repository(member).db.execute(sql("kept_entries"), repo=member.repo.key)
    unite_as_views(data, config.members, "ledger", **_TOGETHER)
