"""Trains the router's classifier on requests.tsv, whose requests are model-written and model-labelled.

It prints the accuracy by cross-validation, and writes weights.json. It needs the `embeddings` extra.
Its one optional argument is a folder that holds the default model.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import numpy
from metrics_agent_runtime import classifier, embeddings, text
from metrics_agent_runtime.classifier import LABELS, Features, Linear
from metrics_agent_runtime.intents import MULTI, built_in
from metrics_agent_runtime.router import Router
from metrics_agent_runtime.rules import Rules
from metrics_agent_runtime.runtime import DEFAULT_MODEL

Labelled = tuple[list[str], str]
MODEL = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_MODEL
FOLDS = 5
_STEPS = 150
_SMALLEST_WEIGHT = 0.2


def fit(rows: list[Features], truth: list[list[bool]], penalty: float) -> Linear:
    """Fit a logistic regression for each label, with the Adam optimiser."""
    names = sorted({name for row in rows for name in row})
    column = {name: number for number, name in enumerate(names)}
    # Most features are absent from most rows, so the matrix is kept as a list of its cells.
    cells = [(number, column[name], value) for number, row in enumerate(rows) for name, value in row.items()]
    cell_rows, cell_columns, values = map(numpy.array, zip(*cells, strict=True))
    wanted = numpy.array(truth, float).T
    weights, mean, square = numpy.zeros((3, len(wanted), len(names)))
    for step in range(_STEPS):
        sums = numpy.array([numpy.bincount(cell_rows, values * label[cell_columns]) for label in weights])
        errors = 1 / (1 + numpy.exp(-sums)) - wanted
        slope = numpy.array([numpy.bincount(cell_columns, values * label[cell_rows]) for label in errors])
        slope = slope + penalty * weights
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        weights -= 0.2 * (1 - step / _STEPS) * mean / (numpy.sqrt(square) + 1e-6)
    kept = (
        (name, row)
        for name, row in zip(names, weights.T.tolist(), strict=True)
        if not name or max(map(abs, row)) >= _SMALLEST_WEIGHT
    )
    return Linear({name: [round(weight, 2) for weight in row] for name, row in kept})


def fit_labels(labelled: list[Labelled]) -> dict[str, Linear]:
    rules, embedder = Rules(built_in()), embeddings.load(MODEL)
    english = [pair for pair in labelled if not text.is_chinese(pair[1])]

    def truth(pairs: list[Labelled]) -> list[list[bool]]:
        return [[label in labels for label in LABELS] for labels, _ in pairs]

    by_words = [classifier.features(request, rules.hits(request)) for _, request in labelled]
    by_meaning = [
        classifier.features(request, rules.hits(request), embedder.vector(request).tolist()) for _, request in english
    ]
    return {"words": fit(by_words, truth(labelled), 0.1), "meaning": fit(by_meaning, truth(english), 0.1)}


def main() -> None:
    lines = Path(__file__).with_name("requests.tsv").read_text(encoding="utf-8").splitlines()
    labelled = [(labels.split("+"), request) for labels, request in (line.split("\t", 1) for line in lines)]
    random.Random(0).shuffle(labelled)
    cases, spanning, is_multi = [], [], []
    # Train the spanning model on probabilities for held-out requests, since that is what it gets in real use.
    for fold in range(FOLDS):
        models = fit_labels([pair for number, pair in enumerate(labelled) if number % FOLDS != fold])
        for embedder in (embeddings.load(MODEL), None):
            router = Router((), embedder, None, models)
            for labels, request in labelled[fold::FOLDS]:
                cases.append((router, models, labels, request))
                spanning.append(
                    classifier.spanning_features(request, *router.chances(request, router.rules.hits(request)))
                )
                is_multi.append([len(labels) > 1])
    second, right = fit(spanning, is_multi, 0.1), Counter[bool]()
    for router, models, labels, request in cases:
        models["spanning"] = second
        right[router.embedder is not None] += router.route(request).intent == (MULTI if len(labels) > 1 else labels[0])
    print(f"{right[True] / len(labelled):.1%} right with the model, and {right[False] / len(labelled):.1%} without")
    final = {name: model.weights for name, model in (fit_labels(labelled) | {"spanning": second}).items()}
    classifier.WEIGHTS_FILE.write_text(
        json.dumps(final, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
