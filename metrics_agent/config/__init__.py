"""`metrics-agent.yaml`, `schedules.yaml` and the repository that they describe."""
