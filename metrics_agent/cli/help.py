"""The examples at the end of each command's help."""

PROGRAM = "metrics-agent"


def examples(commands_by_purpose: dict[str, str]) -> str:
    lines = [f"  # {purpose}\n  {PROGRAM} {command}" for purpose, command in commands_by_purpose.items()]
    # click leaves a paragraph that starts with \b unwrapped, so a line can be copied whole.
    return "\n".join(["\b", "Examples:", *lines])
