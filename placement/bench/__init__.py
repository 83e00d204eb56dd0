"""Benchmarks: seeded instances, the peers to race against, and the runner."""
