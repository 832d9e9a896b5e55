"""Caches compiled templates, since compiling takes far longer than filling."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

import templates

# Compiled templates are code, so they are kept where Python keeps its own: only who may change the program may change them.
FOLDER = templates.FOLDER / "__pycache__"


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Keeps every template in memory, and our own on disk too where that is allowed.

    Jinja compares the source, so an edited template is compiled again.
    """

    def __init__(self, kind: str, folder: Path = FOLDER) -> None:
        super().__init__(str(folder), f"{kind}-%s.{sys.implementation.cache_tag}.jinja")
        self._in_memory: dict[str, bytes] = {}
        self._ours: set[str] = set()

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        key = super().get_cache_key(name, filename)
        if filename and Path(filename).is_relative_to(templates.FOLDER):
            self._ours.add(key)
        return key

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(_compiler_version() + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._in_memory.get(bucket.key, b""))
        if bucket.code is None and bucket.key in self._ours:
            with suppress(Exception):  # a damaged file can raise anything, and is written again
                super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._in_memory[bucket.key] = bucket.bytecode_to_string()
        if bucket.key in self._ours:
            with suppress(OSError):
                Path(self.directory).mkdir(exist_ok=True)
                super().dump_bytecode(bucket)


@cache
def _compiler_version() -> str:
    """Return a text that changes with Jinja or with our filters, which Jinja applies to constants as it compiles."""
    return f"{jinja2.__version__} {max(path.stat().st_mtime_ns for path in Path(__file__).parent.glob('*.py'))}"
