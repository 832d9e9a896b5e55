"""A loopback proxy for Anthropic's Messages API, for agents such as Claude Code whose code you cannot change."""
