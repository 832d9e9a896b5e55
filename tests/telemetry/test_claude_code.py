import pytest

from collectors.agent_logs import claude_code
from tests.support.project import ago, lines
from tests.support.telemetry import assistant, result, tool_turns, user


def test_a_response_on_several_lines_counts_once_with_its_largest_usage(project, claude):
    first = assistant("m", tokens=(10, 2), stop=None)
    claude(first)
    assert project.totals("calls", "output_tokens", "partial_output_calls") == (1, 2, 1)
    claude(first, assistant("m", tokens=(10, 300)), assistant("m", tokens=(10, 40), stop=None))
    assert project.totals("calls", "output_tokens", "partial_output_calls") == (1, 300, 0)


def test_lines_without_a_request_id_are_known_by_their_message_id(project, claude):
    claude(*[assistant("m", requestId=None)] * 2, assistant("other"), assistant("m", requestId=None, tokens=(10, 120)))
    assert project.totals() == (2, 20, 220)


def test_a_reused_message_id_is_two_calls_but_a_side_chain_copy_is_none(project, claude):
    claude(assistant("m", requestId="new", isSidechain=True, agentId="a", tokens=(10, 999)), name="agent-a")
    project.totals()
    claude(assistant("m"), assistant("gateway", requestId="1"), assistant("gateway", requestId="2"))
    assert (project.totals(), list(project.sessions())) == ((3, 30, 300), ["s1"])


def test_a_resumed_session_does_not_repeat_calls_or_tools(project, claude):
    turn = {"tools": [("t", "Read", {})]}
    claude(assistant("m1", **turn), result("t"))
    claude(
        assistant("m1", session="s2", **turn), result("t", session="s2"), assistant("m2", 4, session="s2"), name="s2"
    )
    assert {name: session["api_calls"] for name, session in project.sessions().items()} == {"s1": 1, "s2": 1}
    assert project.rows("SELECT session_id, outcome FROM tool_calls") == [("s1", "ok")]


def test_a_subagent_is_its_own_session_whether_nested_or_in_its_file(project, claude):
    def nested(line):
        return {
            "type": "progress",
            "sessionId": "s1",
            "data": {"type": "agent_progress", "agentId": "a1", "message": line},
        }

    claude(
        assistant("m"),
        nested(assistant("both")),
        nested(assistant("only-nested")),
        result("t") | {"toolUseResult": {"usage": {"input_tokens": 5}}},
    )
    claude(assistant("both", agentId="a1", isSidechain=True), name="s1/subagents/agent-a1")
    assert {name: session["api_calls"] for name, session in project.sessions().items()} == {"s1": 1, "s1/a1": 2}


def test_advisor_iterations_are_calls_of_their_own_model(project, claude):
    steps = [
        {"type": "message", "input_tokens": 10},
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 1000, "output_tokens": 200},
    ]
    claude(*[assistant("m", usage={"iterations": steps})] * 2)
    models = project.stats("usage")["models"]
    assert [(model["model"], model["calls"], model["cost_usd"]) for model in models] == [
        ("claude-opus-4-6", 1, 0.01),
        ("claude-sonnet-4-6", 1, 0.00153),
    ]


def test_a_sessions_status_is_how_its_transcript_ends(project, claude):
    interruption = [{"type": "text", "text": "[Request interrupted by user]"}]
    claude(
        assistant("a", session="went-on"),
        user(interruption, 4, "went-on"),
        assistant("b", 3, session="went-on"),
        name="1",
    )
    claude(assistant("c", session="stopped"), user(interruption, 4, "stopped"), name="2")
    claude(
        assistant("d", session="broke"),
        assistant("e", 4, session="broke", model="<synthetic>", isApiErrorMessage=True),
        name="3",
    )
    claude(user("/exit", session="empty"), name="4")
    found = {name: (session["status"], session["api_calls"]) for name, session in project.sessions().items()}
    assert found == {"went-on": ("ok", 2), "stopped": ("interrupted", 1), "broke": ("error", 1)}


def test_history_stays_after_the_transcripts_are_deleted(project, claude):
    path = claude(assistant("m"))
    project.totals()
    path.unlink()
    assert (project.totals(), list(project.sessions())) == ((1, 10, 100), ["s1"])


def test_a_half_written_line_waits_and_bad_lines_are_counted(project, claude):
    path = claude(
        assistant("a"), "{broken", assistant("text", tokens=("many", 1)), {"type": "new-kind", "message": "x"}
    )
    whole = lines([assistant("b")])
    path.write_text(path.read_text() + whole[:50])
    assert f"{path}:2: not a JSON object" in project.cli("stats", "usage").err
    first = project.stats("usage")
    path.write_text(path.read_text() + whole[50:])
    second = project.stats("usage")
    assert [(reply["totals"]["calls"], reply["sources"][0]["skipped"]) for reply in (first, second)] == [(1, 2), (2, 2)]


def test_odd_text_in_a_line_does_not_lose_its_call(project, claude):
    path = claude(
        assistant("a", cwd="half \ud83d", tools=[("t", "Bash", {"command": "echo \ud83d"})]), assistant("b", cwd="BYTE")
    )
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"BYTE", b"\xff").replace(b"\n", b"\r\n"))
    assert project.totals() == (2, 20, 200)


def test_a_cut_moved_or_rewritten_file_loses_and_doubles_nothing(project, claude):
    claude(assistant("a"), assistant("b"))
    project.totals()
    claude(assistant("a"))
    assert project.totals("calls") == (2,)
    path = claude(assistant("c"), assistant("a"), assistant("d"))
    assert project.totals("calls") == (4,)
    path.rename(path.with_name("moved.jsonl"))
    assert project.totals("calls") == (4,)


def test_only_new_lines_are_read_until_the_parser_changes(project, claude, monkeypatch):
    fed = []
    feed = claude_code.TranscriptParser.feed
    monkeypatch.setattr(claude_code.TranscriptParser, "feed", lambda self, line: fed.append(line) or feed(self, line))
    for records in ([assistant("a")], [assistant("a"), assistant("b")]):
        claude(*records)
        project.totals()
    assert len(fed) == 2
    monkeypatch.setattr(claude_code, "PARSER_VERSION", 99)
    assert (project.totals("calls"), len(fed)) == ((2,), 4)


def test_what_the_ledger_needs_is_stored_and_no_content(project, claude):
    secret = "correct-horse"
    claude(
        user(secret),
        assistant("m", cwd="/code/shop", gitBranch="fix/s-1"),
        *tool_turns(
            [
                ("Bash", {"command": f"echo {secret} && bd update s-1 --claim"}, secret),
                ("Bash", {"command": "bd update s-2 --claim || true"}, "Error claiming s-2: already claimed by x"),
                ("Bash", {"command": "bd close s-1; make"}, "Exit code 2\n✓ Closed s-1: done", True),
                ("Bash", {"command": "gh pr create -f"}, "https://github.com/acme/shop/pull/8"),
                ("Bash", {"command": "bd close s-9"}, "The user doesn't want to proceed with this", True),
            ]
        ),
        {"type": "pr-link", "sessionId": "s1", "timestamp": ago(4), "prNumber": 7, "prRepository": "acme/shop"},
    )
    project.totals()
    assert project.rows("SELECT cwd, branch FROM model_calls WHERE call_id = 'm'") == [("/code/shop", "fix/s-1")]
    assert project.rows("SELECT kind, task_id, succeeded, pr_number FROM session_events ORDER BY happened_at") == [
        ("claim", "s-1", True, None),
        ("claim", "s-2", False, None),
        ("close", "s-1", True, None),
        ("pr", None, None, 8),
        ("turn", None, None, None),
        ("pr", None, None, 7),
    ]
    assert secret not in str([project.rows(f"FROM {table}") for (table,) in project.rows("SHOW TABLES")])


@pytest.mark.parametrize(("path", "told"), [("nowhere", "Nothing is at"), (".beads", "holds no projects folder")])
def test_a_wrong_path_is_named(project, path, told):
    project.list_source("claude_code", path)
    outcome = project.cli("stats")
    assert outcome.code == 1
    assert told in outcome.err


def test_a_fork_leaves_its_original_whole_and_starts_with_its_own_call(project, claude):
    claude(assistant("m", 90, session="zz"), name="zz")
    claude(assistant("m", 90, session="aa"), assistant("own", 3, session="aa"), name="aa")
    assert {name: session["api_calls"] for name, session in project.sessions().items()} == {"zz": 1, "aa": 1}
    assert list(project.sessions(days=1)) == ["aa"]
