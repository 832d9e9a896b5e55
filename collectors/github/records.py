"""Turns GitHub's nodes into rows. Bodies and commit messages are searched, and not kept."""

import re
from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from collectors.common import values
from collectors.common.secrets import without_credentials
from collectors.github import mentions
from collectors.github.settings import KNOWN_AGENTS, KNOWN_BOTS, GitHubSettings

Node = dict[str, Any]

_CO_AUTHOR = re.compile(r"(?im)^co-authored-by:[^<\n]*<([^>\n]+)>")
_REVERT_TITLE = re.compile(r"""(?i)revert(?:\s+["'“]|\s*[:(!]|\s+(?:pr\s*)?#\d)""")
_REVERTED = re.compile(r"(?im)^reverts\s+(?:[\w.-]+/[\w.-]+)?#(\d{1,9})\b")
_REVERTS_COMMIT = re.compile(r"(?im)(?:^|[.!] )this reverts commits?\b")


class Review(Struct):
    reviewer: str | None
    is_bot: bool
    # The state when it was submitted, even if it was dismissed later.
    state: str
    submitted_at: datetime
    commit_id: str | None


class Draft(Struct):
    began_at: datetime
    ended_at: datetime | None


class PullRequest(Struct, kw_only=True):
    github_repo: str
    number: int
    title: str
    url: str | None
    state: str
    author: str | None
    author_is_bot: bool
    agent: str | None
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None
    head_branch: str | None
    base_branch: str | None
    additions: int | None
    deletions: int | None
    is_revert: bool
    reverts_number: int | None
    has_all_commits: bool
    closes: list[str]
    first_issue_created_at: datetime | None
    mention_hashes: list[str]
    claim_hashes: list[str]
    reviews: list[Review]
    drafts: list[Draft]


class CiState(Struct):
    github_repo: str
    number: int
    state: str | None


class GitHubIssue(Struct):
    github_repo: str
    number: int
    title: str
    state: str
    state_reason: str | None
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    labels: list[str]


def items(connection: Node | None) -> list[Node]:
    return [node for node in (connection or {}).get("nodes") or () if node]


def required_time(value: object) -> datetime:
    if (moment := values.timestamp(value)) is None:
        raise ValueError("not a time")
    return moment


def pull_request(node: Node, github_repo: str, settings: GitHubSettings) -> PullRequest:
    author, is_bot = _actor(node.get("author"), settings)
    title, body, branch = values.text(node["title"]) or "", node.get("body") or "", values.text(node.get("headRefName"))
    commits = [item["commit"] for item in items(node.get("commits")) if item.get("commit")]
    messages = [commit.get("message") or "" for commit in commits]
    emails = {(commit.get("author") or {}).get("email") or "" for commit in commits} | set(
        _CO_AUTHOR.findall("\n".join(messages))
    )
    issues, events, reverted = (
        items(node.get("closingIssuesReferences")),
        items(node.get("timelineItems")),
        _REVERTED.search(body),
    )
    created_at = required_time(node["createdAt"])
    return PullRequest(
        github_repo=github_repo,
        number=int(node["number"]),
        title=without_credentials(title),
        url=values.text_with_urls(node.get("url")),
        state=str(node["state"]),
        author=author,
        author_is_bot=is_bot,
        agent=_agent(settings, author, branch, emails),
        created_at=created_at,
        updated_at=required_time(node["updatedAt"]),
        closed_at=values.timestamp(node.get("closedAt")),
        merged_at=values.timestamp(node.get("mergedAt")),
        head_branch=branch,
        base_branch=values.text(node.get("baseRefName")),
        additions=values.whole_number(node.get("additions")),
        deletions=values.whole_number(node.get("deletions")),
        is_revert=bool(reverted or _REVERT_TITLE.match(title) or _REVERTS_COMMIT.search(body)),
        reverts_number=int(reverted[1]) if reverted else None,
        # GitHub lists 250 commits at most.
        has_all_commits=len(commits) >= ((node.get("commits") or {}).get("totalCount") or 0),
        closes=[f"{(issue.get('repository') or {}).get('nameWithOwner', '')}#{issue['number']}" for issue in issues],
        first_issue_created_at=min((required_time(issue["createdAt"]) for issue in issues), default=None),
        mention_hashes=mentions.mentioned(title, body, messages),
        claim_hashes=mentions.claimed(title, body, messages),
        reviews=_reviews(items(node.get("reviews")), events, author, settings),
        drafts=_drafts(events, created_at, bool(node.get("isDraft"))),
    )


def ci_state(node: Node, github_repo: str) -> CiState:
    """Return the head commit's CI state. It is None if there are no checks, or the token may not see them."""
    rollups = ((item.get("commit") or {}).get("statusCheckRollup") or {} for item in items(node.get("head")))
    return CiState(github_repo, int(node["number"]), next((rollup.get("state") for rollup in rollups), None))


def issue(node: Node, github_repo: str) -> GitHubIssue:
    return GitHubIssue(
        github_repo=github_repo,
        number=int(node["number"]),
        title=values.text_with_urls(node["title"]) or "",
        state=str(node["state"]),
        state_reason=values.text(node.get("stateReason")),
        created_at=required_time(node["createdAt"]),
        updated_at=required_time(node["updatedAt"]),
        closed_at=values.timestamp(node.get("closedAt")),
        labels=sorted(str(label["name"]).lower() for label in items(node.get("labels"))),
    )


def _actor(actor: Node | None, settings: GitHubSettings) -> tuple[str | None, bool]:
    """Return the login without `[bot]`, and whether it is a bot. A deleted account has no login."""
    written = (values.text((actor or {}).get("login")) or "").lower()
    login = written.removesuffix("[bot]")
    is_listed = login in KNOWN_BOTS or login in (name.lower().removesuffix("[bot]") for name in settings.bots)
    return login or None, is_listed or login != written or (actor or {}).get("__typename") == "Bot"


def _agent(settings: GitHubSettings, login: str | None, branch: str | None, emails: Iterable[str]) -> str | None:
    """Return the coding agent that made the pull request, or None.

    A login is the surest sign, then a branch, then a commit's address. The user's own agents are tried first.
    """
    agents = [
        *settings.agents.items(),
        *((name, signs) for name, signs in KNOWN_AGENTS.items() if name not in settings.agents),
    ]
    for kind, seen in (("logins", [login]), ("branches", [branch]), ("emails", emails)):
        for name, signs in agents:
            patterns = [pattern.lower().removesuffix("[bot]") for pattern in getattr(signs, kind)]
            if any(fnmatchcase(value.lower(), pattern) for value in seen if value for pattern in patterns):
                return name
    return None


def _reviews(nodes: list[Node], events: list[Node], author: str | None, settings: GitHubSettings) -> list[Review]:
    """Return the submitted reviews, oldest first, without the author's own replies, which GitHub lists as reviews."""
    before_dismissal = {
        event["review"]["id"]: event.get("previousReviewState") for event in events if event.get("review")
    }
    reviews = []
    for node in nodes:
        reviewer, is_bot = _actor(node.get("author"), settings)
        submitted_at = values.timestamp(node.get("submittedAt"))
        if submitted_at and node["state"] != "PENDING" and (reviewer is None or reviewer != author):
            state = before_dismissal.get(node.get("id")) or node["state"]
            reviews.append(Review(reviewer, is_bot, str(state), submitted_at, (node.get("commit") or {}).get("oid")))
    return sorted(reviews, key=lambda review: review.submitted_at)


def _drafts(events: list[Node], created_at: datetime, is_draft: bool) -> list[Draft]:
    """Return the periods in which the pull request was a draft. Opening it as a draft leaves no event."""
    kinds = ("ConvertToDraftEvent", "ReadyForReviewEvent")
    changes = sorted(
        (required_time(event["createdAt"]), event["__typename"] == kinds[1])
        for event in events
        if event.get("__typename") in kinds
    )
    drafts = [Draft(created_at, None)] if (changes[0][1] if changes else is_draft) else []
    for moment, became_ready in changes:
        is_in_draft = bool(drafts) and drafts[-1].ended_at is None
        if became_ready and is_in_draft:
            drafts[-1].ended_at = moment
        elif not became_ready and not is_in_draft:
            drafts.append(Draft(moment, None))
    return drafts
