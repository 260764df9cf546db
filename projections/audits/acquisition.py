"""Which subjects are worth a label, and which audit to go on with."""

from collections.abc import Collection, Sequence
from fractions import Fraction

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.events import Claim
from upheld.projections.audits.design import aims_of, groups_for
from upheld.projections.audits.evidence import draws_of, groups_of
from upheld.projections.audits.funded import AuditView
from upheld.projections.observations import CLASH
from upheld.projections.regions.links import Linked
from upheld.projections.regions.subjects import ranges
from upheld.projections.state import State


def channels_read(groups: Sequence[Linked]) -> list[str]:
    return sorted(
        {name for linked in groups for each in linked.monomials for monomial in each for name in monomial.channels}
    )


def wanting(state: State, groups: Sequence[Linked], subjects: Array, audit: str | None = None) -> Array:
    """Whose part in a measure is unknown, while a channel that it reads can still be asked for."""
    wanted = np.zeros(len(subjects), dtype=bool)
    for name in channels_read(groups):
        observations = state.observations(name)
        supports = observations.dense_supports[subjects]
        wanted |= ~observations.active[supports] & (supports != CLASH) & ~observations.unavailable[subjects]
    rows = np.flatnonzero(wanted)
    if len(rows):
        found = ranges(groups, subjects[rows], audit=audit)
        wanted[rows] = np.any([each.highs.minus(each.lows).numerators != 0 for each in found], axis=0)
    return wanted


def next_draw(state: State, audit: AuditView, count: int, passed: Collection[int] = ()) -> tuple[Array, Array]:
    """Up to `count` subjects to label, those drawn earlier first, and the new draws that reach them."""
    groups, draws, name = groups_of(state, audit), draws_of(state, audit), audit.definition.name
    start, stop, found, places = 0, len(audit.drawn) + count, 0, []
    while found < count and start < audit.frame_size:
        subjects = draws.first(stop)[start:]
        wanted = wanting(state, groups, subjects, name)
        rows = np.flatnonzero(wanted)
        places.append(
            start + (rows[[each not in passed for each in subjects[rows].tolist()]] if passed and len(rows) else rows)
        )
        start, stop, found = stop, 2 * stop, found + len(places[-1])
    chosen = np.concatenate(places)[:count]
    order = draws.first(int(chosen[-1]) + 1 if len(chosen) == count else audit.frame_size)
    return order[chosen], order[len(audit.drawn) :]


def wanted_subjects(state: State, claim: Claim) -> Array:
    """By subject, whether a label could tell more about the claim."""
    groups = groups_for(state, claim.population, [aim.expression for aim in aims_of(state, claim)], related=True)
    return wanting(state, groups, np.arange(state.populations[claim.population].size))


def audit_under_way(state: State, claim: Claim, wanted: Array, spent: Collection[str]) -> AuditView | None:
    """The latest audit of the claim's statistics that covers all the wanted subjects, or was aimed at some of them."""
    expressions = [aim.expression for aim in aims_of(state, claim)]
    for audit in (each for name, each in reversed(state.audits.items()) if name not in spent):
        design = audit.definition
        if audit.seed and state.is_active(audit) and [each.expression for each in design.statistics] == expressions:
            covered = audit.frame(len(wanted))[wanted]
            if covered.all() or (covered.any() and (design.where_text is not None or design.strategy == "guided")):
                return audit
    return None


def default_risk(state: State) -> Fraction:
    return min(state.risk / state.planned_audits, state.risk_left / 2)
