"""The search for the proof of a claim's tightest range. `regions.judge` says what the proof is worth."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from upheld.ledger.events import Claim
from upheld.ledger.receipts import Bound, Interval, Mixture, Proof
from upheld.projections.audits.evidence import Row, fingerprint, samples_of
from upheld.projections.regions.judge import scope_for
from upheld.projections.regions.parts import Part, parts_of
from upheld.projections.regions.region import Region
from upheld.projections.regions.scope import Scope
from upheld.projections.search.bounds import Cluster, clusters_of, maximise
from upheld.projections.search.intervals import find_interval
from upheld.projections.search.witness import find_witness
from upheld.projections.state import State

MAX_RATIO_STEPS = 40


def interval_of(state: State, row: Row) -> Interval:
    if row.given:
        return row.given
    audit = state.audits[row.audit]
    sample, method = samples_of(state, audit)[row.statistic], audit.definition.method
    key = row.audit, row.statistic
    low, high = state.remember("intervals", key, fingerprint(sample), lambda: find_interval(method, sample), most=4096)
    return Interval(row.audit, row.statistic, Fraction(low.total), low.draws, Fraction(high.total), high.draws)


def clusters_in(scope: Scope, intervals: Sequence[Interval]) -> list[Cluster]:
    rows = scope.binding_rows()
    return clusters_of(scope.region(), list(rows), [*map(Row.limits, rows.values(), intervals)])


def find_proof(state: State, claim: Claim) -> Proof:
    parts = parts_of(state, claim)
    if parts is None or (scope := scope_for(state, claim, parts)).region().conflicted:
        return Proof((), (), (), None)
    intervals = tuple(interval_of(state, row) for row in scope.binding_rows().values())
    region, clusters, witness = scope.region(), clusters_in(scope, intervals), []
    for cluster in clusters:
        # A witness speaks of audits alone, so it serves every claim that is linked to the same ones.
        search = partial(find_witness, region, scope.binding_rows(), cluster)
        found = state.remember("witnesses", (intervals, *cluster.places), state.evidence_position, search, most=256)
        if isinstance(found, tuple):
            return Proof(intervals, (), (), found)
        witness += [found] if isinstance(found, Mixture) else []
    return Proof(intervals, tuple(find_bounds(region, clusters, parts)), tuple(witness), None)


def find_bounds(region: Region, clusters: Sequence[Cluster], parts: Sequence[Part]) -> list[Bound]:
    bounds, measure = [], 0
    for part in parts:
        if part.denominator is None:
            bounds += [_end(region, clusters, measure, sign) for sign in (-1, 1)]
        else:
            start = maximise(region, clusters, {measure: Fraction(0), measure + 1: Fraction(1)})[1]
            ratio = start[0] / start[1] if start and start[1] > 0 else Fraction(0)
            bounds += [_end(region, clusters, measure + 1, -1)]
            bounds += [_ratio_end(region, clusters, measure, sign, ratio) for sign in (-1, 1)]
        measure += len(part.expressions)
    return bounds


def _end(region: Region, clusters: Sequence[Cluster], measure: int, sign: int) -> Bound:
    return Bound(Fraction(0), maximise(region, clusters, {measure: Fraction(sign)})[0] if clusters else ())


def _ratio_end(region: Region, clusters: Sequence[Cluster], measure: int, sign: int, ratio: Fraction) -> Bound:
    """Dinkelbach: move to the ratio of the point that most exceeds the current ratio, until none exceeds it."""
    for _ in range(MAX_RATIO_STEPS):
        certificate, point = maximise(region, clusters, {measure: Fraction(sign), measure + 1: -sign * ratio})
        bound = Bound(ratio, certificate)
        if point is None or point[1] <= 0 or sign * (point[0] - ratio * point[1]) <= 0:
            break
        ratio = point[0] / point[1]
    return bound
