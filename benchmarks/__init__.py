"""Benchmarks: one module, and one command, for each table in the docs."""
