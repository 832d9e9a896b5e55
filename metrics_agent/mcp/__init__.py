"""Read-only tools for agents."""
