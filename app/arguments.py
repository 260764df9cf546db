"""Python arguments as callers give them, turned into the forms that events store."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from upheld.ledger.errors import InputError, Refused
from upheld.projections.parsing import exactly
from upheld.tables.dialect import Dialect

Rational: TypeAlias = str | int | float | Fraction | Decimal
Names: TypeAlias = str | Iterable[str]
Location: TypeAlias = str | os.PathLike[str]
When: TypeAlias = int | str | date


class TableOptions(TypedDict, total=False):
    """What may be said about a table's layout. Most tables need none of it."""

    header: bool
    sep: str | None
    decimal: str | None
    skip: int | None
    missing: Any
    dates: str | None
    sheet: str | None


def ledger_path(path: Location | None) -> Path:
    return Path(path or os.environ.get("UPHELD_LEDGER") or "assurance.ledger")


def rational(value: object, place: str) -> Fraction:
    """Exactly the number that was written: 0.1 is 1/10, as a float too. Takes "3/64" and "5%"."""
    text = str(value).strip()
    above, slash, below = text.removesuffix("%").partition("/")
    try:
        return exactly(Decimal(above)) / (exactly(Decimal(below)) if slash else 1) / (100 if text.endswith("%") else 1)
    except (InvalidOperation, ZeroDivisionError, Refused):
        raise InputError(f"{place}: {text[:60]!r} is not a number; write it as 0.05 or 1/20") from None


def names(values: Names | None) -> tuple[str, ...]:
    """One name or several, each once, in the order given."""
    if values is None:
        return ()
    return (
        tuple(dict.fromkeys(map(str, values)))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else (str(values),)
    )


def whole_number(value: object, place: str, least: int) -> int:
    number = value if type(value) is int else rational(value, place)
    if number.denominator != 1 or not least <= number < 1 << 62:
        raise InputError(f"{place} must be a whole number of at least {least}, not {value}")
    return int(number)


def dialect_of(options: Mapping[str, Any]) -> Dialect:
    if unknown := set(options) - set(TableOptions.__annotations__):
        raise InputError(
            f"there is no option {min(unknown)!r}; a table takes {', '.join(TableOptions.__annotations__)}"
        )
    return Dialect(**{**options, "missing": names(options.get("missing"))})
