"""A progress bar, for a terminal or a notebook."""

from types import TracebackType
from typing import Any, Self


class Bar:
    """Shows how far a fit is towards `total`, if `shown`. It never moves backwards."""

    def __init__(self, layout: str, *, shown: bool, total: float = 1.0) -> None:
        self._bar: Any = None
        self._total, self._done = total, 0.0
        if shown:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=total, bar_format=layout, mininterval=0.2, miniters=0)

    @classmethod
    def of(cls, name: str, verbose: int) -> Self:
        return cls(name + " {percentage:3.0f}%|{bar}| {elapsed}{postfix}", shown=verbose > 0)

    def show(self, done: float, news: str) -> None:
        self._done = min(max(self._done, done), self._total)
        if self._bar is not None:
            self._bar.set_postfix_str(news, refresh=False)
            self._bar.n = self._done
            self._bar.update(0)

    def approach(self, goal: float, share: float, news: str) -> None:
        """For a stage of unknown length: cover this share of the way that is left to its goal."""
        self.show(self._done + share * (goal - self._done), news)
        if self._bar is not None:
            self._bar.refresh()

    def close(self) -> None:
        if hasattr(self._bar, "container"):  # A notebook would paint an early end as a failure.
            self._bar.total = self._bar.n
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self.close()
