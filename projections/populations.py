"""Populations, and the attributes of their subjects."""

import numpy as np
from msgspec import Struct, field

from upheld.ledger import events
from upheld.ledger.columns import Array, checked_length, narrowest, view
from upheld.ledger.errors import Refused
from upheld.projections.exact import SAFE, Exact, holding, magnitude
from upheld.projections.grouping import grown

MAX_SUBJECTS = 200_000_000
MAX_EXPONENT = 400


class Attribute(Struct):
    """Text is an index into `labels`; a number is `value * 10**exponent`; a date is microseconds since 1970."""

    type: events.AttributeType
    labels: list[str] = field(default_factory=list)
    present: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    values: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int8))
    exponents: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int16))

    def numbers(self, subjects: Array | slice) -> Exact:
        values, exponents = (
            each[subjects] if isinstance(subjects, slice) else each.take(subjects)
            for each in (self.values, self.exponents)
        )
        if self.type != "number" or not exponents.any():
            return Exact.of(values)
        least = min(0, int(exponents.min()))
        powers = Exact.of(np.array([10**power for power in range(int(exponents.max()) - least + 1)], dtype=object))
        bound = max(1, magnitude(values)) * powers.bound
        if (
            bound >= SAFE > powers.bound
            and (np.abs(values.astype(float)) * powers.numerators[exponents - least].astype(float)).max() < SAFE / 2
        ):
            bound = SAFE - 1
        return Exact.of(holding(values, bound) * holding(powers.numerators, bound)[exponents - least], 10**-least)


class Population(Struct):
    """`id_events` are the positions of the events that hold its ids. `changed` is the position of its last change."""

    size: int = 0
    changed: int = 0
    id_events: list[int] = field(default_factory=list)
    id_columns: tuple[str, ...] = ()
    attributes: dict[str, Attribute] = field(default_factory=dict)

    def attribute(self, name: str) -> Attribute:
        """The attribute, with a row for every subject."""
        attribute = self.attributes[name]
        attribute.present = grown(attribute.present, self.size)
        attribute.values = grown(attribute.values, self.size)
        attribute.exponents = grown(attribute.exponents, self.size)
        return attribute

    def add_subjects(self, body: events.Subjects, position: int) -> None:
        if not 0 <= body.count <= MAX_SUBJECTS - self.size:
            raise Refused(f"a population holds at most {MAX_SUBJECTS:,} subjects; split {body.population!r}")
        self.size, self.id_columns = self.size + body.count, body.id_columns
        self.id_events.append(position - 1)
        self.changed = position

    def add_values(self, body: events.Attributes, position: int) -> None:
        if self.attributes.setdefault(body.name, Attribute(body.type)).type != body.type:
            raise Refused(f"attribute {body.name!r} is already of another type")
        attribute = self.attribute(body.name)
        rows = checked_length(body.subjects, 0, self.size - 1, "a subject")
        low, high = (0, len(body.labels) - 1) if body.type == "text" else (-SAFE, SAFE)
        exponents = checked_length(body.exponents, -MAX_EXPONENT, MAX_EXPONENT, "an exponent")
        if checked_length(body.values, low, high, "a value") != rows or exponents != rows * (body.type == "number"):
            raise Refused("its columns differ in length")
        subjects, values = view(body.subjects), view(body.values)
        if attribute.present[subjects].any() or (subjects[1:] <= subjects[:-1]).any():
            raise Refused(f"attribute {body.name!r} already has a value for one of these subjects")
        if body.type == "text":
            codes = {label: code for code, label in enumerate(attribute.labels)}
            values = narrowest(np.array([codes.setdefault(label, len(codes)) for label in body.labels]))[values]
            attribute.labels = list(codes)
        values = narrowest(values)
        attribute.values = attribute.values.astype(np.promote_types(attribute.values.dtype, values.dtype), copy=False)
        attribute.values[subjects] = values
        attribute.present[subjects] = True
        if exponents:
            attribute.exponents[subjects] = view(body.exponents)
        self.changed = position
