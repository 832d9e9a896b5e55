"""Writes the shell command that resumes a session."""

import re
import shlex

from collectors.registry import AGENT_LOGS
from reports.render.words import plain

# A name that began with a dash would be read as an option, however it is quoted.
_PLAIN_NAME = re.compile(r"\w[\w.:@-]*", re.ASCII)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")


def resume_command(runtime: str, session_id: str, folder: str | None, profile: str | None) -> str | None:
    """Return the command, or None if the agent has none. It begins with a `cd`, since agents look for sessions by folder."""
    log = next((log for log in AGENT_LOGS if log.runtime == runtime and log.resume), None)
    if not (log and log.resume and _PLAIN_NAME.fullmatch(session_id)):
        return None
    program, *arguments = log.resume.format(id=session_id).split()
    if log.profile_option and profile and profile != "default":
        if not _PLAIN_NAME.fullmatch(profile):
            return None
        arguments = [log.profile_option, profile, *arguments]
    command = shlex.join([program, *arguments])
    is_printable = folder and _ABSOLUTE.match(folder) and plain(folder) == folder
    return f"cd {shlex.quote(folder)} && {command}" if folder and is_printable else command
