"""What a proof establishes about a claim. Writer and verifier both ask here; no solver is believed.

A certificate prices each audit's interval. For any prices that are not negative, the claim's total is at most
`sum(up * high - down * low) + the most that the region allows of (claim - sum((up - down) * audited statistic))`.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Bound, Certificate, Interval, Mixture, Proof, Reason, Verdict
from upheld.projections.audits.evidence import Row, fingerprint, samples_of
from upheld.projections.audits.methods import is_certified
from upheld.projections.audits.sample import End
from upheld.projections.exact import total, whole
from upheld.projections.regions.parts import Part, parts_of
from upheld.projections.regions.region import Region, scores
from upheld.projections.regions.scope import Scope, scope_of
from upheld.projections.state import State

METHOD = "region/1"


class Finding(NamedTuple):
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    reasons: tuple[Reason, ...]
    premises: tuple[str, ...]
    audits: tuple[str, ...]


def verdict_on(claim: Claim, low: Fraction | None, high: Fraction | None) -> Verdict:
    if low is None or high is None:
        return "OPEN"
    if claim.operator == "<=":
        return "ADMIT" if high <= claim.threshold else "REFUTE" if low > claim.threshold else "OPEN"
    return "ADMIT" if low >= claim.threshold else "REFUTE" if high < claim.threshold else "OPEN"


def scope_for(state: State, claim: Claim, parts: Sequence[Part]) -> Scope:
    return scope_of(state, claim.population, tuple(each for part in parts for each in part.expressions))


def scope_of_claim(state: State, claim: Claim) -> Scope | None:
    """None where the claim takes a mean over no subjects."""
    parts = parts_of(state, claim)
    return None if parts is None else scope_for(state, claim, parts)


def judge(state: State, claim: Claim, proof: Proof) -> Finding:
    """Raises Refused where the proof is malformed or cites what the log does not hold."""
    qualified = state.supports(claim.requires)
    reasons: list[Reason] = [] if qualified else ["unqualified"]
    premises = {premise for premise in claim.requires if state.supports([premise])}
    parts = parts_of(state, claim)
    if parts is None:
        return Finding("OPEN", None, None, (*reasons, "empty"), tuple(sorted(premises)), ())
    scope = scope_for(state, claim, parts)
    if scope.region().conflicted:
        return Finding(
            "OPEN", None, None, (*reasons, "conflict"), tuple(sorted(premises | scope.region().premises())), ()
        )
    _require_justified(scope, proof.intervals)
    checker = Checker(scope, proof.intervals)
    low = high = None
    if proof.contradiction is not None:
        if checker.bound({}, proof.contradiction) >= 0:
            raise Refused("its certificate of a conflict proves none")
        reasons.append("conflict")
    else:
        low, high, problem = checker.range(parts, claim.constant, iter(proof.bounds))
        if problem:
            reasons.append(problem)
        elif verdict_on(claim, low, high) == "OPEN" or not checker.is_witnessed(proof.witness):
            reasons.append("undecided")
    verdict = "OPEN" if reasons else verdict_on(claim, low, high)
    return Finding(verdict, low, high, tuple(reasons), tuple(sorted(premises | checker.premises())), checker.audits())


def world_of(region: Region, rows: Mapping[int, Row], values: Array, prices: Sequence[Fraction]) -> Array:
    """The sums of `values`, some cells' columns for these rows, where each cell takes what fetches most.

    A price is for one unit of its row. Ties go to the larger first row, then second, so the world does not depend on
    how cells are formed.
    """
    per_step = [price * region.units[measure] / row.unit for (measure, row), price in zip(rows.items(), prices)]
    fetched = scores(values, whole(per_step)[0])
    best = fetched == fetched.max(axis=1, keepdims=True)
    for place in range(len(rows)):
        if np.count_nonzero(best) == len(best):
            break
        column = values[:, :, place]
        best &= column == np.where(best, column, column.min()).max(axis=1, keepdims=True)
    best[:, 1:] &= ~np.logical_or.accumulate(best[:, :-1], axis=1)  # What still ties is equal in every row.
    return total((values * best[:, :, None]).sum(axis=1, dtype=values.dtype))


class Checker:
    """A region, cut by one interval for each of its binding rows."""

    def __init__(self, scope: Scope, intervals: Sequence[Interval]) -> None:
        self.scope, self.region = scope, scope.region()
        rows = scope.binding_rows()
        self.measures, self._rows = list(rows), list(rows.values())
        self.limits = [row.limits(interval) for row, interval in zip(self._rows, intervals)]
        self._priced: set[int] = set()

    def bound(self, objective: dict[int, Fraction], certificate: Certificate) -> Fraction:
        """An upper bound on a weighted sum of the claim's measures."""
        weights, constant = dict(objective), Fraction(0)
        for multiplier in certificate:
            if not 0 <= multiplier.interval < len(self.limits) or multiplier.up < 0 or multiplier.down < 0:
                raise Refused("a multiplier is negative, or prices no interval")
            (low, high), measure = self.limits[multiplier.interval], self.measures[multiplier.interval]
            constant += multiplier.up * high - multiplier.down * low
            weights[measure] = weights.get(measure, 0) - multiplier.up + multiplier.down
            self._priced.add(multiplier.interval)
        return constant + self.region.most(weights)

    def range(
        self, parts: Sequence[Part], constant: Fraction, bounds: Iterator[Bound]
    ) -> tuple[Fraction | None, Fraction | None, Reason | None]:
        """The sum of the parts' ranges, and why it settles nothing if it cannot."""
        low, high, measure = constant, constant, 0
        problem: Reason | None = None
        for part in parts:
            if part.denominator is None:
                least, most = self._end(measure, -1, _next(bounds)), self._end(measure, 1, _next(bounds))
            else:
                smallest = self._end(measure + 1, -1, _next(bounds))
                problem = "empty" if smallest <= 0 else problem
                ends = [self._ratio_end(measure, sign, smallest, _next(bounds)) for sign in (-1, 1)]
                if ends[0] is None or ends[1] is None or (ends[0] > ends[1] and problem):
                    return None, None, "empty"
                least, most = ends[0], ends[1]
            if least > most:
                return None, None, "conflict"
            if part.square is not None:
                squares = [part.square * end * end for end in (least, most, min(max(Fraction(0), least), most))]
                least, most = min(squares), max(squares)
            low, high, measure = low + least, high + most, measure + len(part.expressions)
        return low, high, problem

    def _end(self, measure: int, sign: int, bound: Bound) -> Fraction:
        return self.region.rounded(measure, sign * self.bound({measure: Fraction(sign)}, bound.certificate), sign > 0)

    def _ratio_end(self, measure: int, sign: int, smallest: Fraction, bound: Bound) -> Fraction | None:
        """If E - ratio * F is at most `excess` and F is at least `smallest`, E/F is at most ratio + excess/smallest."""
        excess = self.bound({measure: Fraction(sign), measure + 1: -sign * bound.ratio}, bound.certificate)
        if smallest < 0 or (excess > 0 and smallest == 0):
            return None
        return bound.ratio + (sign * excess / smallest if excess > 0 else 0)

    def is_witnessed(self, witness: Sequence[Mixture]) -> bool:
        """Whether mixtures over separate subjects fit all the intervals, so that the region is not empty."""
        if sorted(place for mixture in witness for place in mixture.intervals) != list(range(len(self.limits))):
            return False
        region, taken = self.region, np.zeros(len(self.region.values), dtype=bool)
        for mixture in witness:
            measures = [self.measures[place] for place in mixture.intervals]
            weights = [each.weight for each in mixture.shares]
            cells = region.varies[:, measures].any(axis=1)
            if (cells & taken).any() or not measures or not weights or min(weights) <= 0:
                return False
            if any(len(share.prices) != len(measures) for share in mixture.shares):
                return False
            taken |= cells
            values = region.values_at(np.flatnonzero(cells), measures)
            rows = {self.measures[place]: self._rows[place] for place in mixture.intervals}
            sums = sum(world_of(region, rows, values, share.prices) * share.weight for share in mixture.shares)
            for at, (place, measure) in enumerate(zip(mixture.intervals, measures)):
                value = region.offsets[measure] + region.units[measure] * sums[at] / sum(weights)  # type: ignore[index]
                if not self.limits[place][0] <= value <= self.limits[place][1]:
                    return False
        return True

    def audits(self) -> tuple[str, ...]:
        """Those whose intervals the certificates checked so far have priced."""
        return tuple(dict.fromkeys(self._rows[place].audit for place in sorted(self._priced)))

    def premises(self) -> set[str]:
        state = self.scope.state
        found = self.region.premises([*range(len(self.scope.expressions)), *(self.measures[at] for at in self._priced)])
        for name in self.audits():
            found.update(state.audits[name].definition.premises)
            for observations in map(state.observations, self.scope.channels):
                if name in observations.kept:
                    found |= observations.premises(observations.kept[name][1].tolist())
        return found


def _next(bounds: Iterator[Bound]) -> Bound:
    bound = next(bounds, None)
    if bound is None:
        raise Refused("it lacks a certificate for one end of the range")
    return bound


def _require_justified(scope: Scope, intervals: Sequence[Interval]) -> None:
    rows = scope.binding_rows().values()
    if [(each.audit, each.statistic) for each in intervals] != [(row.audit, row.statistic) for row in rows]:
        raise Refused("its intervals are not those of the funded, active audits that are linked to the claim")
    for row, interval in zip(rows, intervals):
        if not (interval == row.given if row.given else _is_justified(scope.state, row, interval)):
            raise Refused(f"the draws and labels of audit {row.audit!r} do not give the interval that it cites")


def _is_justified(state: State, row: Row, interval: Interval) -> bool:
    audit = state.audits[row.audit]
    sample = samples_of(state, audit)[row.statistic]
    if interval.low.denominator != 1 or interval.high.denominator != 1:
        return False
    ends = End(int(interval.low), interval.low_draws), End(int(interval.high), interval.high_draws)
    return state.remember(
        "justified",
        (row.audit, row.statistic),
        (ends, fingerprint(sample)),
        lambda: is_certified(audit.definition.method, sample, *ends),
        most=4096,
    )
