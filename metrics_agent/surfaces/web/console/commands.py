"""Completes the commands that a page prints, so that they give the page's answer from any folder."""

import html
import re
import shlex
from dataclasses import dataclass
from datetime import datetime

from markupsafe import escape

from metrics_agent.config.loading import CONFIG_NAME, Config
from metrics_agent.surfaces.web.console.scope import Scope
from metrics_agent.views import all_views
from metrics_agent.views.view import View

# Outside text is escaped, so only a template can write this tag.
_PRINTED = re.compile(r"<code>((?:metrics-agent|bd) [^<]+)</code>(?=([^<]*))")
# These read no configuration, or go into an agent's settings for all its repositories.
_PLACELESS = ("demo", "completion", "statusline")
# A report on a past time names this as the way to see the present.
_OF_THE_PRESENT = ["report"]
_WINDOW_FLAGS = {"--days", "--since", "--until", "--month", "--week", "--changed"}
_PROFILE_FLAGS = {"--profile", "--scope"}


@dataclass(frozen=True)
class Commands:
    config: Config
    # The page's window and profile.
    scope: Scope
    # The time that `serve --now` has fixed, at which the windows end.
    now: datetime | None = None

    def in_page(self, page: str) -> str:
        """Return the HTML with every command in it completed."""

        def completed(found: re.Match[str]) -> str:
            line, following = html.unescape(found[1]), html.unescape(found[2])
            whole = self.tracker_command(line, following) if line.startswith("bd ") else self.own_command(line)
            return found[0] if whole == line else f"<code>{escape(whole)}</code>"

        return _PRINTED.sub(completed, page)

    def own_command(self, line: str) -> str:
        """Add the window, the profile and the repository, each if the command takes it and has none of its own."""
        try:
            words = shlex.split(line)[1:]
        except ValueError:
            return line
        if not words or words[0] in _PLACELESS or words[0].startswith("-"):
            return line
        flags = {word.partition("=")[0] for word in words}
        added = self._scope_options(words, flags) | ({} if flags & {"--repo", "--config"} else self._place_options())
        options = [word for name, value in added.items() for word in (f"--{name}", value)]
        if "--" in words:  # no option may follow it
            at = words.index("--")
            return shlex.join(["metrics-agent", *words[:at], *options, *words[at:]])
        return f"{line} {shlex.join(options)}".rstrip()

    def tracker_command(self, line: str, following: str = "") -> str:
        """Make a `bd` command begin by going to its repository. Of several, the words that follow it name the one."""
        repos = [part.repo for part in self.config.parts]
        if self.config.members:
            repos = [repo for repo in repos if re.match(rf" in {re.escape(repo.name)}(?![\w/-]|\.\w)", following)]
        # With `ID`, it is advice for agents, and nothing to run.
        if not repos or repos[0].is_elsewhere or "ID" in line.split():
            return line
        return f"cd {shlex.quote(str(repos[0].root))} && {line}"

    def _scope_options(self, words: list[str], flags: set[str]) -> dict[str, str]:
        views = [view for view in all_views().values() if words[: len(view.command.split())] == view.command.split()]
        if not views or "--set" in flags or words == _OF_THE_PRESENT:
            return {}
        view = max(views, key=lambda each: len(each.command))
        rest = words[len(view.command.split()) :]
        takes_window, takes_profile = _takes(view, names_one=bool(rest) and not re.match(r"--\w", rest[0]))
        options = self.scope.query()
        profile = options.pop("profile", None)
        if not takes_window or flags & _WINDOW_FLAGS:
            options = {}
        if profile and takes_profile and not flags & _PROFILE_FLAGS:
            options["profile"] = profile
        if self.now and view.has_window and "--now" not in flags:
            options["now"] = self.now.isoformat()
        return options

    def _place_options(self) -> dict[str, str]:
        file = self.config.file
        roots = [part.repo.root for part in self.config.parts if not part.repo.is_elsewhere]
        options = {"repo": str(roots[0])} if len(roots) == 1 else {}
        is_found_from_repo = len(roots) == 1 and file == roots[0] / CONFIG_NAME and not self.config.is_narrowed
        return {"config": str(file)} | options if file and not is_found_from_repo else options


def _takes(view: View, *, names_one: bool) -> tuple[bool, bool]:
    """Return whether the command takes a window, and whether a profile. `names_one` if a task or the like follows it."""
    has_profile = any(each.name == "profile" for each in view.parameters)
    if view.name == "agents":  # the list of all takes neither
        return names_one, names_one
    if view.name == "session" and names_one:
        return False, False
    # A task, a day and a report each have a time of their own.
    return view.has_window and not names_one and view.name != "report", has_profile
