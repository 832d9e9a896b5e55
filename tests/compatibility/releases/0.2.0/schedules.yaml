jobs:
  collect: {cron: "0 * * * *"}
  daily: {cron: "0 9 * * *", channel: "#dev-agents"}
  weekly: {cron: "0 9 * * mon", enabled: true}
  monthly: {cron: "0 9 1 * *"}
  watch: {cron: "*/5 * * * *"}
milestones: {prs_merged: 10, epic_closed: true}
