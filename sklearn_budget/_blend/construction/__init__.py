"""Choosing constructed features for a fold, from its training rows alone."""
