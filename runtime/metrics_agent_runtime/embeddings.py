"""Sentence embeddings from a local ONNX model. This needs the `embeddings` extra."""

import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from tokenizers import Tokenizer

from metrics_agent_runtime.background import Job, native_step

_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MAX_TOKENS = 96
_MINILM_PROBE = (-0.096, -0.008, -0.005, -0.013, 0.003, 0.003, -0.007, 0.050)
_NOT_FETCHED = "metrics-agent-runtime falls back to lexical matching, as its model could not be fetched (%s)."


class Embedder:
    """A model that is ready at once if it is on disk. One that must be downloaded first gets ready in the background."""

    def __init__(self, name_or_folder: str) -> None:
        self.is_minilm = self.knows_chinese = False
        self.vector = lru_cache(4096)(self._vector)
        self._download: Job[bool] | None = None
        try:
            self._open(name_or_folder, may_download=False)
        except FileNotFoundError:
            if _is_folder(name_or_folder):
                raise
            self._download = Job(lambda: self._fetch(name_or_folder), _NOT_FETCHED)

    def is_ready(self, seconds: float | None = 0) -> bool:
        """Return whether the model can be used, after waiting at most `seconds`. None waits as long as it takes."""
        return self._download is None or bool(self._download.result(seconds))

    def _fetch(self, name: str) -> bool:
        try:
            self._open(name, may_download=True)
        except Exception:
            start.cache_clear()  # so that the next runtime tries again
            raise
        return True

    def _open(self, name_or_folder: str, *, may_download: bool) -> None:
        files = [_file(name_or_folder, choices, may_download) for choices in (_MODEL_FILES, ("tokenizer.json",))]
        with native_step:
            self._start(*files)

    def _start(self, model: str, vocabulary: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the agent needs the other cores
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        tokenizer: Any = Tokenizer.from_file(vocabulary)
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from tokenizers 1.0
        # The classifier's weights fit this model alone.
        self.is_minilm = (
            len(probe := self.vector("Open a pull request")) == 384
            and abs(probe[: len(_MINILM_PROBE)] - _MINILM_PROBE).max() < 0.02
        )
        # An English-only model rates two unrelated Chinese sentences as closer than a sentence and its translation.
        weather = self.vector("明天会下雨吗")
        self.knows_chinese = bool(
            weather @ self.vector("Will it rain tomorrow?") > weather @ self.vector("我的代码不能运行")
        )

    def matrix(self, views: list[list[tuple[float, str]]]) -> Any:
        """Return one unit vector for each document: the weighted sum of the embeddings of its (weight, text) pairs."""
        if not self.is_ready(None):
            return None
        rows = [self._blend(wordings) for wordings in views]
        with native_step:
            return numpy.array(rows)

    def _blend(self, wordings: list[tuple[float, str]]) -> Any:
        with native_step:
            row = sum(weight * self.vector(text) for weight, text in wordings)
            row = row / max(float(numpy.linalg.norm(row)), 1e-9)
        time.sleep(0.0001)  # lets a fork or an exit that waits for the lock take it
        return row

    def _vector(self, text: str) -> Any:
        with native_step:  # a process forked while any thread is in ONNX Runtime can hang at its own first text
            return self._embed(text)

    def _embed(self, text: str) -> Any:
        encoded = self._tokenizer.encode(text[: 8 * _MAX_TOKENS].encode(errors="replace").decode())
        kept = list(encoded.ids)[: sum(encoded.attention_mask)]
        ids = numpy.array([kept[:-1][: _MAX_TOKENS - 1] + kept[-1:]], dtype=numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        return mean / max(numpy.linalg.norm(mean), 1e-9)


@lru_cache(2)
def start(name_or_folder: str) -> Embedder:
    """Return the process's one copy of a model, which may still be downloading."""
    return Embedder(name_or_folder)


def load(name_or_folder: str) -> Embedder:
    """Return a model that is ready, waiting for its download if need be."""
    embedder = start(name_or_folder)
    if not embedder.is_ready(None):
        raise FileNotFoundError(f"{name_or_folder} could not be fetched")
    return embedder


def _is_folder(name_or_folder: str) -> bool:
    return Path(name_or_folder).expanduser().is_dir() or name_or_folder.startswith(("/", ".", "~"))


def _file(name_or_folder: str, choices: tuple[str, ...], may_download: bool) -> str:
    """Return the path of the first of `choices` that exists, in the folder or in Hugging Face's cache."""
    if _is_folder(name_or_folder):
        folder = Path(name_or_folder).expanduser()
        for choice in choices:
            if (folder / choice).is_file():
                return str(folder / choice)
        raise FileNotFoundError(f"{folder} holds no {choices[-1]}")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    for choice in choices[:2]:
        try:
            return str(hf_hub_download(name_or_folder, choice, local_files_only=not may_download))
        except EntryNotFoundError:
            continue
    raise FileNotFoundError(f"{name_or_folder} has no {choices[0]} that could be fetched")
