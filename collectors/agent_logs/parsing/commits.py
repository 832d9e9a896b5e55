"""Finds the commits that a shell command makes, in its text and in its output. Only hashes are kept."""

import re

from msgspec import Struct

from collectors.agent_logs.parsing.commands import UNKNOWN, Command, commands_in, git_subcommand
from collectors.common.line_hashes import subject_hash

_MAY_COMMIT = re.compile(
    r"\b(?:git(?:\.exe)?\b[^\n;|&]{0,500}?\s(?:commit|ci|cherry-pick|revert|rebase|--continue)"
    r"|gt +(?:commit|create|modify)|jj\b[^\n;|&]{0,200}?\s(?:commit|ci|describe|desc))(?![\w-])"
)
_SUBCOMMANDS = {
    "git": {"commit", "ci"},
    "gt": {"commit", "create", "modify"},
    "jj": {"commit", "ci", "describe", "desc"},
}
_NO_EFFECT = {"--dry-run", "--help", "-h", "--short", "--porcelain"}
# With these, git words the subject itself, as in "fixup! Add a total".
_OTHER_SUBJECT = {"--fixup", "--squash", "-C", "--reuse-message"}
_LONG_WITH_VALUE = {"--message", "--file", "--fixup", "--squash", "--reuse-message", "--author", "--date", "--trailer"}
_SHORT_OPTIONS = re.compile(r"-([a-zA-Z]*?)(?:([mFCct])(.*))?", re.DOTALL)
_VARIABLE = re.compile(r"\$[A-Za-z_]")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n|`n`n")
_MAX_COMMITS = 200

# As in "[main 1a2b3c4] Fix", "[main (root-commit) 1a2b3c4] Fix" and "[detached HEAD 1a2b3c4] Fix".
_PRINTED = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
# As `git log --oneline` prints it, which agents run after a quiet commit.
_LOGGED = re.compile(r"^([0-9a-f]{7,64}) (?:\(HEAD[^)\n]{0,300}\) )?(.*)", re.MULTILINE)
_NOTHING_TO_COMMIT = re.compile(r"^(?:nothing (?:added )?to commit|no changes added to commit)", re.MULTILINE)
_REFUSED = re.compile(
    r"^(?:Aborting commit|Author identity unknown|husky - .{0,99}(?:failed|exited)|error: Committing is not possible"
    r"|fatal: (?:failed to write commit|not a git repo|Unable to create|pathspec)|error: pathspec)|\.\.\.Failed$",
    re.MULTILINE,
)
_PUSH_FAILED = re.compile(
    r"^(?:error: failed to push|fatal: The current branch .{1,300} has no upstream)", re.MULTILINE
)


class Commit(Struct, gc=False, omit_defaults=True):
    subject_hash: int | None = None
    sha: str | None = None
    is_quiet: bool = False
    amends: bool = False


class Commits(Struct, gc=False, omit_defaults=True):
    """The commits that a command asks for, followed by any others that its output has shown."""

    each: list[Commit] = []
    # `git status` prints "nothing to commit" after a commit that worked.
    prints_status: bool = False
    # Other commands that commit print into the same output, as those of one script do.
    shares_output: bool = False

    def read_output(self, text: str) -> None:
        """Give each commit that git printed to the command that asked for it: by its subject, or else in order."""
        known = {commit.sha for commit in self.each}
        found = dict(_PRINTED.findall(text)[:_MAX_COMMITS])
        printed = {sha: subject_hash(subject) for sha, subject in found.items() if sha not in known}
        if self.shares_output:
            own = {commit.subject_hash for commit in self.each}
            printed = {sha: subject for sha, subject in printed.items() if subject in own}
        for by_subject in (True, False):
            for commit in self.each:
                fitting = (sha for sha, subject in printed.items() if not by_subject or subject == commit.subject_hash)
                if not commit.sha and not commit.is_quiet and (sha := next(fitting, None)):
                    commit.sha, commit.subject_hash = sha, printed.pop(sha)
        self.each += [Commit(subject, sha) for sha, subject in printed.items()]

    def unprinted_ones_worked(self, text: str, exited_well: bool) -> bool:
        """Return whether the commits without a line of their own were made, and take their hashes from a log.

        The exit status is only that of the command's last part, so what git printed decides first.
        """
        if _REFUSED.search(text) or (not self.prints_status and _NOTHING_TO_COMMIT.search(text)):
            return False
        logged = {subject_hash(subject): sha for sha, subject in reversed(_LOGGED.findall(text)[:_MAX_COMMITS])}
        for commit in self.each:
            # The log may show an amended commit as it was before.
            if not commit.sha and not commit.amends and commit.subject_hash:
                commit.sha = logged.pop(commit.subject_hash, None)
        return exited_well or bool(_PUSH_FAILED.search(text))


def commits_of(script: str) -> Commits | None:
    """Return the commits that the script asks for. None if its output cannot tell of a commit either."""
    if not ("git" in script or "gt " in script or "jj " in script) or not _MAY_COMMIT.search(
        script.replace("\\\n", "")
    ):
        return None
    commits, previous = Commits(), Command()
    # The texts that a message may come from, by file name.
    texts: dict[str, str | None] = {}
    for command in commands_in(script):
        program, (subcommand, *arguments) = command.words[0], git_subcommand(command.words) or [""]
        if subcommand in _SUBCOMMANDS.get(program, ()):
            # The grammar drops the `-` of `-F - <<EOF`.
            texts |= dict.fromkeys(("-", "", "/dev/stdin"), command.stdin or previous.printed)
            options = _options(arguments)
            # Graphite and jj also use these subcommands to name a branch or to open an editor.
            is_commit = program == "git" or subcommand in ("commit", "modify") or {"-m", "--message"} & options.keys()
            if is_commit and not _NO_EFFECT & options.keys():
                commits.each.append(_commit(options, texts, previous.printed))
        elif (program, subcommand) == ("git", "status") and not {"-s", "-sb", *_NO_EFFECT}.intersection(arguments):
            commits.prints_status = True
        texts |= dict.fromkeys(command.outputs, command.printed)
        previous = command
    del commits.each[_MAX_COMMITS:]
    return commits


def _commit(options: dict[str, str], texts: dict[str, str | None], substituted: str | None) -> Commit:
    """Return the commit that the options ask for. `substituted` is what a `$(cat <<EOF ...)` among them gives."""
    message = options.get("-m") or options.get("--message")
    if message is None:
        subject = _subject(texts.get(options.get("-F", options.get("--file", UNKNOWN))))
    elif message == UNKNOWN:
        subject = _subject(substituted)
    else:
        subject = "" if _VARIABLE.search(_subject(message)) else _subject(message)
    return Commit(
        subject_hash(subject) if subject and not _OTHER_SUBJECT & options.keys() else None,
        is_quiet="-q" in options or "--quiet" in options,
        amends="--amend" in options,
    )


def _subject(message: str | None) -> str:
    """Return a message's first paragraph, which git joins into the subject."""
    return _BLANK_LINE.split((message or "").strip(), maxsplit=1)[0]


def _options(words: list[str]) -> dict[str, str]:
    """Return each option with its first value. Short ones may be joined, as in `-qam`."""
    options: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            break
        if word.startswith("--"):
            name, has_value, value = word.partition("=")
            options.setdefault(name, next(remaining, "") if name in _LONG_WITH_VALUE and not has_value else value)
        elif found := _SHORT_OPTIONS.fullmatch(word):
            options |= {f"-{letter}": "" for letter in found[1]}
            if found[2]:
                options.setdefault(f"-{found[2]}", found[3] or next(remaining, ""))
    return options
