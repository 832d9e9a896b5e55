"""Files one GitHub issue for a subject, however often it is asked to."""

import hashlib
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain

import requests
from github import Auth, Github, GithubException
from github.Issue import Issue

from reports.delivery import DeliveryError

# GitHub takes 65,536.
MAX_BODY_CHARACTERS = 60_000
_NEEDS = "Give GITHUB_TOKEN write access to the repository's Issues."
_CODE_OR_MENTION = re.compile(r"(`+).*?\1|(?<!\w)@(?=\w)")


class IssueTracker:
    def __init__(self, token: str, base_url: str, repository: str, timeout_seconds: float) -> None:
        self.repository = repository
        # PyGithub's own retry would send a POST again, and file the issue twice.
        self.github = Github(
            auth=Auth.Token(token),
            base_url=re.sub(r"/api$", "/api/v3", base_url.rstrip("/").removesuffix("/graphql")),
            timeout=math.ceil(timeout_seconds),
            per_page=100,
            retry=None,
            lazy=True,
            seconds_between_requests=0,
            seconds_between_writes=0,
        )

    def file(self, subject: str, since: str, title: str, body: str, label: str) -> int:
        """Update the subject's issue if it is open, leave it be if it was closed `since` then, and else create one."""
        marker = f"<!-- metrics-agent {hashlib.sha256(subject.encode()).hexdigest()[:16]} -->"
        text = f"{marker}\n{_without_mentions(body)[:MAX_BODY_CHARACTERS]}"
        with self.github, self._explained():
            existing = self._find(marker, datetime.fromisoformat(since), label)
            if existing is None:
                return self.github.get_repo(self.repository).create_issue(title, text, labels=[label]).number
            if existing.state == "open" and existing.body != text:
                existing.edit(body=text)
            return existing.number

    def _find(self, marker: str, since: datetime, label: str) -> Issue | None:
        """By listing, as search lags behind. Not by label alone: GitHub drops it for a token that may not push."""
        repository = self.github.get_repo(self.repository)
        candidates = chain(
            repository.get_issues(state="open", labels=[label]),
            repository.get_issues(state="all", since=since),
        )
        return next(
            (
                issue
                for issue in candidates
                if (issue.body or "").startswith(marker) and (issue.closed_at is None or issue.closed_at >= since)
            ),
            None,
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except GithubException as error:
            raise self._refusal(error) from None
        except (requests.RequestException, TypeError, ValueError, KeyError, AttributeError, AssertionError) as error:
            raise DeliveryError(
                f"No usable answer from GitHub ({type(error).__name__}). Check the network and `base_url`.",
                is_outage=True,
            ) from None

    def _refusal(self, error: GithubException) -> DeliveryError:
        headers = {name.lower(): str(value) for name, value in (error.headers or {}).items()}
        wait, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        is_spent = headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
        if error.status == 429 or (error.status == 403 and (wait or is_spent)):
            seconds = int(wait) if wait.isdecimal() else int(reset) - time.time() if is_spent else 60
            return DeliveryError(
                "GitHub's rate limit is reached. It is tried again later.", max(seconds, 0), is_outage=True
            )
        fix = {
            401: "GITHUB_TOKEN is wrong or has expired.",
            403: _NEEDS,
            404: f"Check `repos[].github`. {_NEEDS}",
            410: "Turn on the repository's Issues.",
        }.get(error.status, "It is tried again later.")
        return DeliveryError(
            f"GitHub refused the issue in {self.repository} (HTTP {error.status}). {fix}", is_outage=error.status >= 500
        )


def _without_mentions(markdown: str) -> str:
    """A title that holds @name would notify that person, or set a coding agent to work."""
    return _CODE_OR_MENTION.sub(lambda found: found[0] if found[1] else "@\u2060", markdown)
