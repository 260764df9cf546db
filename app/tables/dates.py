"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import datetime

from upheld.projections.parsing import microseconds

ORDERS = ("dmy", "mdy")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
    r"(?P<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|\.?\s+|\.)"
    r"(?P<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|[.,]?\s+|\.)(?P<third>[0-9]{4}|[0-9]{1,2})"
    r"(?:(?:t|,?\s+)(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<seconds>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?:z|utc|gmt)?(?P<zone>[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)


def to_microseconds(text: str, order: str) -> int | None:
    """Microseconds since the epoch, or None if the text is no date in that order. A time without a zone is UTC."""
    moment = None
    with suppress(ValueError, KeyError):
        iso = re.fullmatch(
            r"\d{8}|\d{4}-?\d\d-?\d\d(T\d{4}.*)?|\d{4}-\d\d-\d\d[T ]\d\d(:[\d:.]+)?(Z|[+-][\d:]+)?", text
        )
        moment = datetime.fromisoformat(text if iso else _to_iso(text.lower(), order))
    return None if moment is None else microseconds(moment)


def _to_iso(text: str, order: str) -> str:
    match = _WRITTEN.fullmatch(text)
    if match is None or re.fullmatch(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d", text):  # 1.2.10 is a version
        raise ValueError(text)
    first, second, third = match.group("first", "second", "third")
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if len(year) == 2:
        if "36" <= year < "69":  # As likely a birth in the last century as a term in this one.
            raise ValueError(text)
        year = ("20" if year < "69" else "19") + year
    hour = int(match["hour"] or 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    date = f"{year}-{int(month) if month.isdigit() else _MONTH_NUMBERS[month]:02}-{int(day):02}"
    return f"{date}T{hour:02}:{match['minute'] or '00'}:{match['seconds'] or '00'}{match['zone'] or ''}"


def is_date(text: str) -> bool:
    """Whether the text is a date in either order."""
    return any(to_microseconds(text, order) is not None for order in ORDERS)
