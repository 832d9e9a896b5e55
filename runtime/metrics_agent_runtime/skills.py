"""Matches skills to requests. The best match is inlined, once in a conversation, and each decision is logged."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from metrics_agent_runtime import text
from metrics_agent_runtime.matching import Index
from metrics_agent_runtime.warn import Warnings

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

THRESHOLD = 0.30
_INDEXED = 8
_HEADER = "timestamp,top_score,top_skill,injected,skip_reason,scores_top3\r\n"
_FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)\n---\s*\n", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str

    @property
    def inlined(self) -> str:
        return f"Skill {self.name}:\n{self.body}"


@dataclass(frozen=True)
class Decision:
    ranked: list[tuple[Skill, float]]
    skip_reason: str | None

    @property
    def index(self) -> str:
        """Return a list of the best-matching skills that were not inlined, one to a line."""
        others = self.ranked[not self.skip_reason :][:_INDEXED]
        return "\n".join(text.listed(skill.name, skill.description) for skill, _ in others)


def read_skills(folder: Path) -> list[Skill]:
    """Read each SKILL.md under the folder, taking `name` and `description` from its front matter."""
    if not folder.is_dir():
        raise ValueError(
            f"skills: there is no folder {folder}. Give one that holds NAME/SKILL.md files, or a list of Skill."
        )
    skills = []
    for path in sorted(folder.rglob("SKILL.md")):
        data = path.read_bytes()
        written = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace").replace(
            "\r\n", "\n"
        )
        front = _FRONT_MATTER.match(written)
        pairs = re.findall(r"^(\w+) *:[ \t]*[>|]?-?(.*(?:\n[ \t]+.*)*)", front[1] if front else "", re.MULTILINE)
        about = {key.lower(): " ".join(value.split()).strip("\"'") for key, value in pairs}
        body = written[front.end() if front else 0 :].strip()
        skills.append(Skill(about.get("name") or path.parent.name, about.get("description") or body[:200], body))
    return skills


class Skills:
    def __init__(self, skills: Sequence[Skill], embedder: Embedder | None, threshold: float, log: Path | None) -> None:
        self.all, self.threshold, self.log = list(skills), threshold, log
        self._warnings = Warnings()
        self._index = Index([(skill.name, skill.description) for skill in self.all], embedder)

    def ranked(self, request: str) -> list[tuple[Skill, float]]:
        scores = (round(score, 4) for score in self._index.similarity(request))
        return sorted(zip(self.all, scores, strict=True), key=lambda pair: -pair[1])

    def decide(self, request: str, already_sent: Collection[str], most_tokens: int) -> Decision:
        ranked = self.ranked(request)
        best, score = ranked[0]
        if score < self.threshold:
            return Decision(ranked, "below_threshold")
        if best.inlined in already_sent:
            return Decision(ranked, "cached_duplicate")
        return Decision(ranked, "over_budget" if text.tokens(best.body) > most_tokens else None)

    def record(self, decision: Decision, now: float) -> None:
        """Append the decision to the log, in a single write so that lines from several processes do not interleave."""
        if self.log is None:
            return
        (best, score), line = decision.ranked[0], io.StringIO()
        top = "|".join(f"{skill.name}:{each:.4f}" for skill, each in decision.ranked[:3])
        moment = datetime.fromtimestamp(now, UTC).isoformat()
        csv.writer(line).writerow(
            [
                moment,
                f"{score:.4f}",
                _as_text(best.name),
                int(not decision.skip_reason),
                decision.skip_reason,
                _as_text(top),
            ]
        )
        try:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            with self.log.open("ab", buffering=0) as file:
                file.write((("" if file.tell() else _HEADER) + line.getvalue()).encode(errors="replace"))
        except OSError as error:
            self._warnings.once("log", f"cannot write to {self.log}: {error}. Skills are still matched.")


def _as_text(cell: str) -> str:
    """Put `'` before a name that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
