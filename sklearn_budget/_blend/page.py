"""A fitted blend's leaderboard and column types, as HTML for a notebook."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

_SHOWN, _MOST_COLUMNS = 10, 200


def tables(model: Any) -> str:
    board, types = model.leaderboard_, model.column_types_
    n_shown = min(max(_SHOWN, len(model.weights_)), len(board["score"]))
    candidates = [
        [
            f"{board['weight'][row]:.2f}",
            "-" if np.isnan(board["score"][row]) else f"{board['score'][row]:.5g}",
            f"{board['n_samples'][row]:,}",
            f"{board['seconds'][row]:.1f}",
            board["family"][row],
            ", ".join(f"{key}={value!r}" for key, value in board["params"][row].items()),
        ]
        for row in range(n_shown)
    ]
    names = "weight", "score", "rows seen", "seconds", "family", "settings"
    more = f", the first {_MOST_COLUMNS}" * (len(types) > _MOST_COLUMNS)
    return (
        f"<p>{escape(f'The blend scores {model.best_score_:.5g}. {model._outlook}')}</p>"
        f"<details open><summary>Leaderboard</summary>{_table(names, candidates)}</details>"
        f"<details><summary>Column types{more}</summary>"
        f"{_table(['column', 'type'], list(types.items())[:_MOST_COLUMNS])}</details>"
    )


def _table(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    # These classes stop a notebook from typesetting what lies between two dollar signs.
    body = "".join(line("td", row) for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{line("th", names)}{body}</table>'
