"""What shipped in a window, by name: tasks by epic, then pull requests and commits, then chores."""
