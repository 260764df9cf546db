"""Statistics as sums of monomials, and the groups of channels that must be reasoned about together.

Channels are linked by an active relation, or by meeting in one monomial. A statistic is the sum of its parts in each
group, and the groups constrain each other only through audits.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, product
from math import prod
from typing import NamedTuple

from upheld.ledger import events
from upheld.ledger.columns import Array, narrowest
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import Call, Channel, Expression, Number, channels_in, children
from upheld.projections.evaluation import Rows, free_parts, level_test
from upheld.projections.grouping import Groups, group_rows
from upheld.projections.regions.pieces import pieces_of
from upheld.projections.state import State

MAX_MONOMIALS = 4096
MAX_LINKED_NUMBERS = 5
MAX_LEVEL_COMBINATIONS = 100_000


class Measure(NamedTuple):
    """The sum of an expression over a population, or over the frame of an audit."""

    expression: Expression
    audit: str | None = None


class Monomial(NamedTuple):
    """A coefficient, times factors that read attributes and categories, times at most one number channel."""

    coefficient: Fraction
    factors: tuple[Expression, ...] = ()
    number: str | None = None

    @property
    def channels(self) -> frozenset[str]:
        return frozenset([self.number] if self.number else []).union(*map(channels_in, self.factors))


def monomials_of(state: State, node: Expression) -> list[Monomial]:
    read = channels_in(node)
    match node:
        case Number(value):
            return [Monomial(value)] if value else []
        case Call("add", arguments) if read:
            return [monomial for argument in arguments for monomial in monomials_of(state, argument)]
        case Call("multiply", arguments):
            choices = [monomials_of(state, argument) for argument in arguments]
            if prod(map(len, choices)) > MAX_MONOMIALS:
                raise Refused(f"it multiplies out to more than {MAX_MONOMIALS} terms; simplify it")
            return [_product(chosen) for chosen in product(*choices)]
    numbers = sorted(name for name in read if state.channels[name].channel.type == "number")
    if not numbers:
        return [Monomial(Fraction(1), (node,))]
    if isinstance(node, Channel):
        return [Monomial(Fraction(1), (), node.name)]
    raise Refused(
        f"a claim is linear in number channels, so it cannot test or clip {numbers[0]!r}; declare a channel for the "
        f'result and a relation such as map = "high = {numbers[0]} > 2" or map = "capped = min({numbers[0]}, 10)"'
    )


def _product(monomials: Sequence[Monomial]) -> Monomial:
    numbers = [monomial.number for monomial in monomials if monomial.number]
    if len(numbers) > 1:
        raise Refused(f"a claim is linear in number channels, so it cannot multiply {numbers[0]!r} by {numbers[1]!r}")
    factors = tuple(factor for monomial in monomials for factor in monomial.factors)
    return Monomial(
        prod((each.coefficient for each in monomials), start=Fraction(1)), factors, next(iter(numbers), None)
    )


def relation_channels(relation: events.Relation) -> frozenset[str]:
    target = [relation.target] if relation.target else []
    return channels_in(relation.where).union(target, *map(channels_in, relation.formulas))


def active_relations(state: State, population: str) -> tuple[str, ...]:
    return tuple(
        name
        for name, each in state.relations.items()
        if each.population == population and state.supports(each.premises)
    )


def connected(sets: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    """The unions of sets that overlap, directly or through others."""
    merged: list[frozenset[str]] = []
    for names in sets:
        merged = [each for each in merged if not each & names] + [
            names.union(*(each for each in merged if each & names))
        ]
    return sorted(filter(None, merged), key=sorted)


class Linked:
    """One group of channels, the relations among them, and each measure's monomials that read them."""

    def __init__(
        self,
        state: State,
        population: str,
        names: frozenset[str],
        relations: Sequence[events.Relation],
        measures: Sequence[Measure],
        monomials: list[list[Monomial]],
    ) -> None:
        self.state, self.population, self.measures, self.monomials = state, population, measures, monomials
        self.channels = {name: state.channels[name].channel for name in sorted(names)}
        self.numbers = [name for name, channel in self.channels.items() if channel.type == "number"]
        self.relations = relations
        self.pieces = [
            state.remember("pieces", each.name, None, lambda each=each: pieces_of(each, self.channels))  # type: ignore[misc]
            for each in relations
        ]
        self.conditions = list({each: 0 for pieces in self.pieces for piece in pieces for each in piece.conditions})
        limits = [each.limit for pieces in self.pieces for piece in pieces for each in piece.constraints]
        factors = [factor for each in monomials for monomial in each for factor in monomial.factors]
        self._expressions = list(dict.fromkeys([*factors, *self.conditions, *limits]))
        self._audits = tuple({one.audit: 0 for one, each in zip(measures, monomials) if each and one.audit})
        self.named = {name: self._named_levels(name) for name in self.channels if name not in self.numbers}
        combinations = prod(
            len(self.channels[name].levels) if each is None else len(each) + 1 for name, each in self.named.items()
        )
        if len(self.numbers) > MAX_LINKED_NUMBERS or combinations > MAX_LEVEL_COMBINATIONS:
            raise Refused(
                f"channels {', '.join(self.channels)} are linked, past the limit of {MAX_LINKED_NUMBERS} number "
                f"channels or {MAX_LEVEL_COMBINATIONS:,} combinations of levels; use fewer relations among them"
            )

    def _named_levels(self, name: str) -> list[Expression] | None:
        """What a category is tested against, since its other levels then act alike; None if all must be tried."""
        named: dict[Expression, None] = {}
        waiting = list(self._expressions)
        while waiting:
            node = waiting.pop()
            if node == Channel(name):
                return None
            if name in channels_in(node):
                test = level_test(self.state, node)
                named.update({test[1]: None} if test else {})
                waiting += () if test else children(node)
        return list(named) if len(named) + 1 < len(self.channels[name].levels) else None

    def features(self, subjects: Array | None) -> Iterator[Array]:
        """Columns on which subjects must agree to be alike before anything is observed."""
        return self._features(subjects, self._expressions, self._audits)

    def _features(self, subjects: Array | None, nodes: Iterable[Expression], audits: Iterable[str]) -> Iterator[Array]:
        rows = Rows(self.state, self.population, subjects)
        for part in dict.fromkeys(part for node in nodes for part in free_parts(node)):
            values = rows.value(part).numerators
            if len(values) == rows.count:
                yield values
        for audit in map(self.state.audits.__getitem__, audits):
            yield audit.frame(rows.count) if subjects is None else audit.covers(subjects)

    def classes(self) -> Groups:
        """Claims that are linked to the same audits share the work of telling subjects apart for those."""
        population = self.state.populations[self.population]
        if len(self._audits) < 2:
            return group_rows(self.features(None), population.size)
        audited = dict.fromkeys(
            factor
            for measure, monomials in zip(self.measures, self.monomials)
            for monomial in (monomials if measure.audit else ())
            for factor in monomial.factors
        )
        shared = self.state.remember(
            "classes",
            (self._audits, tuple(audited)),
            population.changed,
            lambda: narrowest(group_rows(self._features(None, audited, self._audits), population.size).codes),
            most=4,
        )
        own = self._features(None, (each for each in self._expressions if each not in audited), ())
        return group_rows(chain([shared], own), population.size)


def link(state: State, population: str, measures: Sequence[Measure], relations: Sequence[str]) -> list[Linked]:
    """The groups that the measures reach through these relations. One without channels holds the constant parts."""
    monomials = [monomials_of(state, measure.expression) for measure in measures]
    read = list(dict.fromkeys(monomial.channels for each in monomials for monomial in each))
    related = [(state.relations[name], relation_channels(state.relations[name])) for name in relations]
    groups = [
        names for names in connected([*read, *(names for _, names in related)]) if any(names & each for each in read)
    ]
    if frozenset() in read:
        groups.append(frozenset())
    return [
        Linked(
            state,
            population,
            names,
            [relation for relation, channels in related if channels & names],
            measures,
            [[one for one in each if (one.channels & names if names else not one.channels)] for each in monomials],
        )
        for names in groups
    ]
