"""Adapters for agent frameworks. Each module imports its own framework, and nothing else imports these modules."""
