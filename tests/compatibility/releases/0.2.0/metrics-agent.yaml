timezone: UTC
state_dir: ../state
public_url: https://metrics.example.com
repos:
  - {path: ., name: sample-shop, github: sample/shop, folders: [/workspace, /Users/dev*/code/shop, /home/dev*/code/shop], former_remotes: ["https://example.com/sample/store.git"]}
beads: {use_bd: false, stale_after_days: 7, exclude_titles: ["^Digest: "], stalled_after_hours: 24, report_issue: false}
worktrees: {recent_commit_hours: 2}
sources:
  claude_code: {paths: [../claude]}
  codex: {paths: [../codex]}
  hermes_telemetry: {paths: [../telemetry.db]}
  hermes_state: {paths: [../state.db]}
  otel: {paths: [../traces.jsonl]}
  runtime: {paths: [../store.db]}
  skill_log: {paths: [../injection_log.csv], threshold: 0.3, date_order: auto}
  fleet: {paths: [../export], stale_after_hours: 48, retired: [old-laptop], repos: ["*"]}
  github: {history_days: 90, bots: [helper], agents: {own: {branches: ["own/*"]}}}
  posthog: {project_id: 1, host: "https://posthog.example.com"}
  stripe: {every_hours: 24, cancellation_leaves_mrr: at_end}
  aws:
    region: eu-west-1
    apis: [{name: storefront, stage: prod}, {name: checkout, type: lambda}]
    buckets: [{name: shop-images}]
export: {name: main, labels: true}
telemetry: {idle_minutes: 30, titles: true, digest_findings: 3, smells: {loop_trap: {tool_calls: 10, top_share: 0.8}}}
prices:
  "*": {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
budgets:
  global: {daily_usd: 50, monthly_usd: 250}
  per_profile: {default: {monthly_usd: 60}, overrides: {coder: {monthly_usd: 600}}}
thresholds: {soft_pct: 0.8, hard_pct: 1.0}
slack: {channel: "#dev-agents", channels: ["#dev-agents"], external_channels: ["#partners"]}
alerts:
  blocked_tasks: {warning: 0, critical: 1, count: all}
  waiting_for_human: {warning: 0, warning_hours: 4, critical: 5, critical_hours: 8}
  queue_depth: {enabled: false}
  stalled_tasks: {enabled: true}
  runaway_session: {enabled: true}
people: {Platform lead: [dev1, "laptop-*"]}
plans: {claude_code: {monthly_usd: 200, seats: 5}}
guard: {session_usd: 50, task_usd: 100, daily_usd: 500}
needs_you: {spend_usd: 5, review_hours: 4}
agents:
  coder-agent: {title: Coder, description: Builds features and fixes bugs., source_kind: coding, aliases: ["shop/polecats/*"]}
