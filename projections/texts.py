"""How texts compare, and which comparisons are refused because they would not mean what they seem to."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.channels import canonical, numeral

FLAGS = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_ALPHABETICAL = re.compile(
    r"[^9−-]*(9+[^9]*)?|[^9]*[^\W9]-9+[^9]*|[^9−-]*9{4}(?!.*[ap]\.?m).*|99(:99)+(\.9+)?|\w?9(\.9)+"
)
"""The forms whose most telling digits come first: one number, a year and what follows, a time of day, a version."""


class Texts(NamedTuple):
    """One side of a comparison: its distinct values, each row's index among them, and whether any is no number."""

    values: Sequence[str | Fraction]
    codes: Array
    is_text: bool


def text_key(value: str | Fraction, cased: bool) -> Fraction | str:
    """Equal for the values that name one thing: a number, however it is spelled, or a text."""
    number = numeral(value) if isinstance(value, str) else value
    return canonical(str(value), cased) if number is None else number


def _ranked(keys: Sequence[Sequence[object]], sides: Sequence[Texts]) -> list[Array]:
    """For each side and row, a number that is equal where the keys are, and ordered as they are if they are texts."""
    ranks = {key: rank for rank, key in enumerate(sorted({key for each in keys for key in each}, key=str))}
    return [np.array([*map(ranks.get, each), -1])[side.codes] for each, side in zip(keys, sides)]


def _keys(left: Texts, right: Texts, cased: bool, in_order: bool) -> list[list[Fraction | str]]:
    """Between texts only whole numbers have several spellings, so 3.0 is 3, and version 3.10 is not 3.1."""
    by_value = any(isinstance(value, Fraction) for side in (left, right) for value in side.values[:1])

    def key(value: str | Fraction) -> Fraction | str:
        found = text_key(value, cased)
        is_spelled = in_order or (isinstance(found, Fraction) and found.denominator > 1 and not by_value)
        return canonical(str(value), cased) if is_spelled else found

    return [list(map(key, side.values)) for side in (left, right)]


def comparable(left: Texts, right: Texts, cased: bool, in_order: bool) -> list[Array]:
    """For each side, numbers that compare as its rows' texts do."""
    return _ranked(_keys(left, right, cased, in_order), (left, right))


def out_of_order(left: Texts, right: Texts) -> Array:
    """Where the alphabet may not give the order that is meant: it puts '10' before '9', and 'high' before 'low'."""

    def form(value: str | Fraction) -> str:
        return re.sub(r"^[^\W\d](?![^\W\d])", "a", re.sub(r"\d", "9", str(value).casefold()))

    forms = [list(map(form, side.values)) for side in (left, right)]
    first, second = _ranked(forms, (left, right))
    is_unsafe = np.array([*(not _ALPHABETICAL.fullmatch(each) for each in forms[0]), False])
    return np.asarray((first != second) | is_unsafe[left.codes])


def spelled_otherwise(left: Texts, right: Texts, cased: bool) -> Array:
    """Where two values differ only as 'true' does from 1, or '09' from 9.

    Codes such as 007 and 7 may well be two things, so a constant is taken at its word where some row has just that.
    """
    keys = _keys(left, right, cased, False)
    is_meant = 1 in (len(left.values), len(right.values)) and not set(keys[0]).isdisjoint(keys[1])

    def meaning(key: Fraction | str) -> Fraction | str:
        if isinstance(key, Fraction):
            return key
        if key.casefold() in FLAGS:
            return Fraction(FLAGS[key.casefold()])
        number = None if is_meant else numeral(re.sub(r"^0+(?=\d)", "", key.replace(",", ".")))
        return key if number is None else number

    meanings = [list(map(meaning, each)) for each in keys]
    if len({*meanings[0], *meanings[1]}) == len({*keys[0], *keys[1]}):
        return np.zeros(1, dtype=bool)
    return np.asarray(np.equal(*_ranked(meanings, (left, right))) & np.not_equal(*_ranked(keys, (left, right))))
