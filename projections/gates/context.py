"""How rules read a context's values, so that a table's text and JSON's numbers mean the same."""

import math
import re

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def spelled(value: str | bool | int | float | None) -> str | None:
    """The value as text, or None if it is absent, blank or not a finite number."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if math.isfinite(value) else None
    return None if value is None else str(value) or None


def number(value: str | bool | int | float | None) -> float:
    """The value as a finite number, or else NaN, which passes no comparison."""
    text = spelled(value)
    parsed = float(text) if text and _NUMBER.fullmatch(text) else math.nan
    return parsed if math.isfinite(parsed) else math.nan


def is_set(value: str | bool | int | float | None) -> bool:
    """Whether a warning flag is raised. Anything but a plain no raises it."""
    return value is not None and str(value).lower() not in ("", "false", "no", "0", "0.0")
