"""A rough guess at the labels that an open claim still needs. It never enters a verdict."""

from fractions import Fraction

import numpy as np

from upheld.ledger.events import Claim
from upheld.projections.audits.acquisition import default_risk
from upheld.projections.audits.evidence import samples_of
from upheld.projections.audits.funded import AuditView
from upheld.projections.audits.methods import BETTING
from upheld.projections.audits.sample import Sample
from upheld.projections.regions.scope import Scope
from upheld.projections.search.intervals import forecast

_FEW_LABELS = 10


def labels_needed(scope: Scope, claim: Claim, low: Fraction, high: Fraction, audit: AuditView | None) -> int:
    """Goes by the audit's labels so far; before there are any, supposes that the claim holds by a fair margin."""
    state, region = scope.state, scope.region()
    unknown = int(region.counts[region.varies[:, : len(scope.expressions)].any(axis=1)].sum())
    unknown = min(unknown, state.populations[claim.population].size)
    if audit is not None and len(audit.drawn):
        sample = samples_of(state, audit)[0]
        labelled = sample.lows == sample.highs
        seen = sample.lows[labelled].astype(float)
        if len(seen) >= _FEW_LABELS and 0 <= sample.pivot < sample.top:
            weights = None if sample.weights is None else 1 / sample.weights.drawn[labelled]
            guess = round(float(np.average(seen, weights=weights)) * sample.size)
            further = forecast(audit.definition.method, sample, guess, sample.pivot + (guess <= sample.pivot))
            return min(unknown, max(1, further + len(labelled) - len(seen)))
    risk = audit.risk if audit else default_risk(state)
    if not unknown or not risk or low == high:
        return unknown
    room = (claim.threshold - low if claim.operator == "<=" else high - claim.threshold) / (high - low)
    pivot, nothing = min(unknown - 1, max(0, int(unknown * room))), np.zeros(0, dtype=np.int64)
    return max(1, forecast(BETTING, Sample(unknown, 1, pivot, risk, (), nothing, nothing, None), pivot // 2, pivot + 1))
