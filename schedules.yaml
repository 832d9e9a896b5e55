# When `metrics-agent serve` works, and which slot `metrics-agent run` reports on.
# Times are in the configured time zone. Each job also takes `channel` and `enabled`.
jobs:
  watch: {cron: "*/5 * * * *"}  # looks for runaway sessions
  collect: {cron: "0 * * * *"}  # hourly, so that waits for a human can be timed
  daily: {cron: "0 9 * * *"}
  weekly: {cron: "0 9 * * mon"}
  monthly: {cron: "0 9 1 * *"}
