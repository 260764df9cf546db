"""PACT's Algorithm 1 up to the choice of action: evidence, the meet within origins, and the sum across them."""

from functools import cached_property

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.gates.batch import CONFLICT, EVIDENCE, MISSING, QUALITY, UNREADABLE, VALUES, Batch
from upheld.projections.gates.origins import Counting, find_layout
from upheld.projections.gates.policy import Policy

WHOLE = 10**12
"""A probability of 1, where probabilities are summed or compared."""
_SUM_TOLERANCE = 10**6
_UNBOUNDED = 2**63 - 1


class Fusion:
    """A batch fused under a policy. Arrays have a row an action, and a column a slot, an origin or a case.

    Each number is rounded once, by elementwise IEEE operations; all that follows is integer arithmetic. So no answer
    depends on the platform, the order of the opinions, or the other cases in the batch.
    """

    def __init__(self, policy: Policy, batch: Batch, counting: Counting = None) -> None:
        self.policy, self.batch = policy, batch
        self.layout = layout = find_layout(policy, batch, counting)
        if len(batch.forms):
            forms = np.where(layout.opinions < 0, MISSING, batch.forms[layout.opinions])
            numbers = batch.numbers.take(layout.opinions, axis=1)
        else:
            forms = np.full(len(layout.opinions), MISSING)
            numbers = np.zeros((len(batch.numbers), len(layout.opinions)))
        values, (scales, scale_units) = numbers[VALUES], layout.scales
        self.raw = raw = forms == EVIDENCE
        sound = (numbers.min(axis=0) >= 0) & (numbers.max(axis=0) < np.inf)
        sound &= (values.max(axis=0) <= np.where(raw, scales, 2)) & (forms != UNREADABLE)
        if not sound.all():
            numbers[:, ~sound] = 0
        sound &= raw | (np.abs(np.rint(values * WHOLE).sum(axis=0) - WHOLE) <= _SUM_TOLERANCE)
        absent = forms == MISSING
        self.numbers = numbers
        self.malformed: Array = ~(sound | absent) | layout.stray
        self.observed: Array = ~(self.malformed | absent | layout.revoked)
        self.missing: Array = absent & ~layout.revoked

        clipped = np.minimum(numbers[: CONFLICT + 1], 1)
        reliability = clipped[QUALITY] * (1 - clipped[CONFLICT]) * self.observed
        weighted = values * (reliability * np.where(raw, policy.float_unit, scale_units))
        self.evidence: Array = np.rint(np.minimum(weighted, scale_units, out=weighted), out=weighted).astype(np.int64)
        self.kept = self._meet()
        self.budget = self.sum_origins(self.kept)
        self.total: Array = self.budget.sum(axis=0)
        self.actions: Array = (self.budget + policy.prior_units).argmax(axis=0)

    def _meet(self) -> Array:
        if self.policy.gate.missing == "zero":
            return self.over_members(np.minimum, self.evidence)
        kept = self.over_members(np.minimum, np.where(self.missing, _UNBOUNDED, self.evidence))
        return np.where(kept == _UNBOUNDED, 0, kept)

    def over_members(self, operation: np.ufunc, values: Array) -> Array:
        """From a column a slot to a column an origin."""
        return _reduced(operation, values, self.layout.origin_slots)

    def sum_origins(self, values: Array) -> Array:
        """From a column an origin to a column a case."""
        return _reduced(np.add, values.astype(np.int64, copy=False), self.layout.case_origins)

    def any_slot(self, marks: Array) -> Array:
        """The cases with a marked slot."""
        return _reduced(np.logical_or, marks, self.layout.case_slots)

    def any_member(self, marks: Array) -> Array:
        """The origins with a marked slot."""
        return self.over_members(np.logical_or, marks)

    def has_role(self, *roles: str) -> Array:
        """The slots whose source has one of these roles."""
        named: Array = np.array([self.policy.source(name).role in roles for name in self.layout.names])
        return named.take(self.layout.sources)

    @cached_property
    def chosen(self) -> Array:
        """True in each case's column at the row of its action."""
        chosen: Array = np.arange(len(self.budget))[:, None] == self.actions
        return chosen

    @cached_property
    def shares(self) -> Array:
        """Each slot's opinion as probabilities out of WHOLE. Raw evidence is divided by its sum."""
        units = np.rint(self.numbers[VALUES] * np.where(self.raw, self.policy.float_unit, WHOLE))
        shares: Array = np.where(self.raw, np.rint(units / np.maximum(units.sum(axis=0), 1) * WHOLE), units)
        return shares

    @cached_property
    def supporting(self) -> Array:
        """The observed slots whose likeliest action, with ties to the earlier, is their case's (PACT's Eq. 2)."""
        agree = self.shares.argmax(axis=0) == self.actions[self.layout.cases]
        supporting: Array = self.observed & agree & self.shares.any(axis=0)
        return supporting

    @cached_property
    def complete(self) -> Array:
        """The origins whose members were all observed."""
        return ~self.any_member(~self.observed)


def _reduced(operation: np.ufunc, values: Array, starts: Array) -> Array:
    """`reduceat` along the last axis. That pays for each run, so many short ones are combined place by place."""
    if len(starts) < 1000 or (lengths := np.diff(starts, append=values.shape[-1])).max() > 3:
        return np.asarray(operation.reduceat(values, starts, axis=-1))
    reduced = values.take(starts, axis=-1)
    for place in range(1, int(lengths.max())):
        # A shorter run repeats its last value, which changes no minimum or maximum, and is kept out of a sum.
        further = values.take(starts + np.minimum(place, lengths - 1), axis=-1)
        operation(reduced, further * (lengths > place) if operation is np.add else further, out=reduced)
    return reduced


def scores(policy: Policy, budget: Array) -> Array:
    total = budget.sum(axis=0)
    score: Array = total / (total + policy.float_strength)
    return score


def posteriors(policy: Policy, budget: Array) -> Array:
    posterior: Array = (budget + policy.float_prior) / (budget.sum(axis=0) + policy.float_strength)
    return posterior
