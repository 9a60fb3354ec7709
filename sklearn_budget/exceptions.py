"""Errors and warnings particular to this package."""

__all__ = ["BudgetTooSmallError", "PartialRefitWarning"]


class BudgetTooSmallError(ValueError):
    """No fit could finish within the search's budget."""


class PartialRefitWarning(UserWarning):
    """The search's best estimator was trained on only part of the rows given."""
