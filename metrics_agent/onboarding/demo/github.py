"""Answers the GitHub collector's queries with a pull request for each sample task that was worked on."""

from datetime import datetime
from typing import Any

from collectors.common.reading import Reading
from collectors.common.remote import SourceRequest
from collectors.github.collector import read_through
from collectors.github.settings import GitHubSettings
from metrics_agent.onboarding.demo.swarm import RUNAWAY, STALLED, SampleTask

SETTINGS = GitHubSettings()
REPOSITORY = "sample/shop"


class SampleGitHub:
    def __init__(self, tasks: list[SampleTask], now: datetime) -> None:
        self.notes: set[str] = set()
        pulls = [pull for number, task in enumerate(tasks, start=1) if (pull := _pull(number, task, now))]
        self.pulls = sorted(pulls, key=lambda pull: pull["updatedAt"], reverse=True)

    def query(self, query: str, variables: dict[str, Any]) -> dict[str, Any]:
        pulls = [pull for pull in self.pulls if "OpenPulls" not in query or pull["state"] == "OPEN"]
        return {"repository": {"pullRequests": _page(pulls), "issues": _page([])}}


def read(tasks: list[SampleTask], request: SourceRequest) -> Reading:
    return read_through(SampleGitHub(tasks, request.now), SETTINGS, request, REPOSITORY)


def _pull(number: int, task: SampleTask, now: datetime) -> dict[str, Any] | None:
    opened_at = task.pushed_at
    if opened_at is None or opened_at > now or task.waiting_from or task.id == RUNAWAY:
        return None
    end = task.closed_at or opened_at
    is_over = task.closed_at is not None and end <= now
    is_merged = is_over and bool(task.labels_on_close)
    rounds = int(task.labels_on_close[-1].rpartition("-")[2]) if is_merged else 0
    reviews = [
        {
            "state": "APPROVED" if turn == rounds else "CHANGES_REQUESTED",
            "submittedAt": (opened_at + (end - opened_at) * turn / (rounds + 1)).isoformat(),
            "author": {"__typename": "User", "login": "dev2" if task.person == "dev1" else "dev1"},
            "commit": {"oid": f"{number}-{turn}"},
        }
        for turn in range(1, rounds + 1)
    ]
    return {
        "id": f"PR_{number}",
        "number": number,
        "title": task.title,
        "state": "MERGED" if is_merged else "CLOSED" if is_over else "OPEN",
        "createdAt": opened_at.isoformat(),
        "updatedAt": (end if is_over else opened_at).isoformat(),
        "closedAt": end.isoformat() if is_over else None,
        "mergedAt": end.isoformat() if is_merged else None,
        "headRefName": task.branch,
        "author": {"__typename": "User", "login": task.person},
        "head": _page([{"commit": {"statusCheckRollup": {"state": "FAILURE" if task.id == STALLED else "SUCCESS"}}}]),
        "reviews": _page(reviews),
        **{name: _page([]) for name in ("commits", "timelineItems", "closingIssuesReferences")},
    }


def _page(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    return {"pageInfo": {"hasNextPage": False, "endCursor": None}, "nodes": nodes}
