"""Speed and memory against their targets. `make bench` runs them all; docs/benchmarks.md has the method."""
