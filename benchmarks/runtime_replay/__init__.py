"""What the runtime saves on real Claude Code sessions, priced by a provider of the benchmark's own."""
