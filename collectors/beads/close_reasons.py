"""Classifies a task's close reason, so that its text need not be stored."""

import re
from collections.abc import Iterable

# Only the opening words count: "error" or "failed" further on nearly always describes what was fixed.
_OPENING = r"\W*(?:clos(?:ed|ing)(?:\sas\b|\s*[:-])\s*(?:an?\s)?)?"
_FAILED = re.compile(_OPENING + r"(?:failed|abandoned|aborted)\b", re.IGNORECASE)
_DROPPED = re.compile(
    _OPENING
    + r"""(?:
        duplicates?\b | duplicated\ by | dupe?\b | super[sc]eded\b | obsoleted?\b
        | stale\b(?!-\w) | won['’]?t[ _-]?(?:fix|do|implement)\b | will\ not\ (?:fix|do|implement)\b | cancell?ed\b
        | (?:invalid|dropped|dismissed|rejected|declined|outdated|orphaned|deferred)\s*(?:$|[:;,.(–—-]|premise|wisp|by\b|in\ favou?r)
        | not[ _-](?:needed|planned|applicable|reproducible|relevant|a\ bug)\b | out\ of\ scope\b
        | no\ longer\ (?:needed|relevant|applicable|applies|required|valid)\b | (?:cannot|can['’]t)\ reproduce\b
        | wrong\ (?:repo|repository|rig|project)\b | (?:mis|re)fil(?:ed|ing)\b | created\ (?:by\ mistake|in\ error)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# "Failed tests fixed", "Stale cache entries now expire": the opening word describes what was fixed.
_DESCRIBES_A_FIX = re.compile(
    r"""\W*\w+\ (?!(?:to|of|by|as|after|because|due|since|in|on|at|with|and|but|issue|task|fix|needed|longer|repo)\b)
        (?:[\w/]+\ ){1,4}?(?<!not\ )(?<!already\ )(?:now\ \w+|fixed|removed|implemented|added|handled)\b""",
    re.IGNORECASE | re.VERBOSE,
)
# "SUPERSEDED by x" at the start of a line, perhaps after a date, or "(superseded)" at the end of one.
_SAYS_SUPERSEDED = re.compile(
    r"^[^a-z\n]{0,40}super[sc]eded(?: by\b| *(?:$|[^\w ]|\d))|[(\[]super[sc]eded[)\]]$", re.IGNORECASE
)
# What `bd close` writes when it is given none.
_DEFAULT_REASON = "Closed"
_PULL_REQUEST = re.compile(r"(?:\bPRs?\s*#|\bpull request\s*#?|/([\w.-]+/[\w.-]+)/pull/)(\d{1,9})\b", re.IGNORECASE)


def outcome(reason: str | None, also_dropped: Iterable[str] = (), *, is_replaced: bool = False) -> str:
    """Classify a close reason as `completed`, `dropped` or `failed`.

    `is_replaced` means that the task is marked as another's duplicate, or as superseded. It decides only if no reason
    was given: the mark outlasts a reopening, and people also put it on the task that replaces another.
    """
    if is_replaced and (reason or _DEFAULT_REASON) == _DEFAULT_REASON:
        return "dropped"
    if reason and any(re.search(pattern, reason) for pattern in also_dropped):
        return "dropped"
    if not reason or _DESCRIBES_A_FIX.match(reason):
        return "completed"
    return "failed" if _FAILED.match(reason) else "dropped" if _DROPPED.match(reason) else "completed"


def says_superseded(title: str | None, description: str | None, notes: str | None) -> bool:
    """Return whether an open task's text says that it has been replaced.

    Only the title, the opening of the description and the first and last note count. Other lines are about its parts.
    """
    note_lines = (notes or "").strip().splitlines()
    lines = [title or "", (description or "").lstrip().partition("\n")[0], *note_lines[:1], *note_lines[-1:]]
    return any(_SAYS_SUPERSEDED.search(line) for line in lines)


def pull_requests(reason: str | None) -> tuple[str, ...]:
    """Return the pull requests that a reason names: as `owner/name#7`, or as `#7` if no URL gives the repository."""
    found = _PULL_REQUEST.findall(reason.lower()) if reason else []
    # "PR #7 (https://.../pull/7)" is one pull request, and the URL gives its repository.
    with_url = {number for repository, number in found if repository}
    return tuple(
        sorted({f"{repository}#{number}" for repository, number in found if repository or number not in with_url})
    )
