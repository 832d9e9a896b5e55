"""Reads what git and the hosting services write into commits' subjects."""

import re

# GitHub, Bitbucket, Azure DevOps, Gitea, bors, and a squash on any of them or on GitLab.
_PULL_NUMBER = re.compile(
    r"^Merge(?:d)? (?:pull request #?|PR #?|#)(\d{1,9})\b|\((?:pull request )?[#!](\d{1,9})\)(?: from \S+ into \S+)?\.?$"
)
_MERGED_BRANCH = re.compile(r"^Merge (?:pull request #\d+ from [^/\s]+/(\S+)|branch '([^']+)'(?! of ))")
_FIXUP = re.compile(r"(?:(?:fixup|squash|amend)! )+(.+)")
_REVERT = re.compile(r'(?:Revert|Reapply) "(.+)"')
IS_REVERT = re.compile(r"(?:revert|reapply)\b", re.IGNORECASE)


def pull_number(subject: str) -> int | None:
    found = _PULL_NUMBER.search(subject)
    return int(found[1] or found[2]) if found else None


def merged_branch(subject: str) -> str | None:
    found = _MERGED_BRANCH.match(subject)
    return found[1] or found[2] if found else None


def fixup_target(subject: str) -> str | None:
    """Return the subject, or its start, or the hash, of the commit that this one is to be folded into."""
    found = _FIXUP.match(subject)
    return found[1] if found else None


def reverted_subject(subject: str) -> str | None:
    found = _REVERT.match(subject)
    return found[1] if found else None
