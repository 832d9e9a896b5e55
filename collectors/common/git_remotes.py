"""Gives a git remote one name, however its address is written."""

import re


def normalise_remote(url: str) -> str | None:
    """Return a remote as `host/owner/name`, whatever its protocol and without credentials. None for a local path."""
    found = re.fullmatch(r"(?!file:)[\w+.-]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.+)", url) or re.fullmatch(
        r"(?:[^/@]+@)?([^/:]+):(?!//)(.+)", url
    )
    return f"{found[1]}/{found[2].strip('/').removesuffix('.git')}".lower() if found else None
