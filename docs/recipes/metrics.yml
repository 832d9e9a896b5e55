# Save as .github/workflows/metrics.yml. Set `timezone` in metrics-agent.yaml, the secret SLACK_BOT_TOKEN,
# and the variable METRICS_AGENT_SOURCE: the git+https address, with a tag, to install from.
name: metrics
on:
  schedule:
    - cron: "7 * * * *" # GitHub delays and drops runs at the top of the hour
  workflow_dispatch:
permissions:
  contents: read
  checks: read
  statuses: read
  pull-requests: read
  issues: read # write, to file the report as an issue
concurrency: metrics # two runs would each start from the same state, and both post
jobs:
  metrics:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      XDG_DATA_HOME: ${{ github.workspace }}/.metrics-state
    steps:
      - uses: actions/checkout@v5
      - run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.METRICS_AGENT_SOURCE }}
      # A cache entry cannot change, so each run saves its own and restores the newest.
      - uses: actions/cache/restore@v4
        id: restore
        with:
          path: .metrics-state
          key: metrics-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: metrics-
      - run: metrics-agent run due
        env:
          GITHUB_TOKEN: ${{ github.token }}
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
      # Also after a failure, as the state says what has been posted.
      - uses: actions/cache/save@v4
        if: always() && steps.restore.outcome == 'success'
        with:
          path: .metrics-state
          key: ${{ steps.restore.outputs.cache-primary-key }}
