"""Choosing the penalty of a linear model by cross-validation."""
