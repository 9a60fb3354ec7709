"""Errors and warnings particular to this package."""

__all__ = ["BudgetTooSmallError", "GridEdgeWarning", "PartialReadWarning", "PartialRefitWarning"]


class BudgetTooSmallError(ValueError):
    """No fit could finish within the search's budget."""


class PartialReadWarning(UserWarning):
    """A source of rows failed, was slow, or had not ended when the time for reading did."""


class PartialRefitWarning(UserWarning):
    """The search's best estimator has only part of the rows given, or of its rounds."""


class GridEdgeWarning(UserWarning):
    """The best value was the first or last of those tried, so one beyond them may be better."""
