"""The exact checks of `hoeffding/1` and `hypergeometric/1`, which test only at sample sizes fixed at birth."""

from decimal import Context
from fractions import Fraction
from functools import lru_cache

from upheld.projections.audits.sample import Sample, Side, exact_sum

NEGLIGIBLE_BITS = 64


def tail_risk(sample: Sample) -> Fraction:
    """What one side of one look may spend."""
    return sample.risk / (2 * len(sample.looks))


def seen(side: Side, draws: int) -> int:
    return exact_sum(side.values[:draws], side.sample.span)


def hoeffding_rejects(side: Side, total: int, draws: int) -> bool:
    sample = side.sample
    if sample.weights is not None or draws not in sample.looks:
        return False
    gap = seen(side, draws) * sample.size - total * draws
    return gap > 0 and gap * gap >= squared_radius(sample, draws)


def squared_radius(sample: Sample, draws: int) -> Fraction:
    """An upper bound on the square of Hoeffding's radius, for `seen * size - total * draws`. Squaring spares a root."""
    return _log_above(1 / tail_risk(sample)) * Fraction(draws * sample.top**2, 2)


@lru_cache(maxsize=256)
def _log_above(value: Fraction) -> Fraction:
    # The decimal standard rounds a logarithm correctly, so its neighbours enclose the true one.
    context = Context(prec=40)
    above = context.next_plus(context.ln(value.numerator))
    below = context.next_minus(context.ln(value.denominator)) if value.denominator > 1 else 0
    return Fraction(above) - Fraction(below)


def hypergeometric_rejects(side: Side, total: int, draws: int) -> bool:
    sample = side.sample
    if sample.weights is not None or sample.span != 1 or draws not in sample.looks:
        return False
    return is_rare(sample.size, total, draws, seen(side, draws), tail_risk(sample))


@lru_cache(maxsize=4096)
def is_rare(size: int, total: int, draws: int, ones: int, risk: Fraction) -> bool:
    """Whether the chance of at least this many ones is at most the risk, which is under a half.

    Chances are summed outward as exact multiples of the chance of exactly `ones`. That takes some twenty standard
    deviations' worth of steps and no binomial coefficient. What is left out counts against rejecting.
    """
    if ones > total:
        return True
    spare = size - total - draws
    if ones <= max(0, -spare):
        return False
    term = tail = scale = 1
    for count in range(ones, min(total, draws)):
        rise, fall = (total - count) * (draws - count), (count + 1) * (spare + count + 1)
        if rise >= fall:
            return False
        if term.bit_length() + NEGLIGIBLE_BITS < tail.bit_length():
            # The ratios only shrink from here, so a geometric series bounds the rest.
            tail, scale = tail * (fall - rise) + term * rise, scale * (fall - rise)
            break
        term, scale = term * rise, scale * fall
        tail = tail * fall + term
    # The tail is rare once the chances below it, `body`, reach `needed`.
    term, body, needed = scale * risk.numerator, 0, tail * (risk.denominator - risk.numerator)
    for count in range(ones, max(0, -spare), -1):
        rise, fall = count * (spare + count), (total - count + 1) * (draws - count + 1)
        term, needed = term * rise, needed * fall
        body = body * fall + term
        if body >= needed or term.bit_length() + NEGLIGIBLE_BITS < body.bit_length():
            break
    return body >= needed
