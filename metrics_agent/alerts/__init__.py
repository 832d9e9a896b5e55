"""Thresholds, and the verdict that follows from them."""
