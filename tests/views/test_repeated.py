"""A parameter that may be repeated keeps all its values, in order, on every surface."""


def test_spend_by_two_keys(swarm, surfaces):
    ask, arguments = surfaces(), {"by": ["month", "agent"]}
    printed = ask.cli("spend", {}, "--by", "month", "--by", "agent", "--json").json
    assert [(row["month"], row["agent"], row["cost_usd"]) for row in printed["rows"]] == [
        ("2026-01", "hermes", 6),
        ("2026-01", "claude_code", 1.5),
    ]
    assert ask.http("spend", arguments).json()["rows"] == printed["rows"]
    assert ask.mcp("spend", arguments).structured_content["rows"] == printed["rows"]
    assert "cost, by month and agent" in ask.page("spend", arguments)[1]
    assert "Spend by month and agent" in ask.slack("spend", {"by": "month --by agent"})
