"""Each metric's one definition: a function of a window and the stored data."""
