"""From cells to a channel's stored values."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError
from upheld.ledger.events import Channel
from upheld.projections.channels import domain_text, levels_of, numeral
from upheld.projections.exact import holding
from upheld.projections.grouping import group_rows
from upheld.projections.texts import text_key
from upheld.replay.wording import listed

if TYPE_CHECKING:
    from upheld.tables import Table


class Values(NamedTuple):
    """The rows that are not blank, their stored values, and how many were rounded to the channel's grid."""

    rows: Array
    values: Array
    rounded: int


def plain_values(channel: Channel, given: Iterable[object]) -> list[int] | None:
    """Stored values for Python values that need no rounding and no table reader, or None if any one does."""
    texts = [
        str(int(value) if isinstance(value, bool) else value)
        for value in given
        if isinstance(value, str | int | float | np.number)
    ]
    if channel.type != "number":
        levels = levels_of(channel, texts)
        return None if -1 in levels else levels
    steps = [None if number is None else number * 10**channel.decimals for number in map(numeral, texts)]
    values = [
        int(each)
        for each in steps
        if each is not None and each.denominator == 1 and channel.low <= each <= channel.high
    ]
    return values if len(values) == len(texts) else None


def column_values(channel: Channel, table: "Table", column: str, given: Mapping[Any, Any]) -> Values:
    """`given` maps a cell to the value that it stands for."""
    translate = {str(text): str(target) for text, target in given.items()}
    if channel.type == "number":
        return _numbers(channel, table, column, translate)
    labels, codes = table.levels(column)
    texts = labels
    if translate:
        meant = dict(zip(_keys(channel, list(translate)), translate.values()))
        texts = [translate.get(each, meant.get(key, each)) for each, key in zip(labels, _keys(channel, labels))]
    levels = np.array([*levels_of(channel, texts), 0])
    if (levels < 0).any():
        row = int((levels[codes] < 0).argmax())
        others = [f"{labels[code][:60]!r}" for code in np.flatnonzero(levels < 0) if code != codes[row]]
        more = f", nor {'are' if others[1:] else 'is'} {listed(others)}" if others else ""
        raise InputError(
            f"{table.place(row, column)}: {labels[codes[row]][:60]!r} is no level of {channel.name!r} "
            f"({domain_text(channel)}){more}; correct it, or name it with --map or --missing"
        )
    rows = np.flatnonzero(codes >= 0)
    return Values(rows, levels[codes[rows]], 0)


def _keys(channel: Channel, texts: list[str]) -> list[object]:
    """Equal for the texts that name one level, or else one thing."""
    texts = [text.strip() for text in texts]
    return [(level,) if level >= 0 else text_key(text, False) for text, level in zip(texts, levels_of(channel, texts))]


def _numbers(channel: Channel, table: "Table", column: str, translate: Mapping[str, str]) -> Values:
    mantissas, exponents, blank = table.numbers(column, translate)
    shifts = np.clip(exponents.astype(np.int64) + channel.decimals, -20, 20)
    up, down = np.maximum(shifts, 0), np.maximum(-shifts, 0)
    bound = max(int((np.abs(mantissas) * 10.0**up).max(initial=0)) * 2, 10 ** int(np.abs(shifts).max(initial=0)) * 2)
    powers = holding(
        np.array([10**power for power in range(int(np.abs(shifts).max(initial=0)) + 1)], dtype=object), bound
    )
    scaled, divisors = holding(mantissas, bound) * powers[up], powers[down]
    values, remainders = scaled // divisors, scaled % divisors
    values += (2 * remainders + values % 2 > divisors).astype(np.int64)  # Halves go to the even step.
    outside = ~blank & ((values < channel.low) | (values > channel.high))
    if outside.any():
        row = int(outside.argmax())
        raise InputError(
            f"{table.place(row, column)}: {table.text(column)[row][:60]} is outside the range of {channel.name!r} "
            f"({domain_text(channel)}); correct it, or name it with --missing"
        )
    rows = np.flatnonzero(~blank)
    return Values(rows, values[rows].astype(np.int64), int(np.count_nonzero(remainders)))


def each_once(table: "Table", rows: Array, subjects: Array, values: Array) -> tuple[Array, Array]:
    """Sorted by subject. Two values for a subject in one file are a slip, not a conflict of evidence."""
    if (subjects[1:] > subjects[:-1]).all():
        return subjects, values
    codes, kept = group_rows([subjects], len(subjects))
    if len(differing := np.flatnonzero(values != values[kept[codes]])):
        other = table.place(int(rows[kept[codes[differing[0]]]])).rpartition(", ")[2]
        raise InputError(
            f"{table.place(int(rows[differing[0]]))}: {other} gives this subject another value; keep one, "
            "or observe each source under its own premise"
        )
    return subjects[kept], values[kept]


def cell_of(value: object) -> object:
    """A Python value as a table's cell. A rational keeps more digits than any channel does."""
    return f"{round(value * 10**30)}e-30" if isinstance(value, Fraction) else value
