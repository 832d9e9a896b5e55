"""The scheduled work: store a slot's report, deliver it once, rebuild the past, and keep time."""
