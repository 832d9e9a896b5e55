"""The report model, its renderers and its delivery. Private: the Python API is what `metrics_agent` exports."""
