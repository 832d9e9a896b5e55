"""Parses a large import's files in several processes.

They are plain subprocesses. `multiprocessing` would either fork a process that has threads, or run the user's
own script again. loky does neither, but takes more CPU time and returns a file's rows all at once, not in slices.
"""

import gc
import os
import queue
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO

import msgspec

from collectors.agent_logs.parsing.appended import FileToParse, Parsed, parse_files
from collectors.agent_logs.parsing.increments import size_in
from collectors.common.reading import SourceError

# Below this, starting the processes costs more than they save.
WORTHWHILE_BYTES = 40_000_000
_MAX_WORKERS = 4
_WAITING_MESSAGES = 256
_LENGTH = struct.Struct("<Q")
_PROGRAM = "import sys; sys.path.insert(0, sys.argv[1]); from collectors.agent_logs.parsing.workers import work; work(*sys.argv[2:])"


def count_for(jobs: Sequence[FileToParse]) -> int:
    """Return how many processes should parse these files. 1 means this process alone."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    is_large = sum(size_in(job.signature) for job in jobs if not job.state) >= WORTHWHILE_BYTES
    return min(cores, len(jobs), _MAX_WORKERS) if is_large and sys.executable else 1


def parse_in_workers(parser: type, jobs: Sequence[FileToParse], workers: int) -> Iterator[Parsed]:
    """Yield the parsed slices as the workers finish them. One file's slices stay in order."""
    command = [sys.executable, "-P", "-c", _PROGRAM, str(Path(__file__).parents[3]), parser.__module__, parser.__name__]
    by_size = sorted(jobs, key=lambda job: -size_in(job.signature))
    messages: queue.Queue[bytes | None] = queue.Queue(_WAITING_MESSAGES)
    running = 0
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
            for _ in range(workers)
        ]
        try:
            for index, process in enumerate(processes):
                threading.Thread(target=_relay, args=(process, by_size[index::workers], messages), daemon=True).start()
                running += 1
            while running:
                if (message := messages.get()) is None:
                    running -= 1
                else:
                    yield msgspec.msgpack.decode(message, type=Parsed)
        finally:
            for process in processes if running else ():
                process.kill()
            while running:
                running -= messages.get() is None
        if any(process.wait() for process in processes):
            raise SourceError(
                "A process that reads the files died, perhaps for want of memory. Collect again to go on."
            )


def work(module: str, parser: str) -> None:
    """Run one worker: read its files' names from stdin, and write the parsed slices to stdout."""
    gc.set_threshold(50_000)  # parsing makes many objects and few cycles
    jobs = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=list[FileToParse])
    for parsed in parse_files(getattr(import_module(module), parser), jobs):
        message = msgspec.msgpack.encode(parsed)
        sys.stdout.buffer.write(_LENGTH.pack(len(message)) + message)
    sys.stdout.buffer.flush()
    os._exit(0)  # the parent waits for the exit, and freeing the modules would only delay it


def _relay(process: subprocess.Popen[bytes], jobs: Sequence[FileToParse], messages: queue.Queue[bytes | None]) -> None:
    """Give a worker its files and queue its messages, then None when it ends."""
    assert process.stdin and process.stdout
    try:
        with process.stdin:
            process.stdin.write(msgspec.msgpack.encode(jobs))
        for message in _messages(process.stdout):
            messages.put(message)
    except OSError:
        pass  # the worker died, which its exit status reports
    finally:
        messages.put(None)


def _messages(stream: IO[bytes]) -> Iterator[bytes]:
    while len(head := stream.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(head)
        if len(message := stream.read(length)) == length:
            yield message
