"""What a channel's stored whole numbers mean: levels, or steps on a decimal grid."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache

from upheld.ledger.errors import Refused
from upheld.ledger.events import Channel
from upheld.projections.exact import SAFE

MAX_LEVELS = 100_000
MAX_DECIMALS = 18

_NUMERAL = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{0,40})?|\.[0-9]{1,40})")
_BINARY_WORDS = {"false": 0, "no": 0, "true": 1, "yes": 1}


@lru_cache(maxsize=1024)
def numeral(text: str) -> Fraction | None:
    """The number that a text spells. A code with a leading zero, such as 007, spells none."""
    return Fraction(text) if _NUMERAL.fullmatch(text) else None


def canonical(text: str, cased: bool) -> str:
    """The form in which texts are compared, so that those that look alike are alike."""
    return unicodedata.normalize("NFC", " ".join((text if cased else text.casefold()).split()))


def decimal_text(value: Fraction) -> str:
    """A rational whose decimal expansion ends, written out in full."""
    places = 0
    while 10**places % value.denominator:
        places += 1
    digits = str(abs(int(value * 10**places))).rjust(places + 1, "0")
    return "-" * (value < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)


@lru_cache(maxsize=256)
def _level_indices(channel: Channel) -> dict[str | Fraction, int]:
    folded: dict[str, list[int]] = {}
    for index, level in enumerate(channel.levels):
        folded.setdefault(canonical(level, False), []).append(index)
    indices: dict[str | Fraction, int] = {text: found[0] for text, found in folded.items() if len(found) == 1}
    indices.update(_BINARY_WORDS.items() if channel.type == "binary" else ())
    for index, level in enumerate(channel.levels):
        indices[canonical(level, True) if (number := numeral(level)) is None else number] = index
    return indices


def levels_of(channel: Channel, values: Iterable[str | Fraction]) -> list[int]:
    """The level that each value names, or -1. Letter case counts only where it tells two levels apart."""
    indices, found = _level_indices(channel), []
    for value in values:
        number = numeral(value.strip()) if isinstance(value, str) else value
        keys = (canonical(str(value), cased) for cased in (True, False)) if number is None else (number,)
        found.append(next((indices[key] for key in keys if key in indices), -1))
    return found


def is_cased(channel: Channel) -> bool:
    """Whether two levels differ in letter case alone."""
    return len({canonical(level, False) for level in channel.levels}) < len(channel.levels)


def step(channel: Channel) -> Fraction:
    return Fraction(1, 10**channel.decimals)


def spell(channel: Channel, value: int) -> str:
    return decimal_text(value * step(channel)) if channel.type == "number" else channel.levels[value]


def domain_text(channel: Channel) -> str:
    if channel.type == "number":
        return f"{spell(channel, channel.low)} to {spell(channel, channel.high)}"
    if channel.type == "binary":
        return "0/1, true/false, yes/no"
    return ", ".join(map(repr, channel.levels[:12])) + ", ..." * (len(channel.levels) > 12)


def check_channel(channel: Channel) -> None:
    if channel.type == "number":
        if channel.levels or not (-SAFE < channel.low < channel.high < SAFE and 0 <= channel.decimals <= MAX_DECIMALS):
            raise Refused(
                "its range must rise, and fit in 18 digits with its decimals; narrow it or use fewer decimals"
            )
    elif (channel.low, channel.high, channel.decimals) != (0, len(channel.levels) - 1, 0):
        raise Refused("its range does not match its levels")
    elif not 2 <= len(channel.levels) <= MAX_LEVELS or (channel.type == "binary" and channel.levels != ("0", "1")):
        raise Refused(f"a category needs 2 to {MAX_LEVELS:,} levels")
    elif levels_of(channel, list(channel.levels)) != list(range(len(channel.levels))) or not all(channel.levels):
        raise Refused("two of its levels are the same, or one is blank; list each level once")
