"""Finds the ends of an audit's interval, for `is_certified` to check, and forecasts the draws that a verdict needs."""

from bisect import bisect_left
from fractions import Fraction
from functools import lru_cache
from math import ceil, isqrt

from upheld.projections.audits import looks
from upheld.projections.audits.methods import BETTING, HOEFFDING
from upheld.projections.audits.sample import End, Sample, Side
from upheld.projections.search.wealth import betting_end, betting_forecast


def find_interval(method: str, sample: Sample) -> tuple[End, End]:
    """The tightest certified ends. They can cross if the audit has erred, but never leave what the labels allow.

    A census is therefore exact. Where the span is large, a betting end is within a millionth of the range of the
    tightest, and exact at the pivot.
    """
    lower, upper = sample.sides()
    low, high = _end(method, lower, upper.turn(upper.floor)), _end(method, upper, upper.turn(lower.floor))
    return low, End(upper.turn(high.total), high.draws)


def _end(method: str, side: Side, ceiling: int) -> End:
    best = End(side.floor, 0)
    if side.floor == ceiling:
        return best
    if method == BETTING:
        return betting_end(side, ceiling)
    for draws in side.sample.looks:
        if 0 < draws <= len(side.values):
            total = min(ceiling, _look_end(method, side.sample, draws, looks.seen(side, draws)))
            best = End(total, draws) if total > best.total else best
    return best


def _look_end(method: str, sample: Sample, draws: int, seen: int) -> int:
    """The least total that one look leaves standing."""
    radius = isqrt(ceil(looks.squared_radius(sample, draws)) - 1) + 1
    hoeffding = (seen * sample.size - radius) // draws + 1
    if method == HOEFFDING:
        return hoeffding
    # The exact tail is never above Hoeffding's bound on it.
    return _hypergeometric_end(sample.size, draws, seen, looks.tail_risk(sample), max(seen, hoeffding - 1))


@lru_cache(maxsize=4096)
def _hypergeometric_end(size: int, draws: int, ones: int, risk: Fraction, least: int) -> int:
    totals = range(least, min(size, ones * size // draws + 1))
    return least + bisect_left(totals, True, key=lambda total: not looks.is_rare(size, total, draws, ones, risk))


def forecast(method: str, sample: Sample, total_guess: int, threshold: int) -> int:
    """Roughly how many further draws put the threshold outside the interval, if the true total is the guess."""
    drawn, (low, high) = len(sample.lows), find_interval(method, sample)
    undrawn = sample.size - drawn
    if not undrawn or not low.total <= threshold <= high.total:
        return 0
    side = sample.sides()[total_guess < threshold]
    guess, threshold = side.turn(total_guess), side.turn(threshold)
    rest = min(guess - side.floor, undrawn * sample.span)
    if side.floor + rest <= threshold:
        return undrawn
    by_labels = (threshold - side.floor) * undrawn // rest + 1
    if method == BETTING:
        return min(by_labels, betting_forecast(side, guess, threshold))
    for draws in sorted(sample.looks):
        further = draws - drawn
        if (
            0 < further < by_labels
            and _look_end(method, sample, draws, side.floor + rest * further // undrawn) > threshold
        ):
            return further
    return by_labels
