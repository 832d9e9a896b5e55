"""Decides whether a session must stop, and what it is warned of."""

import os
from collections.abc import Iterator

from metrics_agent.guard.runaways import runaway_in
from metrics_agent.guard.settings import Settings
from metrics_agent.guard.store import Store
from metrics_agent.guard.thread import Thread

WARNING_SHARE = 0.8
_SHORT_ID = 8


class Judge:
    def __init__(self, store: Store, settings: Settings, session: str, threads: list[Thread], now: float) -> None:
        self.store, self.settings, self.session, self.threads, self.now = store, settings, session, threads, now
        self.lift = store.note("lift", session)

    def reason_to_stop(self, *, is_prompt: bool) -> str | None:
        """Return why the session must stop, and how to go on. A prompt may redirect a runaway, so that lets it pass."""
        if self._is_lifted():
            return None
        reasons = [
            f"{who} has spent {_dollars(usd)}, and its cap is {_dollars(cap)} (guard.{setting})."
            for setting, _, who, usd, cap in self._caps()
            if usd >= cap
        ]
        if evidence := self._runaway(is_prompt=is_prompt):
            reasons.append(f"It has run away: {evidence}")
        if not reasons:
            return None
        return f"metrics-agent stopped session {self._short_id()}. {' '.join(reasons)} To go on, run: {self._command()}"

    def warnings(self) -> list[str]:
        """Return the warnings that this session has not had yet."""
        found = [
            f"{who} has spent {_dollars(usd)}, {usd / cap:.0%} of its cap of {_dollars(cap)} (guard.{setting})."
            for setting, name, who, usd, cap in self._caps()
            if not self.lift
            and usd >= round(WARNING_SHARE * cap, 7)
            and self.store.is_first(f"{self.session} {setting} {name} {cap}")
        ]
        model = self.store.note("unpriced", self.session)
        if model and self.store.is_first(f"{self.session} unpriced {model}"):
            found.append(f"There is no price for {model}, so its calls count toward no cap. Add one under `prices:`.")
        return found

    def _runaway(self, *, is_prompt: bool) -> str | None:
        """Return the evidence of a runaway. It stands until the next prompt, or a model could try another call and go on."""
        if not self.settings.values["guard"]["stop_runaways"]:
            return None
        standing, prompts = (
            self.store.note("runaway", self.session),
            self.threads[0].steps.values() if self.threads else (),
        )
        last_prompt = max((step["at"] for step in prompts if "prompt" in step), default=0)
        if standing and not is_prompt and last_prompt <= standing["last_prompt"]:
            return str(standing["evidence"])
        evidence = None if is_prompt else runaway_in(self.threads, self.session.partition(":")[2])
        if evidence or standing:
            self.store.set_note(
                "runaway", self.session, evidence and {"evidence": evidence, "last_prompt": last_prompt}
            )
        return evidence

    def _is_lifted(self) -> bool:
        if not self.lift:
            return False
        return self.lift["until_usd"] is None or self.store.session_usd(self.session) < self.lift["until_usd"]

    def _caps(self) -> Iterator[tuple[str, object, str, float, float]]:
        """Yield for each cap that is set: its setting, what it is for, that in words, the dollars spent, and the cap."""
        store, caps = self.store, self.settings.values["guard"]
        if cap := caps["session_usd"]:
            yield "session_usd", "", "This session", store.session_usd(self.session), cap
        if cap := caps["task_usd"]:
            for task in sorted({task for thread in self.threads if (task := thread.task_at(float("inf")))}):
                yield "task_usd", task, f"The task {task}", store.task_usd(task), cap
        if cap := caps["daily_usd"]:
            start, end = self.settings.day(self.now)
            yield "daily_usd", start, "Today's work, in all sessions,", store.usd_between(start, end), cap

    def _short_id(self) -> str:
        """Return the id's first 8 characters, or as many more as tell it from the other sessions."""
        session_id = self.session.partition(":")[2]
        others = [
            name.partition(":")[2] for name in self.store.sessions(session_id[:_SHORT_ID]) if name != self.session
        ]
        lengths = range(_SHORT_ID, len(session_id))
        return next(
            (session_id[:n] for n in lengths if not any(o.startswith(session_id[:n]) for o in others)), session_id
        )

    def _command(self) -> str:
        import shlex

        file, repo = self.settings.values["file"], self.settings.repo
        if not (repo or self.settings.values["applies_anywhere"]):
            repo = self.settings.values["root"]
        places = [*(["--config", file] if file else []), *(["--repo", os.path.abspath(repo)] if repo else [])]
        return shlex.join(["metrics-agent", "guard", "lift", self._short_id(), *places])


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 else f"${usd:.4f}"
