"""Readers of outside sources. Private: the Python API is what `metrics_agent` exports."""
