"""Writes the sample swarm's traces and its skill log."""

import csv
import json
import random
from datetime import datetime
from pathlib import Path

from metrics_agent.onboarding.demo.swarm import DAYS
from metrics_agent.periods import HOUR

_SKILLS = ("run-tests", "write-migration", "review-diff", "update-docs", "open-pull-request")


def write_traces(path: Path, end: datetime) -> None:
    """Write the traces of two agents that run on a schedule, outside the tracker."""
    rng, spans = random.Random(17), []
    for name, every_hours, model in (("triage", 6, "claude-haiku-4-5"), ("release-notes", 24, "claude-sonnet-4-6")):
        for run in range(1, DAYS * 24 // every_hours):
            moment = str(int((end - run * every_hours * HOUR + HOUR).timestamp()) * 10**9)
            about = {
                "operation.name": "chat",
                "agent.name": name,
                "request.model": model,
                "usage.input_tokens": rng.randint(4_000, 30_000),
                "usage.output_tokens": rng.randint(1_000, 9_000),
            }
            spans.append(
                {
                    "traceId": f"{name}-{run}",
                    "spanId": "1",
                    "startTimeUnixNano": moment,
                    "endTimeUnixNano": moment,
                    "status": {"code": 2 if run % 19 == 3 else 1},
                    "attributes": [
                        {
                            "key": f"gen_ai.{key}",
                            "value": {"intValue" if isinstance(value, int) else "stringValue": value},
                        }
                        for key, value in about.items()
                    ],
                }
            )
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")


def write_skill_log(path: Path, end: datetime) -> None:
    rng = random.Random(13)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["timestamp", "top_score", "top_skill", "injected", "skip_reason", "scores_top3"])
        for hours_ago in range(14 * 24 * 2, 0, -1):
            score = rng.gauss(0.48, 0.09) if rng.random() < 0.45 else rng.gauss(0.14, 0.05)
            names = rng.sample(_SKILLS, 3, counts=[4, 2, 2, 1, 1])
            ranked = "|".join(
                f"{name}:{score - rank * rng.uniform(0.02, 0.2):.2f}" for rank, name in enumerate(dict.fromkeys(names))
            )
            reason = "below_threshold" if round(score, 2) < 0.30 else "cached_duplicate" if rng.random() < 0.25 else ""
            writer.writerow(
                [(end - hours_ago * HOUR / 2).isoformat(), f"{score:.2f}", names[0], int(not reason), reason, ranked]
            )
