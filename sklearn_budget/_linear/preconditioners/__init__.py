"""Inverses of approximate Hessians, and when a solver moves from one to the next."""
