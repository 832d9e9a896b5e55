"""Layered memory: `core` always, and the deeper layers where they fit the request and the policy allows them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from metrics_agent_runtime.matching import Index

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

LAYERS = ("core", "working", "archive")
_LEAST_SIMILARITY = 0.25
_MOST_RECALLED = 5


@dataclass(frozen=True)
class Memory:
    text: str
    layer: str = "working"

    def __post_init__(self) -> None:
        if self.layer not in LAYERS:
            raise ValueError(f"A memory's layer is one of {', '.join(LAYERS)}, not {self.layer!r}.")


class Memories:
    def __init__(self, memories: Sequence[Memory], embedder: Embedder | None) -> None:
        self.all = list(memories)
        self._index = Index([("", memory.text) for memory in self.all], embedder)

    def recall(self, request: str, layers: int, told: Collection[str]) -> list[str]:
        scored = [
            pair for pair in zip(self._index.similarity(request), self.all, strict=True) if pair[1].text not in told
        ]
        fitting = sorted(
            (pair for pair in scored if pair[1].layer in LAYERS[1:layers] and pair[0] >= _LEAST_SIMILARITY),
            key=lambda pair: -pair[0],
        )
        return self.core(told) + [memory.text for _, memory in fitting[:_MOST_RECALLED]]

    def core(self, told: Collection[str]) -> list[str]:
        return [memory.text for memory in self.all if memory.layer == "core" and memory.text not in told]
