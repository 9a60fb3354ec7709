"""The spellings of dates that are known, as patterns for text in small letters."""

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "

_MONTH = rf"(?:{MONTHS})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_D, _Y, _SHORT_Y = "[0-9]{1,2}", "[12][0-9]{3}", "[0-9]{2}"
_NTH, _GAP, _RECENT_Y = f"{_D}(?:st|nd|rd|th)?", "(?:[-/. ]|[.,] )", "(?:19|20)[0-9]{2}"

#: Each pattern with its format, for the text's fields with single spaces between them. "{}" stands
#: for a day and a month whose order must be found. "1.2.10" is a version, and no date.
DAY_FORMS = {
    rf"[0-9]{{4}}-{_SHORT_Y}-{_SHORT_Y}|{_Y}[-/.] ?{_D}[-/.] ?{_D}\.?": "%Y %m %d",
    rf"{_NTH}{_GAP}?{_MONTH}{_GAP}?{_Y}": "%d %b %Y",
    rf"{_NTH}{_GAP}?{_MONTH}{_GAP}?{_SHORT_Y}": "%d %b %y",
    rf"{_MONTH}{_GAP}{_NTH}(?:{_GAP}|,){_Y}": "%b %d %Y",
    rf"{_MONTH}{_GAP}{_NTH}{_GAP}{_SHORT_Y}": "%b %d %y",
    rf"{_Y}{_GAP}{_MONTH}{_GAP}{_D}": "%Y %b %d",
    rf"{_MONTH}{_GAP}{_Y}": "%b %Y",
    rf"{_Y}{_GAP}{_MONTH}": "%Y %b",
    rf"{_MONTH}-{_SHORT_Y}": "%b %y",
    rf"{_RECENT_Y}[-/][0-9]{{2}}": "%Y %m",
    rf"{_D}[-/]{_RECENT_Y}": "%m %Y",
    rf"{_D}[-/.] ?{_D}[-/.] ?{_Y}\.?": "{} %Y",
    rf"{_D}[-/]{_D}[-/]{_SHORT_Y}|{_SHORT_Y}\.{_SHORT_Y}\.{_SHORT_Y}": "{} %y",
    rf"{_RECENT_Y}-w[0-9]{{2}}-1": "%G w%V %u",
}
QUARTER = rf"{_Y}[- ]?q[1-4]|q[1-4][-/ ]{_Y}"

#: Hours from UTC. Names that several zones share, such as IST and CST, are left out.
ZONE_NAMES = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
ZONE_NAMES |= {"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3}
ZONE_NAMES |= {"hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}

# In German, French, Spanish, Italian, Portuguese and Dutch.
_OTHER_MONTHS = {
    "jan": "januar|januari|janv|janvier|janeiro|ene|enero|gen|gennaio|jän|jänner",
    "feb": "februar|februari|févr?|février|febrero|febbraio|fev|fevereiro",
    "mar": "märz?|mrz|mars|marzo|março|mrt|maart",
    "apr": "avr|avril|abr|abril|aprile",
    "may": "mai|mayo|mag|maggio|maio|mei",
    "jun": "juni|juin|junio|giu|giugno|junho",
    "jul": "juli|juil|juillet|julio|lug|luglio|julho",
    "aug": "août|ago|agosto|augustus",
    "sep": "septembre|septiembre|set|settembre|setembro",
    "oct": "okt|oktober|octobre|octubre|ott|ottobre|out|outubro",
    "nov": "novembre|noviembre|novembro",
    "dec": "dez|dezember|déc|décembre|dic|diciembre|dicembre|dezembro",
}
_CLOCK = "[0-9]{2}:[0-9]{2}:[0-9]{2}"

#: Replacements that turn rarer spellings into those above, in order.
REWRITES = {
    r" +(?:at |de |um |à )?": " ",
    **{
        rf"(^|[-/. ])(?:{names})([-/., ])": rf"\1{month}\2"
        for month, names in _OTHER_MONTHS.items()
    },
    r"^([0-9]{4}) ?[年년] ?([0-9]+) ?[月월] ?([0-9]+) ?[日일]": r"\1-\2-\3",
    r"^([0-9]{4})m([0-9]{2})$": r"\1-\2",
    r"^([0-9]{4}-w[0-9]{2})$": r"\1-1",
    r"^([0-9]{4})([0-9]{2})([0-9]{2})[t ]([0-9]{2}):?([0-9]{2}):?([0-9]{2})": r"\1-\2-\3 \4:\5:\6",
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2})$": r"\1 \2:00",
    rf"([0-9]{{4}}):({_CLOCK})": r"\1 \2",  # SAS, and web servers' logs
    r" ([0-9]{2})\.([0-9]{2})\.([0-9]{2})": r" \1:\2:\3",  # Oracle
    rf"({_CLOCK}),([0-9])": r"\1.\2",
    rf"^(.*) ({_CLOCK}(?: [-+a-z0-9]+)?) ([0-9]{{4}})$": r"\1 \3 \2",  # C's ctime
}

#: What every date has somewhere in it.
DATE_HINT = (
    r"[0-9](?:[-/]|\. ?[0-9]+\. ?)[0-9]|[0-9]{4}(?:m[0-9]|-w| ?[年년])|^[0-9]{8}[t ][0-9]"
    rf"|(?:^|[^a-z])(?:{MONTHS}|q[1-4]|{'|'.join(_OTHER_MONTHS.values())}).*[0-9]"
    rf"|[0-9].{{0,4}}(?:{MONTHS}|q[1-4])"
)
