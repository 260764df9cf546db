"""What an audit says now: its labels in draw order, and the rows that it adds to a region."""

from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.events import Statistic
from upheld.ledger.receipts import Interval
from upheld.ledger.syntax import Attribute, add, scaled
from upheld.projections.audits.funded import AuditView
from upheld.projections.audits.sample import Sample, Weights
from upheld.projections.audits.shuffle import Order, predictor_weights
from upheld.projections.evaluation import Rows
from upheld.projections.exact import Exact, holding
from upheld.projections.regions.links import Linked, Measure, active_relations, link
from upheld.projections.regions.subjects import ranges, seen_of
from upheld.projections.state import State


class Row(NamedTuple):
    """An audited measure, which is `offset + unit * total` for a total in the row's interval.

    `given` is the interval of an external audit; any other is worked out from labels.
    """

    audit: str
    statistic: int
    measure: Measure
    offset: Fraction
    unit: Fraction
    given: Interval | None = None

    def limits(self, interval: Interval) -> tuple[Fraction, Fraction]:
        return self.offset + self.unit * interval.low, self.offset + self.unit * interval.high


def rows_of(audit: AuditView) -> list[Row]:
    name, statistics, size = audit.definition.name, audit.definition.statistics, audit.frame_size
    rows = [
        Row(name, at, Measure(each.expression, name), size * each.low, each.unit) for at, each in enumerate(statistics)
    ]
    if (attested := audit.attested) is None:
        return rows
    if len(rows) == 1:
        low, high = ((end - rows[0].offset) / rows[0].unit for end in (attested.low, attested.high))
        return [rows[0]._replace(given=Interval(name, 0, Fraction(ceil(low)), 0, Fraction(floor(high)), 0))]
    # low <= E/F <= high says that E - low*F and high*F - E are not negative, where F is not.
    above, below = (max(abs(each.low), abs(each.low + each.unit * each.span)) * size for each in statistics)
    return [
        Row(
            name,
            at,
            Measure(add(scaled(sign, statistics[0].expression), scaled(-sign * end, statistics[1].expression)), name),
            Fraction(0),
            Fraction(1),
            Interval(name, at, Fraction(0), 0, above + abs(end) * below, 0),
        )
        for at, (sign, end) in enumerate(((1, attested.low), (-1, attested.high)))
    ]


class Draws:
    """An audit's subjects in the order that its seed gives."""

    def __init__(self, state: State, audit: AuditView) -> None:
        design = audit.definition
        assert audit.seed is not None
        self._frame = np.flatnonzero(audit.frame(design.size)).astype(np.int32)
        self._weights = None
        if design.predictor is not None:
            self._weights = weights_of(state, design.population, design.predictor, self._frame)
            self._summary = int(self._weights.sum()), int(self._weights.min())
        self._order = Order(audit.seed.value, len(self._frame), self._weights)

    def first(self, count: int) -> Array:
        return self._frame[self._order.first(min(count, len(self._frame)))].astype(np.int64)

    def weights(self, count: int) -> Weights | None:
        return None if self._weights is None else Weights(self._weights[self._order.first(count)], *self._summary)


def draws_of(state: State, audit: AuditView) -> Draws:
    return state.remember("draws", audit.definition.name, None, lambda: Draws(state, audit), most=8)


def weights_of(state: State, population: str, predictor: str, subjects: Array) -> Array:
    attribute = state.populations[population].attributes.get(predictor)
    if attribute is None or attribute.type != "number":
        raise Refused(f"--predictor {predictor!r} is no number attribute of {population!r}; declare it in the plan")
    rows = Rows(state, population, subjects)
    rows.require_readable(Attribute(predictor, False))
    chances = rows.value(Attribute(predictor, False))
    if chances.numerators.min() < 0 or int(chances.numerators.max()) > chances.denominator:
        raise Refused(f"--predictor {predictor!r} must be a probability, from 0 to 1, for every subject of the audit")
    return predictor_weights(chances.column(len(subjects)), chances.denominator)


def groups_of(state: State, audit: AuditView) -> list[Linked]:
    """The channels that tell of the audit's statistics, through the relations active now."""
    design = audit.definition
    relations = active_relations(state, design.population)
    measures = [Measure(each.expression) for each in design.statistics]
    return state.remember(
        "groups", design.name, relations, lambda: link(state, design.population, measures, relations), most=1024
    )


def labels(state: State, audit: AuditView, subjects: Array) -> list[tuple[Array, Array]]:
    """For each statistic, the least and the most units that each subject adds. Doubt widens them to the worst case."""
    found = ranges(groups_of(state, audit), subjects, audit=audit.definition.name)
    return [
        (_units(each.lows, statistic, each.conflicted, False), _units(each.highs, statistic, each.conflicted, True))
        for each, statistic in zip(found, audit.definition.statistics)
    ]


def _units(values: Exact, statistic: Statistic, conflicted: Array, upper: bool) -> Array:
    """A real value is a whole number of units, so each bound is rounded inward."""
    span, sign = int(statistic.span), 1 if upper else -1
    units = values.minus(Exact.constant(statistic.low)).scaled(sign / statistic.unit).floor().scaled(sign)
    column = holding(units.column(len(conflicted)), max(units.bound, span)).copy()
    column[conflicted] = span * upper
    return holding(np.minimum(np.maximum(column, 0), span), span)


def samples_of(state: State, audit: AuditView) -> list[Sample]:
    def read() -> list[Sample]:
        weights = draws_of(state, audit).weights(len(audit.drawn)) if audit.definition.predictor else None
        return [
            Sample(
                audit.frame_size, int(each.span), int(each.pivot), each.risk, audit.definition.looks, *bounds, weights
            )
            for each, bounds in zip(audit.definition.statistics, labels(state, audit, audit.drawn))
        ]

    def read_if_changed() -> list[Sample]:
        """Most new evidence leaves an audit's own labels as they were."""
        seen = [seen_of(linked, audit.drawn, audit=name) for linked in groups_of(state, audit)]
        columns = [column for each in seen for column in (*each.known.values(), *each.values.values(), each.clashing)]
        population = audit.definition.population
        version = (
            active_relations(state, population),
            state.populations[population].changed,
            [each.tobytes() for each in columns],
        )
        return state.remember("labels", name, version, read, most=1024)

    name = audit.definition.name
    return state.remember("samples", name, state.evidence_position, read_if_changed, most=1024)


def fingerprint(sample: Sample) -> tuple[object, ...]:
    """Equal for one statistic of one audit exactly while its labels are the same."""
    return tuple(tuple(each) if each.dtype == object else each.tobytes() for each in (sample.lows, sample.highs))
