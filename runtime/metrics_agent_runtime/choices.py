"""Each conversation's choice of tools, kept on disk so that it is repeated exactly after a restart.

A file holds tools' names, hashes and counts, and no text of a message.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from metrics_agent_runtime.folder import Folder

# How the rare tools stay out of the prompt: by the provider's deferred loading, by leaving them out, or not at all.
Method = Literal["defer", "hide", "all"]
_RECENT = 30
_MAX_IN_MEMORY = 1000


@dataclass
class Choice:
    """What was chosen for one conversation and one list of tools, and what the model then called."""

    key: str
    tool_list: str
    opening: str
    method: Method = "all"
    reason: str = ""  # why all are sent
    has_search: bool = False
    # Under the method `all`, these are the tools that would have been left out. Their use shows if that would pay.
    rare: list[str] = field(default_factory=list)
    depends_on_request: bool = False
    # Rare tools that were added to the list since: forced ones and, where tools are hidden, those that were found.
    added: list[str] = field(default_factory=list)
    additions: int = 0
    # The names of the tools and of the skill that each search found, by the hash of its call.
    found_tools: dict[str, list[str]] = field(default_factory=dict)
    found_skills: dict[str, str] = field(default_factory=dict)
    # When each tool was first called: the number of requests until then, and the tokens of the messages.
    first_calls: dict[str, tuple[int, int]] = field(default_factory=dict)
    requests: int = 0
    is_answered: bool = False
    last_at: float = 0.0
    found_tokens: int = 0  # of the tools that all its searches found
    revision: int = 0  # of its file

    @property
    def progress(self) -> tuple[object, ...]:
        """Return a value that changes whenever there is something new to keep."""
        return self.method, self.has_search, len(self.added), len(self.found_tools), len(self.first_calls)

    @property
    def left_out(self) -> set[str]:
        return set() if self.method == "all" else set(self.rare).difference(self.added)


class Choices:
    """The choices in use, and a folder with a file for each. A folder that cannot be used leaves them in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = Folder(folder)
        stored = (self._read(key) for key in self._folder.prune()[-_RECENT:])
        self._by_key = {choice.key: choice for choice in stored if choice}

    def recent(self) -> list[Choice]:
        """Return the choices of the conversations that were last active, the latest last."""
        return list(self._by_key.copy().values())[-_RECENT:]

    def get(self, key: str) -> Choice | None:
        """Return a conversation's choice, from its file if another process has changed it since."""
        held = self._by_key.get(key)
        stored = self._read(key)
        return stored if stored and (held is None or stored.revision > held.revision) else held

    def put(self, choice: Choice, *, has_changed: bool) -> None:
        """Note that a conversation is active. Its file is written only if the choice `has_changed`."""
        self._by_key.pop(choice.key, None)
        self._by_key[choice.key] = choice
        if len(self._by_key) > _MAX_IN_MEMORY:
            self._by_key.pop(next(iter(self._by_key.copy())), None)
        if has_changed:
            choice.revision += 1
            self._folder.write(choice.key, vars(choice))

    @property
    def outlast_restart(self) -> bool:
        return self._folder.is_writable()

    def _read(self, key: str) -> Choice | None:
        try:
            choice = Choice(**self._folder.read(key))
        except TypeError:  # no file, or not one of ours
            return None
        is_sound = all(type(getattr(choice, name)) is type(usual) for name, usual in vars(Choice("", "", "")).items())
        return choice if is_sound else None
