"""How each column is read, as plain data that a fitted estimator stores."""

from dataclasses import dataclass, field
from typing import Any, Literal, Required, TypedDict

from .._design import Array

N_LEVEL_HASHES = 2**30

ColumnType = Literal["number", "category", "date", "text", "ignored"]
#: Of times: written without a zone, in UTC, or in any other zone.
Zone = Literal["none", "UTC", "local"]


class Levels(TypedDict):
    """A row's code is its level's place in `names`. The level "" is the missing value.

    A CSV file turns text such as "NA" into a missing value. Of the training rows that would be
    missing after that, `blank_share` were missing already.
    """

    names: list[str]
    blank_share: float
    were_numbers: bool  # whether the training column was typed as numbers


class Column(TypedDict, total=False):
    """One column of the user's table. It gives the matrix the parts that its keys ask for."""

    name: Required[Any]
    type: Required[ColumnType]  # as `column_types_` reports it
    why_ignored: Literal["declared", "empty", "constant", "id"]

    # The parts, in the order in which they enter the matrix.
    quantity: Literal["number", "duration", "date"]  # the last two are in seconds
    calendar: bool  # a date's place in its year, month, week and day
    levels: Levels  # beside a quantity, these are its units and the text that is no quantity
    is_hashed: bool  # whether a code also has a hash of its level, as its fraction
    codes: Array  # the whole numbers that also have a level each
    is_only_code: bool  # whether `codes` take the place of the quantity
    words: bool

    # What the training rows showed of a quantity.
    range: tuple[float, float]  # of its finite values
    is_whole: bool
    notation: str  # its decimal mark, or the order of a date's fields
    format: str  # of a date, if the user gave one
    units: list[str]
    has_multiples: bool  # whether "K" and "M" stand for thousands and millions
    groups_by_points: bool  # whether "1.045" occurred, and was a thousand
    doubtful_scale: float  # by which the quantity may have to be multiplied, in another form
    blank_share: float  # if it had infinity: of the values that were not finite, those missing
    zone: Zone
    placeholder: str  # the text that stood for a missing value

    is_lenient: bool  # whether text that is no quantity is expected, and needs no warning
    is_verbatim: bool  # whether `verbatim.py` reads it


def parts_of(column: Column) -> tuple[Any, ...]:
    """Columns for which this is equal give the matrix the same kinds of column."""
    has_levels, has_words = "levels" in column, bool(column.get("words"))
    return column.get("quantity"), bool(column.get("calendar")), has_levels, has_words


class Schema(TypedDict):
    """Unless `by_name`, a table's columns are taken in order, as an array's always are."""

    columns: list[Column]
    by_name: bool


@dataclass(frozen=True)
class MatrixLayout:
    """What the matrix's columns hold. Any that is in neither `categories` nor `texts` has numbers.

    `categories` gives the number of codes in each, of which the last is for unseen levels. In a
    column of `texts`, a row has the place of its text in the list. `whole` lists the columns of
    whole numbers, which may be codes. `dates` lists the columns of seconds, each of which its
    calendar follows. `sources` has the place in the user's table of each column, and is empty
    if X was not read.
    """

    categories: dict[int, int] = field(default_factory=dict)
    texts: dict[int, list[str]] = field(default_factory=dict)
    whole: list[int] = field(default_factory=list)
    dates: list[int] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
