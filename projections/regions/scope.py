"""The evidence that is linked to a claim: its channels, the relations that reach them, and the audits that do."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.events import Relation
from upheld.ledger.syntax import Call, Channel, Compare, Expression, channels_in
from upheld.projections.audits.evidence import Row, rows_of
from upheld.projections.audits.funded import AuditView
from upheld.projections.evaluation import Rows
from upheld.projections.regions.links import Measure, active_relations, connected, link, monomials_of, relation_channels
from upheld.projections.regions.region import Region
from upheld.projections.regions.tally import Tally
from upheld.projections.state import State


def subjects_read(state: State, population: str, expressions: Sequence[Expression]) -> Array:
    """The subjects whose channels can matter to the expressions."""
    rows = Rows(state, population)
    read = np.zeros(rows.count, dtype=bool)
    for monomial in (each for expression in expressions for each in monomials_of(state, expression) if each.channels):
        tests = [rows.truth(factor) for factor in monomial.factors if not channels_in(factor)]
        read |= np.logical_and.reduce(tests) if tests else True
    return read


def require_readable_relation(state: State, relation: Relation) -> None:
    rows = Rows(state, relation.population)
    for formula in relation.formulas:
        is_level = relation.target and state.channels[relation.target].channel.type != "number"
        read = Compare("==", Channel(relation.target or ""), formula) if is_level else formula
        rows.require_readable(Call("and", (relation.where, read)))


def audit_channels(audit: AuditView) -> frozenset[str]:
    return frozenset().union(*(channels_in(each.expression) for each in audit.definition.statistics))


class Scope:
    """`measures` are the expressions, then one for each of `rows`."""

    def __init__(
        self,
        state: State,
        population: str,
        expressions: Sequence[Expression],
        relations: Sequence[str],
        audits: Sequence[str],
    ) -> None:
        self.state, self.population, self.expressions = state, population, expressions
        self.rows: list[Row] = [row for name in self._reached(relations, audits) for row in rows_of(state.audits[name])]
        self.measures = [*map(Measure, expressions), *(row.measure for row in self.rows)]
        self.groups = link(state, population, self.measures, relations)
        for relation in (each for linked in self.groups for each in linked.relations):
            require_readable_relation(state, relation)
        self._tallies = [Tally(linked) for linked in self.groups]
        self._region: tuple[int, Region] | None = None

    @property
    def channels(self) -> list[str]:
        return [name for linked in self.groups for name in linked.channels]

    @cached_property
    def subjects(self) -> Array:
        return subjects_read(self.state, self.population, self.expressions)

    def _reached(self, relations: Sequence[str], audits: Sequence[str]) -> list[str]:
        """The audits that share a subject and a linked channel with the claim, or with an audit that does."""
        state, reached = self.state, set[str]()
        related = connected(relation_channels(state.relations[name]) for name in relations)
        channels = frozenset().union(*map(channels_in, self.expressions))
        subjects = np.packbits(self.subjects, bitorder="little") if audits else np.zeros(0, dtype=np.uint8)
        growing = bool(audits)
        while growing:
            channels, growing = channels.union(*(names for names in related if names & channels)), False
            for name in (*audits, *reversed(audits)):  # Both ways, so that a chain of audits takes one round.
                audit = state.audits[name]
                bits = audit.bits[: len(subjects)]
                if name not in reached and channels & audit_channels(audit) and (subjects[: len(bits)] & bits).any():
                    subjects[: len(bits)] |= bits
                    channels, growing = channels | audit_channels(audit), True
                    reached.add(name)
        return [name for name in audits if name in reached]

    def region(self) -> Region:
        if self._region is None or self._region[0] != self.state.evidence_position:
            self._region = self.state.evidence_position, Region(self._tallies, len(self.measures))
        return self._region[1]

    def binding_rows(self) -> dict[int, Row]:
        """The rows that a proof must hold, by measure. Labels that fix a sampled statistic outrank its interval."""
        varies = np.asarray(self.region().varies.any(axis=0))
        return {at: row for at, row in enumerate(self.rows, len(self.expressions)) if row.given or varies[at]}


def active_audits(state: State, population: str) -> tuple[str, ...]:
    """Those that have something to say: a draw, or an outside interval."""
    return tuple(
        name
        for name, audit in state.audits.items()
        if audit.definition.population == population and (len(audit.drawn) or audit.attested) and state.is_active(audit)
    )


def scope_of(state: State, population: str, expressions: tuple[Expression, ...]) -> Scope:
    relations = active_relations(state, population)
    audits = active_audits(state, population)
    size, changed = state.populations[population].size, state.populations[population].changed
    return state.remember(
        "scopes",
        (population, expressions, relations, audits),
        changed,
        lambda: Scope(state, population, expressions, relations, audits),
        # A scope's memory grows with the subjects, and with the audits that it may link.
        most=max(4, min(1024, 30_000_000 // max(1, size * (1 + len(audits) // 10)))),
    )
