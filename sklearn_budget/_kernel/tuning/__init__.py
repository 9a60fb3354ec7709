"""Choosing the feature transform, the kernel and the rank, by validating a small ridge fit."""
