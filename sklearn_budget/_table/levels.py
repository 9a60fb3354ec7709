"""The levels of a category, and knowing each again after it has been typed or stored otherwise."""

import numpy as np
import pandas as pd

from .._design import Array
from .cells import Spellings
from .notation import matches
from .schema import Levels

MOST_LEVELS = 2**16  # beyond the commonest so many, a level counts as unseen

#: What `pandas.read_csv` turns into a missing value.
CSV_MISSING = {"NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "<NA>"}
CSV_MISSING |= {"#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}

_RARE_VARIANT = 0.1  # of the rows of the commonest spelling: a variant with fewer is a slip
_RIVAL_VARIANT = 0.75  # and one with more may be a word of its own, as "Polish" is beside "polish"
_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
# Codes such as "12e45" and "1_12", which only a file's reader takes for numbers.
_NUMBER_LIKE_CODE = r"[0-9]+e[0-9]+|[0-9]+(?:_[0-9]+)+"
_PLAIN_INTEGER = r"0|-?[1-9][0-9]*"
_FRACTION = r"-?[0-9]+(?:\.[0-9]+(?:e-[0-9]+)?|e-[0-9]+)"  # in its plain form
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9:.]+"
# JSON keeps ten decimals of a number, and single precision keeps seven digits.
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-10, 1e-7
_UNLIKELY = 1e-3


def learn_levels(spellings: Spellings) -> Levels:
    table = pd.DataFrame({"text": spellings.texts, "rows": spellings.counts})
    table = _without_case_variants(table[table["rows"] > 0])
    if len(table) > MOST_LEVELS:
        table = table[table["rows"] >= np.partition(table["rows"], -MOST_LEVELS)[-MOST_LEVELS]]
        table = table.sort_values(["rows", "text"], ascending=[False, True]).head(MOST_LEVELS)
    blank = table["rows"][table["text"] == ""].sum()
    lookalikes = table["rows"][table["text"].isin(CSV_MISSING)].sum()
    share = float(blank / max(blank + lookalikes, 1))
    return {"names": sorted(table["text"].tolist()), "blank_share": share}


def _without_case_variants(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the spellings that are another level in other capitals.

    A rare variant is one. So is any word in small letters or capitals, unless it alone rivals its
    other spelling. Codes such as "a" and "A", or "aXb" and "AxB", stay apart if both are common.
    """
    keys = table["text"].str.lower()
    if not (is_shared := keys.duplicated(keep=False)).any():
        return table
    shared = table[is_shared].assign(key=keys).sort_values(["rows", "text"], ascending=False)
    text, groups = shared["text"], shared.groupby("key", sort=False)
    share = shared["rows"] / groups["rows"].transform("first")
    is_word = text.str.count(r"[^\W0-9_]|[^\x00-\x7f]") >= 3
    is_word &= text.str.islower() | text.str.isupper() | text.str.istitle() | _is_sentence(text)
    is_habit = groups.ngroups > 1
    is_variant = (share <= _RARE_VARIANT) | (is_word & (is_habit | (share < _RIVAL_VARIANT)))
    is_variant &= shared["key"].duplicated()
    has_one_level = (~is_variant).groupby(shared["key"]).transform("sum") == 1
    return table.drop(shared.index[is_variant & has_one_level])


def _is_sentence(text: pd.Series) -> pd.Series:
    return text == text.str.capitalize()


def exact_codes(spellings: Spellings, levels: Levels) -> Array:
    """Each text's place among the levels. One that is not there gets the place after the last."""
    places = pd.Index(levels["names"], spellings.texts.dtype).get_indexer(spellings.texts)
    return np.where(places < 0, len(levels["names"]), places)


def level_codes(spellings: Spellings, levels: Levels, *, were_numbers: bool) -> Array:
    """As `exact_codes`, but a text that is a level in another form gets that level's place.

    If the cells `were_numbers`, their spelling is ours, so 7 is as much "07" as it is "7".
    """
    codes, names = exact_codes(spellings, levels), pd.Series(levels["names"], dtype=str)
    is_open = ((codes == len(names)) | were_numbers) & ~spellings.is_blank
    if is_open.any():
        texts, known = spellings.texts[is_open], _plain_forms(names, were_numbers)
        if were_numbers:
            _check_numbers(texts, names, known)
        found = _by_plain_form(texts, names, known)
        codes[is_open] = np.where(found < 0, len(names), found)
    if spellings.is_blank.any():
        codes[spellings.is_blank] = _code_of_blank(spellings, levels)
    return codes


def _plain_forms(texts: pd.Series, are_codes_numbers: bool = False) -> pd.Series:
    """What is left of each text after a trip through a file, in small letters."""
    forms = texts.str.lower().mask(texts.isin(CSV_MISSING), "")
    forms = forms.mask(forms == "true", "1").mask(forms == "false", "0")
    is_number = matches(forms, _NUMBER) & ~matches(forms, _PLAIN_INTEGER)
    is_code = matches(forms, _NUMBER_LIKE_CODE)
    is_number = is_number | is_code if are_codes_numbers else is_number & ~is_code
    forms[is_number] = [_plain_number(text) for text in forms[is_number].tolist()]
    is_time = matches(forms, _TIME)
    times = forms[is_time].str.replace("t", " ").str.replace(r"\.0+$", "", regex=True)
    forms[is_time] = times
    return forms.str.removesuffix(" 00:00:00")


def _plain_number(text: str) -> str:
    if text.lstrip("+-").isdigit() and len(text) < 100:
        return str(int(text))
    number = float(text)
    return str(int(number)) if number.is_integer() and abs(number) <= 2**53 else repr(number)


def _by_plain_form(texts: pd.Series, names: pd.Series, known: pd.Series) -> Array:
    """The place of the one level that has each text's plain form, or −1."""
    forms, is_shared = _plain_forms(texts), known.duplicated(keep=False).to_numpy()
    if (clashes := forms.isin(known[is_shared]) & (forms != "")).any():
        text, form = texts[clashes].iloc[0], forms[clashes].iloc[0]
        raise _ambiguous(repr(text), names[known == form].tolist())
    single = np.append(np.flatnonzero(~is_shared), -1)
    found = single[pd.Index(known[~is_shared]).get_indexer(forms)]
    if "" in names.to_numpy():
        found[(forms == "").to_numpy()] = 0  # the missing value, which sorts first
    is_rounded = (found < 0) & matches(forms, _FRACTION)
    if is_rounded.any():
        found[is_rounded] = _by_nearness(forms[is_rounded], names, known)
    return found


def _by_nearness(forms: pd.Series, names: pd.Series, known: pd.Series) -> Array:
    """The place of the one level that each fraction may have been rounded from, or −1."""
    fractions = known[matches(known, _FRACTION)]
    fractions = fractions.astype(float).sort_values()
    numbers = forms.astype(float).to_numpy()
    reach = _ABSOLUTE_ROUNDING + _RELATIVE_ROUNDING * np.abs(numbers)
    first, last = (fractions.to_numpy().searchsorted(numbers + side * reach) for side in (-1, 1))
    if (clashes := np.flatnonzero(last - first > 1)).size:
        near = fractions.index[first[clashes[0]] : last[clashes[0]]]
        raise _ambiguous(forms.iloc[clashes[0]], names[near].tolist())
    return np.where(last > first, np.append(fractions.index, -1)[first], -1)


def _check_numbers(texts: pd.Series, names: pd.Series, known: pd.Series) -> None:
    """Refuse a column of numbers that cannot stand for these levels."""
    if not matches(known, _NUMBER).any():
        raise ValueError(
            f"it holds numbers such as {texts.iloc[0]}, but its levels in fit were text such as "
            f"{names.iloc[-1]!r}. Give it as it was given to fit."
        )
    is_huge = matches(texts, r"-?[0-9](?:\.[0-9]+)?e\+[0-9]+") & ~texts.isin(names).to_numpy()
    if is_huge.any() and matches(known, r"-?[0-9]{16,}").any():
        raise ValueError(
            f"its long ids have become floats, such as {texts[is_huge].iloc[0]}, and lost their "
            "last digits. Read it as text or as integers."
        )


def _code_of_blank(spellings: Spellings, levels: Levels) -> int:
    """A missing value may be a level such as "NA" that a file has lost."""
    names = levels["names"]
    lookalikes = sorted(CSV_MISSING.intersection(names))
    has_blank = names[0] == ""
    if len(lookalikes) == 1 and not has_blank:
        return names.index(lookalikes[0])
    # The chance of so many missing values, and none of those levels, if nothing has been lost.
    chance = levels["blank_share"] ** spellings.counts[spellings.is_blank].sum()
    if lookalikes and chance < _UNLIKELY and not spellings.texts.isin(lookalikes).any():
        raise _ambiguous("a missing value", [None] * has_blank + [*lookalikes])
    return 0 if has_blank else len(names)


def _ambiguous(value: str, names: list[str | None]) -> ValueError:
    return ValueError(
        f"{value} could be any of the levels {names[:5]}, which fit kept apart. Spell it as it was "
        "then: with pandas.read_csv, pass dtype=str and keep_default_na=False."
    )
