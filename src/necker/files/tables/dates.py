"""Recognise dates and times that are written as text, without parsing them."""

import re
from collections.abc import Sequence

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[6-9]|2[01])\d\d"
_NAMED = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])(uary?|ruary?|ch|z|il|[eiy]"
_NAMED += r"|ust|t|tember|ober|ember)?\.?"
_DATES = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_YEAR}[-/](0[1-9]|1[0-2])|{_MONTH}/{_YEAR}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    # With a short year, 1.2.10 would more likely be a version.
    rf"{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"({_DAY}(st|nd|rd|th|\.)?[-/ ]?)?{_NAMED}[-/, ]*({_YEAR}|\d\d)",
    rf"{_NAMED}[- ]{_DAY}(st|nd|rd|th)?[-, ]+({_YEAR}|\d\d)",
    rf"{_YEAR}[- ]{_NAMED}[- ]{_DAY}",
)
_SECONDS = r":[0-5]\d([.,]\d+)?"
_TIME = rf"[012]?\d:[0-5]\d({_SECONDS})?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?"
_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DATES)})((t|,? +){_TIME})?"
    # Alone, 1:20 may be a ratio.
    rf"|(?!\d:\d\d$){_TIME}",
    re.IGNORECASE,
)
_SAMPLED = 50


def are_dates(labels: Sequence[object]) -> bool:
    """Whether at least half of a column's different `labels` are dates or times."""
    some = labels[:: len(labels) // _SAMPLED + 1]
    dates = sum(isinstance(x, str) and bool(_DATE.fullmatch(x.strip())) for x in some)
    return 2 * dates >= len(some) > 0
