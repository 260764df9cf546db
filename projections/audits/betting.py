"""The exact check of `betting/1`: bettors who stake that a total is too small grow rich only if it is.

docs/methods.md gives the rule. With 100 subjects, a mean of 2/5 and labels 1, 0, 1/2, 1, 1, the wealth is 1.822137
on the lower side and 0.134565 on the upper.
"""

from fractions import Fraction
from functools import lru_cache
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.audits.sample import Side

CHUNK = 16
BLOCK = 256 * CHUNK
PRECISION_BITS = 128


class Odds(NamedTuple):
    """A unit staked on a draw returns `gain / (base + slope * excess)`, against a total `excess` above the floor.

    `remaining` counts the subjects left before each draw.
    """

    remaining: Array
    gain: Array
    base: Array
    slope: Array | int


def odds(side: Side, values: Array) -> Odds:
    """The odds of every draw, in the number type of `values`: the side's own, or a float copy for searching."""
    size, weights = side.sample.size, side.sample.weights
    remaining = np.arange(size, size - len(values), -1)
    later = values[::-1].cumsum()[::-1]
    if weights is None:
        return Odds(remaining, values * remaining, later, 1)
    drawn, least = weights.drawn.astype(values.dtype), weights.least
    rest = weights.total - drawn.cumsum() + drawn
    if not side.mirrored:
        return Odds(remaining, values * rest, drawn * later, drawn)
    # A weighted label is not bounded by 1 but by mean weight over least weight, so that is what it is mirrored in.
    gain = rest * (drawn - least + least * values)
    return Odds(remaining, gain, drawn * (rest + least * (later - remaining)), drawn * least)


@lru_cache(maxsize=64)
def purses(size: int) -> tuple[int, ...]:
    """Each bettor's starting wealth, up to a common factor. Each stakes half as much as the one before."""
    count = 2
    while 16 * 4 ** (count - 1) < size:
        count += 1
    return tuple(lcm(*range(1, count + 1)) // (bettor + 1) for bettor in range(count))


def tenths(side: Side, total: int) -> int:
    """The tenths of the risk that this side may spend on a total. They never rise with the total."""
    return 9 if total <= side.pivot else 1


def rejects(side: Side, total: int, draws: int) -> bool:
    """Whether the first draws reject this total, which is at least the floor, and with it every smaller one."""
    numerator, denominator = wealth(side, total, draws)
    risk: Fraction = side.sample.risk
    return numerator * risk.numerator * tenths(side, total) >= denominator * risk.denominator * 10


def wealth(side: Side, total: int, draws: int) -> tuple[int, int]:
    """The bettors' wealth as a numerator and a denominator: exact up to 16 draws, and rounded down after that."""
    sample, starts = side.sample, purses(side.sample.size)
    largest = sample.top if sample.weights is None else 2 * sample.weights.total * int(sample.weights.drawn.max())
    kind = np.int64 if largest * sample.size << len(starts) + 4 < 1 << 63 else object
    remaining, gain, base, slope = odds(side, side.values.astype(kind, copy=False))
    price = (base + slope * (total - side.floor))[:draws]
    # A price of zero says that nothing is left to find. It stays zero, and those draws leave wealth as it is.
    draws = int(np.count_nonzero(price))
    halvings = np.arange(len(starts))[:, None]
    numerators, denominator = [(start, 0) for start in starts], (sum(starts), 0)
    for first in range(0, draws, BLOCK):
        block = slice(first, min(draws, first + BLOCK))
        common = 16 * remaining[block] * price[block]
        stakes = np.minimum(sample.size, remaining[block] << halvings)
        factors = (common << halvings) + stakes * (15 * (gain[block] - price[block]))
        numerators = [_multiply(*held, row) for held, row in zip(numerators, factors.tolist())]
        # Rounding the negated denominator down rounds the denominator up.
        negated, exponent = _multiply(-denominator[0], denominator[1], common.tolist())
        denominator = (-negated, exponent)
    shifts = [exponent - bettor * draws - denominator[1] for bettor, (_, exponent) in enumerate(numerators)]
    lowest = min(0, *shifts)
    return sum(held << shift - lowest for (held, _), shift in zip(numerators, shifts)), denominator[0] << -lowest


def _multiply(mantissa: int, exponent: int, factors: list[int]) -> tuple[int, int]:
    """`mantissa * 2**exponent` times positive factors, rounded toward minus infinity between chunks."""
    for first in range(0, len(factors), CHUNK):
        spare = max(0, mantissa.bit_length() - PRECISION_BITS)
        mantissa, exponent = prod(factors[first : first + CHUNK], start=mantissa >> spare), exponent + spare
    return mantissa, exponent
