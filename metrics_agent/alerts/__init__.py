"""Thresholds, what is remembered of the alerts that they raise, and the verdict that follows."""
