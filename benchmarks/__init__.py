"""Benchmarks. Each is a module to run: see docs/benchmarks.md."""
