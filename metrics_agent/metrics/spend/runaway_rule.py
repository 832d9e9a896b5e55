"""The one definition of a runaway: a session that keeps spending on calls that lead nowhere, and makes no progress.

It loads no library, because the guard's hook runs it before each tool call.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from collectors.common.prompts import prompt_hash as prompt_hash

# A loop is a runaway after this many fruitless calls and dollars. One that works and spends slowly needs more.
CALLS = 10
LEAST_USD, SLOW_USD = 2.0, 5.0
FAST_USD_PER_HOUR = 10.0
# Ten calls with a large, uncached context would cost too much to wait for.
COSTLY_CALLS, COSTLY_USD = 6, 5.0
# Waiting for a build is work, as long as it costs less than this.
POLLING_USD_PER_HOUR = 5.0

# What a call adds to the evidence for a loop. The loop is over when none is left.
_WEIGHTS = {"same_failure": 3, "failure": 1, "repeat": 1, "similar": 1, "second": 0, "new": -2}
_MOST_EVIDENCE = 20
# A call is similar if this many of the latest calls have its sizes.
_SIMILAR_CALLS, _LATEST_CALLS = 3, 16
_SMALL_RESULT_CHARS, _EMPTY_RESULT_CHARS = 500, 60
_SEARCH_WORDS = ("grep", "glob", "search", "fetch", "find", "list")
# Nobody reads a reply and types an answer faster.
_FASTEST_PERSON_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 2 * 3600


class Step(NamedTuple):
    """One thing that happened: a model call (`usd`), a tool call (`tool`), a prompt, or progress. It may be several."""

    # Unix time.
    at: float
    usd: float = 0
    # Empty for the session itself, or else the id of one of its subagents.
    agent: str = ""
    tool: str | None = None
    # A hash of the call's arguments, and one of the file that it read.
    arguments: Hashable = None
    file: Hashable = None
    failed: bool = False
    argument_chars: int | None = None
    result_chars: int | None = None
    is_poll: bool = False
    # Identifies an edit that worked, a commit or a change of task. It is progress only the first time.
    progress: Hashable = None
    # For a prompt: its `prompt_hash`, or 0 if its text is not known.
    prompt: int | None = None
    # True if the call changes something other than a file's lines, such as a tracker.
    is_change: bool = False


class Runaway(NamedTuple):
    """A loop that has run away. Its figures count from `since`."""

    agent: str
    since: float
    last_at: float
    usd: float
    calls: int
    failed_calls: int
    # What most of its calls were, and their most used tool. The tool is None if it only answered prompts.
    pattern: Literal["same_failure", "failure", "repeat", "similar", "undo", "polling"]
    tool: str | None
    # Prompts that did not count as a person's.
    prompts: int = 0
    # True once progress, a person or new work has followed it.
    is_over: bool = False

    @property
    def usd_per_hour(self) -> float:
        return self.usd * 3600 / max(self.last_at - self.since, 60)

    @property
    def quiet_at(self) -> float:
        """The time at which it counts as stopped if nothing more happens: three of its usual pauses, or 10 minutes."""
        return self.last_at + min(max(3 * (self.last_at - self.since) / self.calls, 600), 3600)

    @property
    def evidence(self) -> str:
        """Say what it did, as in "40 calls, mostly of Bash, repeat the same failure"."""
        what = {
            "same_failure": "repeat the same failure",
            "failure": "keep failing",
            "repeat": "repeat earlier calls",
            "similar": "barely differ, and get much the same result",
            "undo": "make or undo the same changes",
            "polling": "only poll",
        }[self.pattern]
        if self.tool is None:
            return f"{self.calls:,} replies to a repeated prompt use no tool"
        whose = " by a subagent" if self.agent else ""
        driven = f", through {self.prompts:,} automatic or repeated prompts" if self.prompts > 1 else ""
        return f"{self.calls:,} calls{whose}, mostly of {self.tool}, {what}{driven}"


def find_runaway(steps: Iterable[Step]) -> Runaway | None:
    """Return the costliest loop that is still going at the last step. The steps are in order, subagents' included."""
    steps = list(steps)
    going = [found for found in find_runaways(steps) if not found.is_over and found.quiet_at > steps[-1].at]
    return max(going, key=lambda found: found.usd, default=None)


def find_runaways(steps: Iterable[Step]) -> list[Runaway]:
    """Return every loop that ran away in one session's steps.

    Each subagent is judged alone, so that another's progress does not hide its loop. The session is judged by its own
    calls, but with its subagents' dollars and progress, since it may be waiting for them or starting them.
    """
    main = _Agent("")
    agents = {"": main}
    for step in steps:
        if step.agent not in agents:
            agents[step.agent] = _Agent(step.agent)
        agents[step.agent].take(step)
        if step.agent:
            main.take(Step(step.at, step.usd, progress=step.progress))
    return [found for agent in agents.values() for found in agent.runaways()]


def assumed_usd(input_tokens: int, output_tokens: int, cache_read_tokens: int, cache_write_tokens: int) -> float:
    """Return what a call of an unpriced model is taken to cost: $5 and $25 a million tokens, as large models do."""
    return 5e-6 * (input_tokens + 5 * output_tokens + 0.1 * cache_read_tokens + 1.25 * cache_write_tokens)


class _Loop:
    """A run of calls of which most were fruitless."""

    def __init__(self, agent: str, since: float, usd: float) -> None:
        self.agent, self.since, self.last_at, self.usd = agent, since, since, usd
        self.evidence = self.calls = self.failed_calls = self.prompts = 0
        self.patterns: Counter[str] = Counter()
        self.tools: Counter[str | None] = Counter()
        self.has_run_away = False

    def add(self, step: Step, verdict: str) -> None:
        self.evidence = min(self.evidence + _WEIGHTS[verdict], _MOST_EVIDENCE)
        if _WEIGHTS[verdict] <= 0:
            return
        self.calls, self.failed_calls, self.last_at = self.calls + 1, self.failed_calls + step.failed, step.at
        self.patterns["polling" if step.is_poll else "undo" if step.progress is not None else verdict] += 1
        self.tools[step.tool] += 1
        self.has_run_away = self.has_run_away or self._is_past_limits()

    def _is_past_limits(self) -> bool:
        proof, rate = min(self.calls, self.evidence), self.usd * 3600 / max(self.last_at - self.since, 60)
        is_failing = self.failed_calls >= 0.4 * self.calls
        if self.patterns["polling"] >= 0.5 * self.calls:
            return proof >= CALLS and self.usd >= SLOW_USD and (is_failing or rate >= POLLING_USD_PER_HOUR)
        least_usd = LEAST_USD if is_failing or rate >= FAST_USD_PER_HOUR else SLOW_USD
        return (proof >= CALLS and self.usd >= least_usd) or (proof >= COSTLY_CALLS and self.usd >= COSTLY_USD)

    def as_runaway(self, *, is_over: bool) -> Runaway:
        # Tests run between the edits of an edit-and-undo loop, and may outnumber them.
        pattern = "undo" if self.patterns["undo"] >= self.calls / 4 else self.patterns.most_common(1)[0][0]
        tool = max(self.tools, key=lambda tool: (tool is not None, self.tools[tool]))
        figures = self.since, self.last_at, self.usd, self.calls, self.failed_calls
        return Runaway(self.agent, *figures, pattern, tool, self.prompts, is_over)  # type: ignore[arg-type]


class _Agent:
    """Follows the steps of a session, or of one subagent."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ended: list[Runaway] = []
        self.loop: _Loop | None = None
        self.progress: set[Hashable] = set()
        # These three go back to the last progress.
        self.prompts: set[int] = set()
        self.uses: Counter[Hashable] = Counter()
        self.latest: deque[Step] = deque(maxlen=_LATEST_CALLS)
        self.last_at = self.usd_since_call = 0.0
        self.has_called_since_prompt = True

    def take(self, step: Step) -> None:
        pause, self.last_at = step.at - self.last_at, step.at
        self.usd_since_call += step.usd
        if pause > _LONGEST_PAUSE_SECONDS:
            self._start_afresh()
        if step.progress is not None and step.progress not in self.progress:
            self.progress.add(step.progress)
            self.prompts.clear()
            self._start_afresh()
        elif step.prompt is not None:
            self._take_prompt(step, step.prompt, pause)
        elif step.tool is not None:
            self.has_called_since_prompt = True
            self._count(step, self._judge(step))
            self.latest.append(step)

    def runaways(self) -> list[Runaway]:
        going = [self.loop.as_runaway(is_over=False)] if self.loop and self.loop.has_run_away else []
        return self.ended + going

    def _take_prompt(self, step: Step, prompt: int, pause: float) -> None:
        """Start afresh for a person's prompt. A driver's comes at once, or repeats an earlier one."""
        if prompt not in self.prompts and pause >= _FASTEST_PERSON_SECONDS:
            self._start_afresh()
        elif prompt and prompt in self.prompts and not self.has_called_since_prompt:
            self._count(step, "repeat")
        if self.loop:
            self.loop.prompts += 1
        self.prompts.add(prompt)
        self.has_called_since_prompt = False

    def _judge(self, step: Step) -> str:
        """Return which of `_WEIGHTS` the call is. To do a thing twice is usual, as after a compaction."""
        uses = self.uses[step.tool, step.arguments]
        if step.arguments is not None:
            self.uses[step.tool, step.arguments] += 1
        if step.failed:
            return "same_failure" if uses else "failure"
        if uses > 1 or step.progress is not None:
            return "repeat"
        if not step.is_change and sum(_are_similar(step, earlier) for earlier in self.latest) >= _SIMILAR_CALLS:
            return "similar"
        return "second" if uses else "new"

    def _count(self, step: Step, verdict: str) -> None:
        if self.loop is None and _WEIGHTS[verdict] > 0:
            self.loop = _Loop(self.name, step.at, 0)
        if self.loop:
            self.loop.usd += self.usd_since_call
            self.loop.add(step, verdict)
            if self.loop.evidence <= 0:
                self._end_loop()
        self.usd_since_call = 0

    def _start_afresh(self) -> None:
        self._end_loop()
        self.uses.clear()
        self.latest.clear()
        self.usd_since_call = 0

    def _end_loop(self) -> None:
        if self.loop and self.loop.has_run_away:
            self.ended.append(self.loop.as_runaway(is_over=True))
        self.loop = None


def _are_similar(one: Step, other: Step) -> bool:
    """Return whether two calls look like one call with a detail changed. Only their sizes are known."""
    if one.tool != other.tool or one.file != other.file or one.result_chars is None or other.result_chars is None:
        return False
    if not (one.argument_chars and other.argument_chars and _are_near(one.argument_chars, other.argument_chars, 4)):
        return False
    larger = max(one.result_chars, other.result_chars)
    # Searches that find something, and pages of one file, are research however alike they are.
    if one.file is not None or any(word in (one.tool or "").lower() for word in _SEARCH_WORDS):
        return larger <= _EMPTY_RESULT_CHARS
    return larger <= _SMALL_RESULT_CHARS or _are_near(one.result_chars, other.result_chars, 0)


def _are_near(one: int, other: int, slack: int) -> bool:
    return abs(one - other) <= slack + 0.05 * max(one, other)
