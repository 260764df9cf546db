"""A gate as it stood at one position, with its numbers put on the grid that fusion counts in."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor

import numpy as np

from upheld.ledger.events import Gate, Source
from upheld.projections.gates.view import Answer, Assignment

_NEVER = 2**63 - 1


class Policy:
    """Evidence is a whole number of units, `unit` of them to 1, so its sums and comparisons are exact."""

    def __init__(self, gate: Gate, assigned: Mapping[str, tuple[str, ...]], revoked: Iterable[str]) -> None:
        self.gate = gate
        self.revoked = frozenset(revoked)
        self.declared = {source.name: source for source in gate.sources}
        self.expected = np.flatnonzero([not source.optional for source in gate.sources])
        self.parents = {source.name: source.parents for source in gate.sources} | dict(assigned)
        self.unit = _unit(gate)
        self.strength = gate.prior_strength * self.unit
        self.prior = [self.strength * share for share in gate.base_rate]
        self.prior_units = np.array([[floor(mass)] for mass in self.prior])
        self.uniform = len(set(self.prior)) == 1
        needed = ceil(self.strength * gate.threshold / (1 - gate.threshold)) if gate.threshold < 1 else _NEVER
        self.least_total = min(needed, _NEVER)
        # A case that fails no rule has index -1, which picks the last entry.
        self.answers: tuple[Answer, ...] = (*(rule.otherwise for rule in gate.rules), "admit")
        self.rule_names = (*(rule.kind for rule in gate.rules), None)
        self.float_unit, self.float_strength = float(self.unit), float(self.strength)
        self.float_prior = np.array([[float(mass)] for mass in self.prior])
        scales = {gate.scale, *(source.scale for source in gate.sources)}
        converted = {scale: (float(scale), float(scale * self.unit)) for scale in scales}
        self.default_scale = converted[gate.scale]
        self.scales = [converted[source.scale] for source in gate.sources]

    def source(self, name: str) -> Source:
        """A source's declaration, or the one that an undeclared source is treated as having."""
        return self.declared.get(name) or Source(name, (), (), self.gate.scale, name, True)


@lru_cache(maxsize=64)
def policy_of(gate: Gate, assigned: tuple[Assignment, ...], revoked: tuple[str, ...]) -> Policy:
    """Of several assignments to one source, the last counts."""
    return Policy(gate, {each.source: each.parents for each in assigned}, revoked)


def _unit(gate: Gate) -> Fraction:
    """A power of ten, so that short decimals land on the grid.

    One entry stays within 10**13 units, where a product of doubles errs by far less than half a unit.
    """
    largest = max(gate.scale, gate.prior_strength / 10_000, *(source.scale for source in gate.sources))
    room = 4 * 10**14 / (largest * max(len(gate.actions), 40))
    return Fraction(10) ** (len(str(floor(room))) - 1)
