"""Finds the keys of tickets, such as ENG-123 or #45, in branches' names and commits' subjects."""

import re
from collections.abc import Collection, Container

# What stands before a number without being a project's key: standards, products, and everyday words.
_NOT_PROJECTS_TEXT = """
    ADR AES AGPL ANSI ARM AVX BASE BIP BSD CC COVID CP CRC CVE CWE ECMA EIP ERC ES FIPS GHSA GLM GMT GPL GPT HMAC
    HTTP IEC IEEE IPV ISO JDK JEP JSR LATIN LGPL MD MPL NIST OAUTH PEP PKCS PSR RFC RSA SHA SOC SSL TLS UCS UTC UTF
    UUID WCAG CLAUDE DEBIAN GEMINI GO HAIKU JAVA LLAMA MACOS NEXT NODE OPUS PG PHP PY PYTHON RAILS REACT SONNET
    UBUNTU VUE WIN ADD AGENT ALPHA BACKUP BATCH BETA BUG BUGFIX BUILD BUMP CHORE DAY DEMO DEV DOCS DRAFT ERROR EXP
    FEAT FIX HOTFIX ITEM LEVEL MERGE MR PART PATCH PHASE PORT PR PULL RC REV REVERT REVIEW ROUND RUN SPRINT STAGE
    STEP TASK TEMP TEST TIER TMP TOP TRY UPDATE USE WAVE WEEK WIP WORKER WT
"""
_NOT_PROJECTS = frozenset(_NOT_PROJECTS_TEXT.split())
# A number that goes on, as in 1.5 or 2026-01, is a version or a date.
_NUMBER = r"([1-9]\d{0,5})(?![^\W_]|[.-]\d)"
_KEY = re.compile(rf"(?<![^\W_])(?<![A-Z\d]-)([A-Z]{{2}}[A-Z\d]{{0,8}})-{_NUMBER}")
_LOWER_KEY = re.compile(rf"(?:^|/)([a-z]{{2,10}})-{_NUMBER}")
_ISSUE_IN_BRANCH = re.compile(rf"(?:^|/)(?:(?:issues?|gh)[-_/]?|#|(?!20\d\d)(?=\d+[-_][a-z]{{2}})){_NUMBER}", re.I)
_ISSUE_IN_SUBJECT = re.compile(rf"(?:(?<![\w/&])#|\bGH-){_NUMBER}")
# Pull requests, and the numbered items of a list.
_NOT_ISSUES = re.compile(
    r"\(#\d+\)|\b(?:pull request|pull|PR|MR|step|item|comment|finding|attempt|round|phase|part)s? ?#\d+", re.I
)
# Trackers write branches in lower case. A key that is never seen in capitals must be this short, with a longer number.
_LONGEST_UNSEEN_KEY = 5


def tickets_in(
    subjects: Collection[str], branches: Collection[str], taken: Container[str]
) -> dict[tuple[str, bool], str]:
    """Return the ticket of each text that names exactly one, by the text and whether it is a branch.

    `taken` holds what means something else here: the tracker's own prefixes in capitals, and pull requests as `#7`.
    """
    projects = {project for text in (*subjects, *branches) for project, _ in _KEY.findall(text)}
    found = {(subject, False): _in_subject(subject) for subject in subjects}
    found |= {(branch, True): _in_branch(branch, projects) for branch in branches}
    tickets = {}
    for text, keys in found.items():
        free = [key for key in keys if (project := key.partition("-")[0]) not in taken and project not in _NOT_PROJECTS]
        if len(free) == 1:
            tickets[text] = free[0]
    return tickets


def _in_subject(subject: str) -> set[str]:
    issues = _ISSUE_IN_SUBJECT.findall(_NOT_ISSUES.sub("", subject))
    return _keys(_KEY.findall(subject)) | {f"#{number}" for number in issues}


def _in_branch(branch: str, projects: Container[str]) -> set[str]:
    if issues := _ISSUE_IN_BRANCH.findall(branch):
        return {f"#{number}" for number in issues}
    lowered = [
        (project.upper(), number)
        for project, number in _LOWER_KEY.findall(branch)
        if project.upper() in projects or (len(project) <= _LONGEST_UNSEEN_KEY and len(number) > 1)
    ]
    return _keys([*_KEY.findall(branch), *lowered])


def _keys(pairs: list[tuple[str, str]]) -> set[str]:
    return {f"{project}-{number}" for project, number in pairs if project != "GH"}
