"""The linear estimators that are given their penalty, and what all linear estimators share."""
