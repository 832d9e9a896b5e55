"""Judges a piece of work by its title: whether it is a chore, and what to call a pull request that git alone shows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from reports.render import words

_CHORE = re.compile(
    r"""^\W*(?:
        (?:chore|docs?|ci|build|tests?|style|deps|lint|release|digest|handoff)(?:\([^)]*\))?!?:
      | (?:bump|revert|reapply|wip|fixup|squash|initial\ plan|typos?|gofmt|tidy|regenerate)\b
      | bd\ (?:daemon\ )?(?:sync|export|backup):?\ *(?:\d|$)
      | merge\ (?:branch|remote|pull|main|master)\b
      | (?:lint|clean\ ?up)\W*$
      | (?:prepare|release)\b.{0,20}\d+[.\ ]\d+
      | v?\d+\.\d+\.\d+\W*$
      | (?:update|upgrade|fix|add|edit)[sd]?\ ?(?:the\ )?
        (?:readme|changelog|release\ ?notes|docs|documentation|contributing|dependenc|deps
          |lint|typo|(?:unit\ )?(?:tests\b|test\ for)|formatting|\S+\.md\b)
      | (?:address|apply)\w*\ .{0,20}(?:review|feedback|comments|suggestion)
    ) | \[(?:skip\ \w+|ci\ skip)\] | \b(?:to|in)\ (?:the\ )?\.?(?:gitignore|readme|changelog|release\ ?notes)\W*$""",
    re.IGNORECASE | re.VERBOSE,
)
_FEATURE = re.compile(r"(?:feat|feature|add|adds|added|implement|introduce|support)\b", re.IGNORECASE)
_COMMIT_TYPE = re.compile(r"^feat(?:ure)?!?: *", re.IGNORECASE)
_PULL_SUFFIX = re.compile(r" *\((?:pull request )?[#!]\d+\)\.?$")
_TICKET = re.compile(r"^(?:[a-z]{2,5}-)?\d{2,}[-_]", re.IGNORECASE)
# Work that has the same title so often in one window is a routine.
_ROUTINE_REPEATS = 3
# A shorter branch name, such as `hotfix` or `release/v2`, does not say what it holds.
_TELLING_WORDS = 3


def is_chore(title: str) -> bool:
    return bool(_CHORE.search(title))


def is_feature(title: str) -> bool:
    return bool(_FEATURE.match(title))


def routines(titles: Iterable[str]) -> set[str]:
    """Return the titles that recur, as those of patrols and automatic commits do."""
    return {title for title, count in Counter(titles).items() if count >= _ROUTINE_REPEATS}


def readable(subject: str) -> str:
    """Return a commit's subject without `feat:` and its pull request's number."""
    title = _PULL_SUFFIX.sub("", subject)
    return (words.upper_first(title[found.end() :]) if (found := _COMMIT_TYPE.match(title)) else title) or subject


def pull_title(branch: str | None, subjects: Sequence[str]) -> str:
    """Name a merged pull request after its only commit, a branch name that tells, or else its leading commit."""
    name = " ".join(re.split(r"[-_]+", _TICKET.sub("", (branch or "").rpartition("/")[2]))).strip()
    is_telling = sum(word.isalpha() for word in name.split()) >= _TELLING_WORDS
    if not subjects or (is_telling and len(subjects) > 1):
        return words.upper_first(name) or "Untitled"
    return min(subjects, key=lambda subject: (is_chore(subject), not is_feature(subject)))
