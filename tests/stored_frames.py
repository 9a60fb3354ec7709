"""The frames on which the stored models of state 3 were fitted. Their values must never change.

They hold spellings that state 3 read in its own way, such as `"Ely "` beside `"Ely"`.
"""

import numpy as np
import pandas as pd
import polars as pl

_WORDS = ["red", "blue", "box", "tin", "gift", "card", "café", "cafe\u0301", "door", "urgent"]
_TOWNS = ["Ely", "ely", "Ely ", "Rye", "07", "7", "n/a", None]


def sales(n=160, start=0):
    """A frame with a column of every kind, and its target. No random generator is involved."""
    k = np.arange(start, start + n)
    size, town, day = k * 37 % 101 / 8, k * 5 % 8, k * 53 % 400
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")
    odd = {3: "n/a", 11: "$5", 19: "1,045", 27: "1_2"}
    frame = pd.DataFrame(
        {
            "size": np.where(k % 13 == 0, np.nan, size),
            "count": k * 7 % 45,
            "town": np.array(_TOWNS, object)[town],
            "rate": pd.Categorical(np.array([0.1234561, 0.1234562, 2.0])[k % 3]),
            "open": k % 5 < 2,
            "sold": days,
            "seen": (days + pd.to_timedelta(k % 24, "h")).tz_localize("Etc/GMT+5"),
            "due": np.where(k % 40 == 1, "31/10/2021", days.strftime("%Y-%m-%d")),
            "month": days.to_period("M"),
            "wait": pd.to_timedelta(k % 9 * 700, "ns"),
            "dose": [odd.get(j % 60, f"{j * 29 % 97 / 4}") for j in k],
            "spelt": [f" {j % 6}" if j % 4 else "1_2" for j in k],
            "note": [" ".join(_WORDS[j // step % 10] for step in (1, 3, 10, 100)) for j in k],
            "item": [f"{_WORDS[j % 10]} {_WORDS[j // 10 % 4]}" for j in k],
            "id": [f"A{j}" for j in k],
            "empty": None,
        }
    )
    y = size + town + day / 100 + k % 3 + k % 9 / 2 + k * 29 % 97 / 30 + 3 * (k % 10 == 9)
    return frame, y + k**2 * 7 % 151 / 12


def in_polars(frame):
    """Without the columns whose types polars lacks."""
    kept = frame.drop(columns=["rate", "month", "seen", "wait", "empty", "sold"])
    return pl.DataFrame(kept.astype(object).where(kept.notna(), None).to_dict("list"))
