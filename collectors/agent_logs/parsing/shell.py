"""Splits a shell script into its simple commands, with tree-sitter's Bash grammar."""

import re
import shlex
import time
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from collectors.agent_logs.parsing.commands import UNKNOWN, Command

_BASH = Language(tree_sitter_bash.language())
# Real commands take about a millisecond. Thousands of pipes or open brackets take quadratic time and memory.
_MAX_PARSE_SECONDS = 0.5
_CHUNK_BYTES = 4096
_REDIRECTIONS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
# The grammar hangs a redirection on the whole of one of these, where the shell applies it to the last command.
_SEQUENCES = {"list", "pipeline", "negated_command"}
# The grammar takes `<<END>file` for one delimiter, and the space in `a` `b` for an empty substitution.
_UNSPACED_DELIMITER = re.compile(r"<<-?[ \t]{0,9}\w{1,99}(?=[;|&<>])")
_SPACE_BETWEEN_BACKTICKS = re.compile(r"`\s+(?=`)")
# It also takes the 0 of `0<file` for a word, as it does the name in `{name}<file`.
_MISREAD_DESCRIPTOR = re.compile(rb"0+|\{?\w+\}")
_PLAIN_WORD = re.compile(rb"[\w./=:@,+-]+")
_BRACES = re.compile(rb"[{}\s]+")
_TO_FILE = {">", ">>", ">|", "&>", "&>>"}


def simple_commands(script: str) -> Iterator[Command]:
    """Yield each command, in the order that the shell runs them.

    Reading stops at a quote or here-document that is never closed, because what follows is text.
    A script that takes too long to parse yields nothing.
    """
    script = _SPACE_BETWEEN_BACKTICKS.sub(r"\g<0>_", _UNSPACED_DELIMITER.sub(r"\g<0> ", script))
    source = script.encode(errors="replace")
    deadline = time.thread_time() + _MAX_PARSE_SECONDS
    try:
        # tree-sitter reports progress only when it reads through a callback.
        tree = Parser(_BASH).parse(
            lambda offset, _: source[offset : offset + _CHUNK_BYTES],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        return
    for parts in _commands(tree.root_node, source):
        yield from _split_at_separators(parts, source)


def _commands(root: Node, source: bytes) -> Iterator[list[Node]]:
    """Yield each command's parts, after the commands that are nested in them.

    It uses no recursion, because nesting can be very deep.
    """
    redirections: dict[int, list[Node]] = {}
    stack = [(root, "", False)]
    while stack:
        node, parent_type, is_finished = stack.pop()
        if is_finished:
            yield [part for child in node.children + redirections.pop(node.id, []) for part in _parts(child)]
            continue
        if _is_unclosed(node, parent_type, source):
            return
        if node.type == "command":
            stack.append((node, parent_type, True))
        elif node.type == "redirected_statement":
            last, *attached = node.children
            while last.type in _SEQUENCES:
                last = last.children[-1]
            redirections[last.id] = attached
        stack += ((child, node.type, False) for child in reversed(node.children))


def _is_unclosed(node: Node, parent_type: str, source: bytes) -> bool:
    """Return whether the node belongs to a quote or a here-document that has no end."""
    if node.is_error:
        return source.startswith((b"'", b"$'"), node.start_byte) and not node.named_child_count
    return node.type in ('"', "heredoc_start") and (node.is_missing or parent_type == "ERROR")


def _parts(node: Node) -> list[Node]:
    """Return the node and, for a redirection, the words that the grammar files under it, as `b` in `x a >out b`."""
    if node.type == "file_redirect":
        target = node.child_by_field_name("destination")
        return [node, *(child for child in node.children if target and child.start_byte >= target.end_byte)]
    if node.type == "heredoc_redirect":
        on_first_line = (
            child
            for index, child in enumerate(node.children)
            if child.is_error or child.type == "file_redirect" or node.field_name_for_child(index) == "argument"
        )
        return [node, *(part for child in on_first_line for part in _parts(child))]
    return [node]


def _split_at_separators(parts: list[Node], source: bytes) -> Iterator[Command]:
    """Yield the command, or several where the grammar has run them together.

    It misses the line break after a pipeline of three commands, and a `;` on the first line of a here-document.
    """
    command = Command()
    end = parts[0].start_byte
    for part in parts:
        if part.is_error or b"\n" in source[end : part.start_byte + 1]:
            yield command
            command = Command()
        if part.type in _REDIRECTIONS:
            _redirect(command, part, source)
        elif not part.is_error:
            command.words += _words(part, source)
        end = part.start_byte if part.type in _REDIRECTIONS else part.end_byte
    yield command


def _redirect(command: Command, node: Node, source: bytes) -> None:
    """Note the command's here-document, or the file that its standard output goes to."""
    if node.type == "herestring_redirect":
        command.stdin = _word(node.children[-1], source)
    for child in node.children:
        if child.type == "heredoc_body":
            command.stdin = source[child.start_byte : child.end_byte].decode(errors="replace")
    if node.children[0].type in _TO_FILE and (target := node.child_by_field_name("destination")):
        command.outputs.append(_word(target, source))


def _words(node: Node, source: bytes) -> list[str]:
    """Return the node's word, none for a file descriptor, or several for the `{ {` that the grammar joins after `time`."""
    start, end = node.start_byte, node.end_byte
    if source.startswith((b"<", b">"), end) and _MISREAD_DESCRIPTOR.fullmatch(source, start, end):
        return []
    if _BRACES.fullmatch(source, start, end):
        return source[start:end].decode().split()
    return [_word(node, source)]


def _word(node: Node, source: bytes) -> str:
    """Return the word without its quotes. A substitution is left out: its commands have been yielded already."""
    if _PLAIN_WORD.fullmatch(source, node.start_byte, node.end_byte):
        return source[node.start_byte : node.end_byte].decode()
    pieces, start, stack = [], node.start_byte, [node]
    while stack:
        part = stack.pop()
        if part.type in ("command_substitution", "process_substitution", "expansion", "subshell"):
            pieces.append(source[start : part.start_byte])
            start = part.end_byte
        else:
            stack += reversed(part.children)
    text = UNKNOWN.encode().join([*pieces, source[start : node.end_byte]]).decode(errors="replace")
    try:
        return " ".join(shlex.split(text.removeprefix("$") if node.type == "ansi_c_string" else text))
    except ValueError:
        return UNKNOWN
