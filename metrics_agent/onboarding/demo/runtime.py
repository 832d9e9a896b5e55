"""Writes what the runtime middleware might have recorded for the sample swarm. The figures are invented."""

import random
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from metrics_agent.periods import HOUR

_TOOL_ACCURACY = {"coding": 0.97, "github": 0.94, "search": 0.91, "chat": 0.95}


def write_runtime_store(path: Path, end: datetime) -> None:
    rng, rows = random.Random(19), []
    for number in range(1, 14 * 24):
        intent, method = (
            rng.choices(list(_TOOL_ACCURACY), (6, 2, 1, 1))[0],
            rng.choices(("rules", "lock", "classifier"), (6, 3, 1))[0],
        )
        history = rng.randint(2_000, 20_000)
        rows.append(
            {
                "id": f"sample-{number}",
                "revision": number,
                "requested_at": (end - number * HOUR).timestamp(),
                "is_shadow": False,
                "matcher": "embeddings",
                "added_ms": rng.uniform(3, 16),
                "intent": intent,
                "method": method,
                "rules": f"{intent}:{rng.choice(('keyword', 'pattern'))}" if method == "rules" else "",
                "confidence": rng.uniform(0.6, 1),
                "token_budget": rng.randint(20_000, 50_000),
                "history_depth": rng.randint(6, 20),
                "tool_share": rng.uniform(0.22, 0.3),
                "start_tool_accuracy": _TOOL_ACCURACY[intent],
                "start_pressure": 0.02,
                "start_stability": 0.9,
                "kept_prefix": rng.random() < 0.92,
                "tokens_before": history + 11_000,
                "tokens_after": history + 2_700,
                "usd_before": (history + 11_000) * 0.7e-6,
                "usd_after": (history + 2_700) * 0.9e-6,
                "format": 2,
                "tools_before": 200,
                "tools_after": 48,
                "input_tokens": history + 2_700,
                "tool_accuracy": float(rng.random() < _TOOL_ACCURACY[intent]),
            }
        )
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE requests ({', '.join(rows[0])})")
        connection.executemany(f"INSERT INTO requests VALUES (:{', :'.join(rows[0])})", rows)
