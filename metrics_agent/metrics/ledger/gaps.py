"""Why spend is unattributed, and what would change that."""

from collectors.git.plumbing import Git
from metrics_agent.config.loading import Config
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost
from reports.model.ledger import Gap

_HINTS = {
    "outside": "It was spent in other folders, most in {folder}. If they are clones or worktrees of {repository}, "
    "list them under `repos[].folders`.",
    "no_folder": "These sessions record no working folder, and claim no task. Hermes' commands are read from `hermes_state`.",
    "no_edits": "It was talk and reading, with no edit.",
    "coordination": "It was coordination: several tasks were handled, with no edit.",
    "uncommitted": "It went into edits that no commit holds.",
    "unknown_commit": "It led to commits that are in no history that was read. Fetch their branches, or list their "
    "repository under `repos`.",
    "other_repository": "It led to commits in another repository.",
    "landing_unknown": "It led to commits, but git shows no default branch for them to land on.",
    "no_evidence": "No claim, branch or pull request names a task. Have agents run `bd update ID --claim` first, "
    "or put the id in the branch's name.",
    "ambiguous": "Several tasks fit. Have agents claim one task at a time, and name one in each branch.",
    "unknown_task": "Agents claimed tasks that the tracker does not list. Check that BEADS is up to date, with "
    "`metrics-agent doctor`.",
    "pr_state_unknown": "It went into pull requests that name no task and have not been collected. {remedy}",
}
_WITHOUT_TRACKER = {
    "no_evidence": "The records of these sessions show no edit or commit to follow.",
    "unknown_task": "Agents claimed tasks, but no tracker was read. `metrics-agent doctor` says why.",
    "no_folder": "These sessions record no working folder, edit or commit.",
}
_WITHOUT_GIT = "Neither git history nor a tracker was read, so its outcome is unknown. `metrics-agent doctor` says why."
_SHALLOW = " The clone is shallow, and may lack this work's commits: run `git fetch --unshallow`."
_OUTSIDE_OF_ONE = (
    "It was spent in other folders, most in {folder}. Leave out --repo to see the other repositories' share."
)


def gaps(attribution: Attribution) -> list[Gap]:
    config = attribution.config
    rows = attribution.db.rows(
        f"""SELECT reason, arg_max(folder, (cost_usd, tokens, folder)) AS folder, {SUMS}
            FROM (SELECT reason, folder, {SUMS} FROM entries WHERE outcome = 'unattributed' GROUP BY reason, folder)
            GROUP BY reason {COSTLIEST}, reason"""
    )
    remedy = (
        "Run `metrics-agent collect github`."
        if (config.group or config).settings.sources.github
        else "List `github` under `sources:`."
    )
    hints = _HINTS | ({"outside": _OUTSIDE_OF_ONE} if config.is_narrowed else {})
    if not attribution.db.value("SELECT EXISTS (FROM ledger_tasks WHERE NOT is_ticket)"):
        hints |= _WITHOUT_TRACKER
        if not attribution.db.value("SELECT EXISTS (FROM git_commits WHERE repo IN $repos)", repos=config.repo_keys):
            hints["no_evidence"] = _WITHOUT_GIT
    if _is_shallow(config):
        hints |= {reason: hints[reason] + _SHALLOW for reason in ("outside", "uncommitted", "unknown_commit")}
    return [
        Gap(
            reason=row["reason"],
            hint=hints.get(row["reason"], hints["no_evidence"]).format(
                folder=row["folder"],
                remedy=remedy,
                repository="a listed repository" if config.members else "this repository",
            ),
            **cost(row),
        )
        for row in rows
    ]


def _is_shallow(config: Config) -> bool:
    clones = (Git.at(part.repo.root) for part in config.parts if part.repo.is_here)
    return any(git and (git.git_dir / "shallow").exists() for git in clones)
