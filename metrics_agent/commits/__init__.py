"""Reads git history into the warehouse, and derives what became of each commit and which calls led to it."""
