"""The commands of docs/getting-started.md, in its order, put a digest into Slack."""

import re

import pytest

from tests.support.examples import command_lines
from tests.support.manual import read_pages, shell_examples
from tests.support.project import closed, issue
from tests.support.slack_server import shown

EXAMPLES = "\n".join(shell_examples(read_pages()["getting-started.md"]))


def commands(text):
    """Return the product's command lines, but for the demo and the server, which have tests of their own."""
    return [line for line in command_lines(text) if line[0] not in ("demo", "serve")]


@pytest.mark.parametrize("variable", ["SLACK_WEBHOOK_URL", "SLACK_BOT_TOKEN"])
def test_from_nothing_to_a_digest(project, slack, monkeypatch, variable):
    project.track(issue("a"), closed("b", 6))
    assert variable in re.findall(r"export (\w+)=", EXAMPLES)
    before, after = map(commands, EXAMPLES.split("export SLACK", 1))
    assert [project.cli(*line).code for line in before] == [0, 0]

    monkeypatch.setenv(variable, slack.token if "TOKEN" in variable else slack.webhook_url)
    config = project.root / "metrics-agent.yaml"
    config.write_text(
        config.read_text().replace('channel: "#dev-agents"', f'base_url: {slack.api_url}\n  channel: "#leads"')
    )
    results = [project.cli(*line) for line in after]
    assert ([result.code for result in results], "slack sent to" in results[-1].out) == ([0, 0], True)
    (digest,) = slack.posts
    assert "Shipped 1 task" in shown(digest)
    assert [reply["channel"] for reply in slack.replies] == (["C002"] if "TOKEN" in variable else [])

    again = project.cli(*after[-1]).out
    assert ("slack already sent" in again, "--resend" in again, len(slack.posts)) == (True, True, 1)
