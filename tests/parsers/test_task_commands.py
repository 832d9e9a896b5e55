import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.agent_logs.parsing.task_commands import succeeded, task_actions
from collectors.common.limits import TEXT_CHARACTERS
from tests.parsers.strategies import strung, task_ids, texts


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("bd update s-1 --claim", "claim s-1"),
        ("bd update --status in_progress s-1.2 s-3", "claim s-1.2, claim s-3"),
        ("cd x && BD_ACTOR=a /usr/bin/br --json update s-1 -s hooked 2>&1 | tail -1", "claim s-1"),
        ("bd update s-1 --status=closed", "close s-1"),
        ("time { { bd close s-1; } }; ! { { { bd close s-2; } } }", "close s-1, close s-2"),
        ("time {\n{ bd close s-1; }\n}; '{ {' bd close s-2", "close s-1"),
        ("0<in-1.txt bd close s-1; A=1 0<&3 bd close s-2; bd 0<<<x close s-3", "close s-1, close s-2, close s-3"),
        ("{fd}<in-1.txt bd close s-1", "close s-1"),
        ("0 <in-1.txt bd close s-1; '0'<in-1.txt bd close s-2", ""),
        ('bd close s-1 --reason "see s-2; bd close s-3" \\\n && bd update s-4 --claim', "close s-1, claim s-4"),
        ("bd close s-1 -r follow-up > out-1.txt\nbd update s-2 --assignee coder-agent --claim", "close s-1, claim s-2"),
        ("bash -lc 'bd update s-1 --claim'", "claim s-1"),
        ('bd close s-1 -r "Done\n#12 is next" # then; bd close s-2', "close s-1"),
        ("# don't forget\nbd close s-1", "close s-1"),
        ("git commit -F - <<'EOF'\nit's done\nbd close s-9\nEOF\nbd close s-1", "close s-1"),
        ("gt hook gt-1 && gt done", "claim gt-1, close None"),
        ("gt hook gt-1 other/polecats/nux; gt sling gt-2 rig", ""),
        ("bd show s-1; bd list --status in_progress; bd update s-1 --priority 1", ""),
        ('echo "bd update s-1 --claim"; grep bd close s-1', ""),
        ("bd update $ID --claim; bd close $ID; bd close s-1 --help", "claim None"),
        ("timeout -k 5 30 uv run bd update s-1 --claim>/dev/null # it's mine", "claim s-1"),
        ("bash -l -c 'bd update s-1 --status open; bd ready --claim; bd ready -s open'", "release s-1, claim None"),
        ("bd unclaim s-1 s-2 -r stuck-here; bd defer s-3 --until next-week", "release s-1, release s-2, release s-3"),
        ("bd duplicate s-1 --of s-2 && bd supersede s-3 --with=s-4", "close s-1, close s-3"),
        ("bd human dismiss s-1; bd todo done s-2; bd delete s-3; bd delete s-4 -f", "close s-1, close s-2, close s-4"),
        (
            "bd update s-1 --assignee ''; bd update s-2 --defer +1d; bd reopen s-3",
            "release s-1, release s-2, release s-3",
        ),
        ("bd assign s-1 ''; bd assign s-2 nux; bd update s-3 --defer ''; bd undefer s-4; bd duplicates", "release s-1"),
        ("gt unhook; gt unsling gt-1; gt unsling rig/nux; gt release gt-2", "release None, release gt-1, release gt-2"),
    ],
)
def test_claims_and_closes(command, expected):
    assert ", ".join(f"{action} {task}" for action, task in task_actions(command)) == expected


PLACES = [
    'OUT="$( CMD )"',
    "export OUT=$( CMD )",
    "diff <( CMD ) f",
    "until CMD; do sleep 1; done",
    "while CMD; do break; done",
    "if false; then :; elif CMD; then :; fi",
    "for x in 1; do CMD; done",
    "case a in a) CMD;; esac",
    "( cd x && CMD )",
    "take() { CMD; }; take",
    "function take { CMD; }",
    "true | CMD",
    "a | b | c\nCMD",
    "cat <<END >out\ntext\nEND\nCMD",
    "cat <<END>out\ntext\nEND\nCMD",
]
SIMPLE_PLACES = [
    "OUT=`CMD`",
    'echo "`CMD`"',
    "echo `date` `CMD`",
    "! CMD",
    "time { CMD; }",
    "echo\n\\CMD",
    "a | b | c\nCMD > out",
    "cat <<END && CMD\ntext\nEND",
    "cat <<END; CMD\ntext\nEND",
    "cat <<END >out; CMD\ntext\nEND",
    "cat <<END\n$(CMD)\nEND",
]


@pytest.mark.parametrize("place", PLACES + SIMPLE_PLACES)
@pytest.mark.parametrize("wrap", [str, lambda script: shlex.join(["bash", "-lc", script])], ids=["bare", "in-bash"])
def test_a_claim_is_found_wherever_the_shell_would_run_it(place, wrap):
    assert task_actions(wrap(place.replace("CMD", "bd update s-1 --claim"))) == [("claim", "s-1")]


@given(st.lists(st.sampled_from(PLACES), min_size=2, max_size=3))
def test_a_claim_is_found_in_nested_places(places):
    command = "bd update s-1 --claim"
    for place in places:
        command = place.replace("CMD", command)
    assert task_actions(command) == [("claim", "s-1")]


def test_a_substitution_runs_before_its_command_and_is_no_task_id():
    assert task_actions('bd close s-1 s-$(echo 2) -r "$(bd update s-3 --claim)"') == [
        ("claim", "s-3"),
        ("close", "s-1"),
    ]


@pytest.mark.parametrize(
    "redirection",
    ["< in-1.txt", "<in-1.txt", "3<in-1.txt", '> "out-1.txt"', ">| out-1", "&>> out-1", "<<< in-1", "2>&1"],
)
@pytest.mark.parametrize(
    "form", ["bd close s-1 s-2 {}", "bd close s-1 {} s-2", "x && bd close s-1 {} s-2", "{} bd close s-1 s-2"]
)
def test_a_redirection_is_no_task_and_hides_none(form, redirection):
    assert task_actions(form.format(redirection)) == [("close", "s-1"), ("close", "s-2")]


@pytest.mark.parametrize(
    "text",
    [
        "cat <<END\nbd close s-9\nEND",
        "cat <<-END\n\tbd close s-9\n\tEND",
        "cat <<'END-1'\n$(bd close s-9)\nEND-1",
        "cat <<\\END\nbd close s-9\nEND",
        "git commit -m \"$(cat <<'END'\nit's (done)\nbd close s-9\nEND\n)\"",
        "echo '$(bd close s-9)' \"\\$(bd close s-9)\"",
        "echo $'it\\'s\nbd close s-9'",
        "true # $(bd close s-9)",
    ],
)
def test_text_is_no_command(text):
    assert task_actions(f"bd close s-1\n{text}\nbd close s-2") == [("close", "s-1"), ("close", "s-2")]


@pytest.mark.parametrize(
    "broken",
    [
        'echo "a\nbd close s-9',
        "echo 'a\nbd close s-9",
        "echo 'a; bd close s-9; b",
        'bd close s-9 -r "a',
        "cat <<END\nbd close s-9",
        "if x; then",
        "echo $(",
        "echo \ud83d \0",
    ],
)
def test_broken_syntax_keeps_what_came_before_and_invents_nothing(broken):
    assert task_actions(f"bd close s-1\n{broken}") == [("close", "s-1")]


@pytest.mark.parametrize("piece", ["(", "$(", '"$(', "${", "a|", "a&&", "a ", "`", "a=(", "<<E ", "cat <<E\n$(", ") "])
def test_a_huge_command_takes_little_time(piece):
    started = time.process_time()
    assert task_actions("bd close s-1\n" + piece * (TEXT_CHARACTERS // len(piece))) in ([], [("close", "s-1")])
    assert time.process_time() - started < 5


def test_nesting_may_be_deeper_than_pythons_stack():
    assert task_actions("echo $(" * 3000 + "bd close s-1" + ")" * 3000) == [("close", "s-1")]


def test_the_parser_is_loaded_only_for_a_command_that_may_touch_tasks():
    program = (
        "import sys; from collectors.agent_logs.parsing.task_commands import task_actions\n"
        "for command in ('bd list && git status', 'bd close s-1'):\n"
        "    task_actions(command); print('tree_sitter' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2], text=True)
    assert printed.split() == ["False", "True"]


def test_bds_words_are_about_one_task_only():
    output = "✓ Updated issue: s-1\nError updating s-12: not found"
    assert [succeeded(task, output, exited_well=True) for task in ("s-1", "s-12", "s-3")] == [True, False, True]


FORMS = {
    "bd update {} --claim": "claim",
    "br update --status=in_progress {}": "claim",
    "bd --json update {} -s open": "release",
    "bd close {}": "close",
    "bd show {}": None,
    "echo bd close {}": None,
}
SYNTAX = ("'", '"', "\\", "&&", ";", "\n", "<<E", "E", "#")
notes = texts | strung("bd close s-9", ";", "&&", "\n", " ", "#", "'", "> f", "<<E", "--help", "(", most=5)


@given(
    st.lists(st.tuples(st.sampled_from(list(FORMS)), task_ids, notes), max_size=3),
    st.sampled_from([" && ", "; ", "\n", " 2>&1 || "]),
    st.booleans(),
)
def test_quoted_text_neither_hides_nor_adds_an_action(steps, separator, is_wrapped):
    command = separator.join(f"{form.format(task)} --notes {shlex.quote(f'x {note}')}" for form, task, note in steps)
    command = shlex.join(["bash", "-lc", command]) if is_wrapped else command
    assert task_actions(command) == [(FORMS[form], task) for form, task, _ in steps if FORMS[form]]


@given(st.dictionaries(task_ids, st.booleans()), st.booleans())
def test_each_task_is_judged_by_its_own_line_of_output(worked, exited_well):
    output = "\n".join(f"✓ Closed {task}" if ok else f"Error closing {task}: not found" for task, ok in worked.items())
    assert {task: succeeded(task, output, exited_well) for task in worked} == worked


@given(strung("bd", "gt", "update", "close", "--claim", "s-1", "-s", "sh", "-c", "timeout", *SYNTAX, between=" "))
def test_no_command_breaks_the_parser_or_invents_a_task(command):
    assert {task for _, task in task_actions(command)} <= {"s-1", None}
