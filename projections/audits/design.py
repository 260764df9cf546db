"""What an audit freezes at birth: the statistics that stand for a claim, its subjects, and each statistic's range."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.events import Audit, Claim, Statistic
from upheld.ledger.syntax import ONE, Expression, add, channels_in, scaled
from upheld.projections.audits.evidence import weights_of
from upheld.projections.audits.funded import EXTERNAL
from upheld.projections.audits.methods import BETTING, HYPERGEOMETRIC
from upheld.projections.evaluation import Rows
from upheld.projections.exact import Exact, common_divisor
from upheld.projections.grouping import firsts
from upheld.projections.regions.links import Linked, Measure, active_relations, link
from upheld.projections.regions.parts import Part, parts_of
from upheld.projections.regions.region import grid_of
from upheld.projections.regions.subjects import possible, ranges
from upheld.projections.regions.vertices import coefficients, totals
from upheld.projections.state import State
from upheld.projections.statements import is_two_sided

MAX_LOOKS = 100


class Aim(NamedTuple):
    """A statistic to audit and its share of the risk. An ADMIT needs it `at_most` its threshold, or else at least that.

    Where the claim fixes no threshold for it, nearly all of its risk goes to that side.
    """

    expression: Expression
    share: Fraction
    at_most: bool
    threshold: Fraction | None = None


def _parts(state: State, claim: Claim) -> list[Part]:
    parts = parts_of(state, claim)
    if parts is None:
        raise Refused(f"claim {claim.name!r} takes a mean over no subjects, so there is nothing to audit")
    return parts


def aims_of(state: State, claim: Claim) -> list[Aim]:
    parts, at_most, threshold = _parts(state, claim), claim.operator == "<=", claim.threshold - claim.constant
    if len(parts) == 1 and parts[0].square is None:
        numerator, denominator, _ = parts[0]
        if denominator is None:
            return [Aim(numerator, Fraction(1), at_most, threshold)]
        excess = add(numerator, scaled(-threshold, denominator))
        return [Aim(excess, Fraction(9), at_most, Fraction(0)), Aim(denominator, Fraction(1), False)]
    sides = [(part.numerator, at_most == ((part.square or 1) > 0)) for part in parts if part.denominator is None]
    for term in claim.terms:
        if term.denominator is not None and channels_in(term.denominator):
            # A rate E/F is hits over hits and misses. Those two counts vary apart, where E and F vary together.
            misses, falling = add(term.denominator, scaled(-1, term.numerator)), at_most == (term.coefficient > 0)
            everyone = np.arange(state.populations[claim.population].size)
            is_rate = len(everyone) and extent(state, claim.population, misses, everyone)[0] >= 0
            sides += [(term.numerator, falling), (misses if is_rate else term.denominator, not falling)]
    return [Aim(expression, Fraction(1), side) for expression, side in dict(sides).items() if channels_in(expression)]


def outside_aims(state: State, claim: Claim) -> list[Aim]:
    """The claim's whole left side, as one sum or as a numerator and a denominator."""
    if is_two_sided(claim):
        raise Refused("an outside interval bounds a claim's left side; move every term there, as in A - B >= 0")
    parts, size = _parts(state, claim), state.populations[claim.population].size
    if len(parts) != 1 or parts[0].square is not None or not size:
        raise Refused("an outside interval can bound a linear claim or one ratio; make a claim of each part")
    numerator, denominator, _ = parts[0]
    constant = scaled(claim.constant, denominator) if denominator else scaled(claim.constant / size, ONE)
    return [Aim(each, Fraction(1), True) for each in Part(add(numerator, constant), denominator).expressions]


def groups_for(state: State, population: str, expressions: Sequence[Expression], related: bool) -> list[Linked]:
    relations = active_relations(state, population) if related else ()
    return link(state, population, [Measure(each) for each in expressions], relations)


def extent(state: State, population: str, expression: Expression, subjects: Array) -> tuple[Fraction, Fraction, int]:
    """`low`, `unit` and `span` such that each subject adds `low + unit * k`, for a whole k from 0 to `span`.

    They follow from domains and attributes alone, since any relation or observation may be revoked.
    """
    groups = groups_for(state, population, [expression], related=False)
    if not groups:
        return Fraction(0), Fraction(1), 0
    lows, highs, _ = ranges(groups, subjects, observed=False)[0]
    low = Fraction(int(lows.numerators.min()), lows.denominator)
    steps = [grid_of(lows.minus(Exact.constant(low)))]
    for linked in groups:
        _, cells, vertices, _ = possible(linked, subjects, observed=False)
        terms = next(coefficients(linked, cells, vertices))
        values = totals(terms, cells, vertices)
        steps.append(grid_of(values.minus(values.at(firsts(vertices.cells)[vertices.cells]))))
        steps += [grid_of(coefficient) for coefficient, number in terms if number]
    unit = common_divisor(steps) or Fraction(1)
    return low, unit, int((Fraction(int(highs.numerators.max()), highs.denominator) - low) / unit)


def unknown_subjects(state: State, population: str, aims: Sequence[Aim], observed: bool = True) -> Array:
    """Whose part in some statistic is not known. Without `observed`, whose part is not fixed by attributes."""
    groups = groups_for(state, population, [aim.expression for aim in aims], related=observed)
    unknown = np.zeros(state.populations[population].size, dtype=bool)
    for lows, highs, conflicted in ranges(groups, np.arange(len(unknown)), observed) if groups and len(unknown) else ():
        unknown |= (highs.minus(lows).numerators != 0) | conflicted
    return unknown


def statistics_for(
    state: State, population: str, aims: Sequence[Aim], frame: Array, risk: Fraction
) -> tuple[Statistic, ...]:
    subjects, shares, statistics = np.flatnonzero(frame), sum(aim.share for aim in aims), []
    for aim in aims:
        low, unit, span = extent(state, population, aim.expression, subjects)
        pivot = -1 if aim.at_most else len(subjects) * span
        if aim.threshold is not None:
            within = _threshold_within(state, population, aim.expression, aim.threshold, frame)
            units = (within - len(subjects) * low) / unit
            pivot = floor(units) if aim.at_most else ceil(units) - 1
        statistics.append(
            Statistic(aim.expression, low, unit, Fraction(max(1, span)), Fraction(pivot), risk * aim.share / shares)
        )
    return tuple(statistics)


def _threshold_within(
    state: State, population: str, expression: Expression, threshold: Fraction, frame: Array
) -> Fraction:
    """The frame's part of a threshold: what it is sure to add, and its share of the room that is left."""
    lows, highs, _ = ranges(groups_for(state, population, [expression], related=True), np.arange(len(frame)))[0]
    inside, size = Exact.of(frame), len(frame)
    room, widths = threshold - lows.sum(size), highs.minus(lows)
    return lows.times(inside).sum(size) + room * (
        widths.times(inside).sum(size) / width if (width := widths.sum(size)) else 1
    )


def check_design(state: State, design: Audit, frame: Array) -> None:
    """Refuse a design under which the method's intervals would not hold."""
    subjects, looks = np.flatnonzero(frame), design.looks
    for statistic in design.statistics:
        Rows(state, design.population, subjects).require_readable(statistic.expression)
        low, unit, span = extent(state, design.population, statistic.expression, subjects)
        stated = statistic.low, statistic.unit, statistic.span
        if stated != (low, unit, Fraction(max(1, span))) or statistic.pivot.denominator != 1:
            raise Refused("its range is not the one that the channels' domains and the attributes give")
    is_count = all(statistic.span == 1 for statistic in design.statistics)
    if design.method == HYPERGEOMETRIC and not is_count:
        raise Refused("the hypergeometric method needs a 0/1 statistic; use betting or hoeffding for this claim")
    if (design.method in (BETTING, EXTERNAL)) == bool(looks):
        raise Refused("--looks goes with --method hoeffding or hypergeometric; betting may stop at any label")
    if (
        len(looks) > MAX_LOOKS
        or list(looks) != sorted(set(looks))
        or not all(0 < look <= len(subjects) for look in looks)
    ):
        raise Refused(f"--looks takes up to {MAX_LOOKS} sample sizes, each at least 1")
    if design.method == EXTERNAL and (len(design.statistics) > 2 or not frame.all() or design.commitment):
        raise Refused("an external audit bounds the whole claim and draws nothing; leave out --where and the seed")
    if design.method == EXTERNAL and any(denominator.low < 0 for denominator in design.statistics[1:]):
        raise Refused("an outside interval cannot bound a ratio whose denominator may be negative; audit each sum")
    if design.predictor is not None:
        if design.method != BETTING or not is_count:
            raise Refused(
                "--predictor serves the betting method on a 0/1 loss, such as mean(label != v1); leave it out"
            )
        weights_of(state, design.population, design.predictor, subjects)
