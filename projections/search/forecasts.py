"""A rough guess at the labels that an open claim still needs. It never enters a verdict."""

import math
from bisect import bisect_left
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Interval
from upheld.projections.audits.acquisition import default_risk
from upheld.projections.audits.design import Aim, aims_of, groups_for
from upheld.projections.audits.evidence import samples_of
from upheld.projections.audits.funded import AuditView
from upheld.projections.regions.judge import Checker, verdict_on
from upheld.projections.regions.parts import parts_of
from upheld.projections.regions.scope import Scope
from upheld.projections.regions.subjects import ranges
from upheld.projections.search.floats import clipped, column_of, direction
from upheld.projections.search.intervals import find_interval, forecast
from upheld.projections.search.proofs import clusters_in, find_bounds, interval_of

_FEW_LABELS, _SUPPOSED = 10, 2000
_REACH, _MOST_REHEARSED = 16, 100_000
"""A rehearsal looks no further than so many times the labels so far, and than so many more."""


def labels_needed(scope: Scope, claim: Claim, low: Fraction, high: Fraction, audit: AuditView | None) -> int:
    """Goes by the audit's labels so far; before there are any, by those of other audits, or else by a fair margin."""
    state, region = scope.state, scope.region()
    unknown = int(region.counts[region.varies[:, : len(scope.expressions)].any(axis=1)].sum())
    unknown = min(unknown, state.populations[claim.population].size)
    if audit is not None and len(audit.drawn) and (further := _by_own_labels(scope, claim, audit)) is not None:
        return min(unknown, max(1, further))
    risk = audit.risk if audit else default_risk(state)
    if not unknown or not risk or low == high:
        return unknown
    # A claim with several ratios has no one threshold, and finding its aims would take a pass over all subjects.
    aims = aims_of(state, claim) if len(parts_of(state, claim) or ()) == 1 else []
    gains = _likely_gains(scope, aims[0], unknown) if aims and aims[0].threshold is not None else None
    sharing = 1
    if gains is None:  # Each part has an interval of its own, and they share the margin.
        sign, sharing = 1 if claim.operator == "<=" else -1, len(scope.expressions)
        best, threshold, worst = direction([sign * end for end in (low, claim.threshold, high)[::sign]])
        gains = _supposed_gains(best, threshold, worst)
    growth = np.log1p(np.outer(0.5 ** np.arange(10) * 15 / 16, gains)).mean(axis=1).max() / sharing
    bar = math.log(2 * len(scope.expressions) * risk.denominator) - math.log(risk.numerator)
    return math.ceil(unknown * bar / (bar + unknown * max(growth, 0)))


def _by_own_labels(scope: Scope, claim: Claim, audit: AuditView) -> int | None:
    """None while the audit's labels are too few to go by."""
    sample, *others = samples = samples_of(scope.state, audit)
    labelled = np.flatnonzero(np.all([each.lows == each.highs for each in samples], axis=0))
    if len(labelled) < _FEW_LABELS:
        return None
    if sample.weights is None and (others or not 0 <= sample.pivot < sample.top):
        most = min(sample.size, _REACH * len(labelled), len(labelled) + _MOST_REHEARSED)
        sizes = np.unique(np.geomspace(len(labelled), most, 32).round())
        decides = partial(_would_decide, scope, claim, audit, labelled)
        return int(sizes[bisect_left(sizes[:-1].astype(int).tolist(), True, key=decides)]) - len(labelled)
    if not 0 <= sample.pivot < sample.top:
        return None
    seen = (sample.lows[labelled] / sample.span).astype(float)
    weights = None if sample.weights is None else 1 / sample.weights.drawn[labelled]
    guess = round(Fraction(np.average(seen, weights=weights)) * sample.top)
    further = forecast(audit.definition.method, sample, guess, sample.pivot + (guess <= sample.pivot))
    return further + len(audit.drawn) - len(labelled)


def _would_decide(scope: Scope, claim: Claim, audit: AuditView, labelled: Array, draws: int) -> bool:
    """Several statistics have no one threshold, so this rehearses the decision with the labels so far repeated."""
    state, repeated, intervals = scope.state, np.resize(labelled, draws), []
    for row in scope.binding_rows().values():
        interval = interval_of(state, row)
        if row.audit == audit.definition.name:
            sample = samples_of(state, audit)[row.statistic]
            longer = replace(sample, lows=sample.lows[repeated], highs=sample.highs[repeated])
            low, high = sorted(end.total for end in find_interval(audit.definition.method, longer))
            interval = Interval(row.audit, row.statistic, Fraction(low), 0, Fraction(high), 0)
        intervals.append(interval)
    parts = parts_of(state, claim) or []
    bounds = find_bounds(scope.region(), clusters_in(scope, intervals), parts)
    least, most, _ = Checker(scope, intervals).range(parts, claim.constant, iter(bounds))
    return verdict_on(claim, least, most) != "OPEN"


def _supposed_gains(best: float, threshold: float, worst: float) -> Array:
    """Subjects are at the worst value or the best, which for a difference is 0, and use up half of the margin."""
    best = 0 if best < 0 < threshold else best
    if not best < threshold < worst:
        return np.zeros(1)
    bad = np.arange(_SUPPOSED) < _SUPPOSED * (threshold - best) / (worst - best) / 2
    return np.where(bad, -1.0, (threshold - best) / (worst - threshold))


def _likely_gains(scope: Scope, aim: Aim, unknown: int) -> Array | None:
    """What a unit staked on the likelier verdict would gain on each of some typical subjects."""
    state, size, sign = scope.state, scope.state.populations[scope.population].size, 1 if aim.at_most else -1
    groups = groups_for(state, scope.population, [aim.expression], related=True)
    drawn = np.concatenate([[], *(state.audits[row.audit].drawn[:_SUPPOSED] for row in scope.rows[:8])]).astype(int)

    def ends(subjects: Array, observed: bool = True) -> Array:
        found = ranges(groups, subjects, observed)[0][:2]
        return np.sort([sign * column_of(each, len(subjects)) for each in found], axis=0)

    lows, highs = ends(spaced := np.arange(0, size, 1 + size // _SUPPOSED))
    if aim.threshold is None or not (is_open := lows < highs).any():
        return None
    best, worst = lows[is_open].min(), highs[is_open].max()
    threshold = (sign * clipped(aim.threshold) - lows[~is_open].sum() * size / len(spaced)) / unknown
    if len(drawn) and best < threshold < worst:
        lows, highs = ends(drawn)
        if len(seen := lows[(lows == highs) & np.less(*ends(drawn, False))].clip(best, worst)) >= _FEW_LABELS:
            return np.asarray((threshold - seen) / ((worst if seen.mean() < threshold else best) - threshold))
    return _supposed_gains(best, threshold, worst)
