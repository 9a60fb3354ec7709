"""Boosted trees on the table's columns and the features that are constructed from them."""

from ..objectives import BlendObjective
from .base import Settings, Shape
from .boosting import BoostingFamily

# With fewer rows, screening would choose among noise. With more columns, it would see few pairs.
_LEAST_ROWS, _MOST_COLUMNS = 300, 400


class ConstructedFamily(BoostingFamily):
    name, promise, cost = "constructed", 0.15, 3.0
    can_be_monotone = False

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space = {name: values for name, values in self.space.items() if name != "levels"}
        # In the order of benchmarks/portfolio.py.
        rows = [
            (0.05, 20, 20, 0.75, 0.3, 1.0, False),
            (0.07, 12, 10, 1.0, 0.7, 20.0, True),
            (0.07, 3, 20, 0.6, 0.3, 0.1, False),
            (0.05, 12, 10, 1.0, 0.5, 1.0, True),
        ]
        self.portfolio = [dict(zip(self.space, row, strict=True)) for row in rows]

    def suits(self, shape: Shape) -> bool:
        is_narrow = not shape.is_sparse and 1 < shape.n_columns <= _MOST_COLUMNS
        return is_narrow and shape.n_rows >= _LEAST_ROWS and not self.has_many_classes

    def view(self, settings: Settings) -> str:
        return "constructed"
