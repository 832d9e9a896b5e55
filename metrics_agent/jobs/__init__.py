"""The scheduled work: store a slot's report, deliver it once, tell of alerts and milestones, and keep time."""
