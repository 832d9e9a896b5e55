"""Reads a plain question as a command, by rules: `clues` finds what it mentions, and `meaning` picks the view."""
