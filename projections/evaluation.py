"""The value of an expression at many subjects at once, exactly.

Evaluation itself never fails on a blank: `require_readable` proves beforehand that no blank can matter.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import reduce
from types import MappingProxyType
from typing import Any

import numpy as np

from upheld.ledger import events
from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import (
    Attribute,
    Blank,
    Call,
    Channel,
    Compare,
    Expression,
    Flag,
    Number,
    Text,
    attributes_in,
    channels_in,
    children,
)
from upheld.projections.channels import domain_text, is_cased, levels_of, numeral
from upheld.projections.exact import Exact, added, aligned, holding
from upheld.projections.grouping import group_rows
from upheld.projections.state import State
from upheld.projections.texts import FLAGS, Texts, comparable, out_of_order, spelled_otherwise

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Unreadable(Refused):
    """An expression would read a blank, or a value that is no level. `subject` is the first where it would."""

    def __init__(self, message: str, population: str = "", subject: int = 0) -> None:
        super().__init__(message)
        self.population, self.subject = population, subject


def level_test(state: State, node: Expression) -> tuple[events.Channel, Expression] | None:
    """For `channel == name` or `!=` on a category, that channel and what names the level."""
    if isinstance(node, Compare) and node.operator in ("==", "!="):
        for one, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(one, Channel) and isinstance(other, Text | Number | Attribute):
                channel = state.channels[one.name].channel
                return None if channel.type == "number" else (channel, other)
    return None


def free_parts(node: Expression) -> Iterator[Expression]:
    """The largest parts that read no channel. Subjects that agree on these cannot be told apart by the expression."""
    if channels_in(node):
        for child in children(node):
            yield from free_parts(child)
    elif not isinstance(node, Number | Text):
        yield node


class Rows:
    """Some subjects of a population, or all of them, each with a level for the categories in `levels`."""

    def __init__(
        self,
        state: State,
        population: str,
        subjects: Array | None = None,
        levels: Mapping[str, Array] = MappingProxyType({}),
    ) -> None:
        self._state, self._name, self._levels = state, population, levels
        self._population = state.populations[population]
        self._subjects = slice(None) if subjects is None else subjects
        self.count = self._population.size if subjects is None else len(subjects)
        self._known: dict[Expression, Exact] = {}

    def truth(self, node: Expression) -> Array:
        truth: Array = self.value(node).numerators.astype(bool, copy=False)
        return truth if len(truth) == self.count else np.repeat(truth, self.count)

    def value(self, node: Expression) -> Exact:
        """Text attributes give their labels' indices, which serve to tell subjects apart."""
        match node:
            case Number(value):
                return Exact.constant(value)
            case Attribute(name):
                if node not in self._known:
                    self._known[node] = self._population.attribute(name).numbers(self._subjects)
                return self._known[node]
            case Blank(name):
                return Exact.of(~self._population.attribute(name).present[self._subjects])
            case Flag(name):
                return Exact.of(self._flags(name) == 1)
            case Channel(name) if name in self._levels:
                return self._level_values(name).at(self._levels[name])
            case Compare():
                if node not in self._known:
                    self._known[node] = Exact.of(self._compare(node))
                return self._known[node]
            case Call("add", arguments):
                return added(map(self.value, arguments))
            case Call("multiply", (_, *_) as arguments):
                return reduce(Exact.times, map(self.value, arguments))
            case Call("min" | "max" as function, (_, *_) as arguments):
                columns = aligned([self.value(argument) for argument in arguments])
                bound = max(column.bound for column in columns)
                numerators = [holding(column.numerators, bound) for column in columns]
                return Exact(
                    reduce(np.minimum if function == "min" else np.maximum, numerators), columns[0].denominator, bound
                )
            case Call("and" | "or" as function, (_, *_) as arguments):
                return Exact.of(
                    reduce(operator.and_ if function == "and" else operator.or_, map(self.truth, arguments))
                )
            case Call("not", (argument,)):
                return Exact.of(~self.truth(argument))
        raise Refused("an expression uses text or a number channel where neither can stand")

    def _level_values(self, name: str) -> Exact:
        def read() -> Exact:
            values = [numeral(level) for level in self._state.channels[name].channel.levels]
            if None in values:
                raise Refused(f"channel {name!r} has levels that are not numerals")
            return Exact.table([value for value in values if value is not None])

        return self._state.remember("numerals", name, None, read)

    def named_levels(self, channel: events.Channel, node: Expression) -> Array:
        """The level that a constant or an attribute names at each row, or -1."""
        if isinstance(node, Text | Number):
            return np.array(levels_of(channel, [node.value]))
        assert isinstance(node, Attribute)
        attribute = self._population.attribute(node.name)
        if attribute.type == "text":
            labels, key = attribute.labels, (channel.name, node.name)
            table = self._state.remember(
                "levels", key, len(labels), lambda: np.array([*levels_of(channel, labels), -1])
            )
            found: Array = table[attribute.values[self._subjects]]
            return found
        numbers = attribute.numbers(self._subjects)
        codes, samples = group_rows([numbers.numerators], self.count)
        values = [Fraction(int(value), numbers.denominator) for value in numbers.numerators[samples]]
        return np.array(levels_of(channel, values), dtype=np.int64)[codes]

    def _compare(self, node: Compare) -> Array:
        compare = OPERATORS[node.operator]
        if test := level_test(self._state, node):
            left, right = self._levels[test[0].name], self.named_levels(*test)
        elif sides := self._as_texts(node):
            left, right = comparable(*sides, self._is_cased(node), node.operator not in ("==", "!="))
        else:
            left, right = (side.numerators for side in aligned([self.value(node.left), self.value(node.right)]))
        return np.asarray(compare(left, right), dtype=bool)

    def _is_cased(self, node: Compare) -> bool:
        return any(
            side.cased
            if isinstance(side, Attribute)
            else isinstance(side, Channel) and is_cased(self._state.channels[side.name].channel)
            for side in (node.left, node.right)
        )

    def _as_texts(self, node: Compare) -> tuple[Texts, Texts] | None:
        """Both sides, if they compare as texts."""
        left, right = self._texts(node.left), self._texts(node.right)
        return (left, right) if left and right and (left.is_text or right.is_text) else None

    def _texts(self, node: Expression) -> Texts | None:
        if isinstance(node, Text | Number):
            return Texts([node.value], np.zeros(1, dtype=np.int64), isinstance(node, Text))
        if isinstance(node, Channel) and node.name in self._levels:
            levels = self._state.channels[node.name].channel.levels
            return Texts(levels, self._levels[node.name], any(numeral(level) is None for level in levels))
        if isinstance(node, Attribute) and (attribute := self._population.attribute(node.name)).type == "text":
            return Texts(attribute.labels, attribute.values[self._subjects], True)
        return None

    def _flags(self, name: str) -> Array:
        """1 or 0 for each row's yes or no, and -1 for any other text."""
        attribute = self._population.attribute(name)
        if attribute.type != "text":
            raise Refused(f"attribute {name!r} holds no words for yes and no")
        flags = np.array([*(FLAGS.get(label.casefold(), -1) for label in attribute.labels), -1], dtype=np.int8)
        return np.asarray(flags[attribute.values[self._subjects]])

    def require_readable(self, node: Expression, live: Array | None = None) -> None:
        """Refuse an expression that reads a blank, or misreads a value, where no test before it settles the result."""
        if isinstance(node, Attribute | Flag):
            blank = ~self._population.attribute(node.name).present[self._subjects]
            fix = f"fill it in, or test `{node.name} is not None` first"
            self._refuse(blank, live, f"attribute {node.name!r} is blank", fix)
        if isinstance(node, Flag):
            fix = 'correct it. If it holds numbers, declare it under a new name with types = { NAME = "number" }'
            self._refuse(self._flags(node.name) < 0, live, f"attribute {node.name!r} is neither yes nor no", fix)
        parts = children(node)
        for index, part in enumerate(parts, 1):
            self.require_readable(part, live)
            guards = isinstance(node, Call) and node.function in ("and", "or", "multiply")
            if guards and index < len(parts) and not channels_in(part) and not isinstance(part, Number):
                going_on = self.truth(part) != (isinstance(node, Call) and node.function == "or")
                live = going_on if live is None else live & going_on
        if test := level_test(self._state, node):
            channel, other = test
            wrong = self.named_levels(channel, other) < 0
            what = f"attribute {other.name!r}" if isinstance(other, Attribute) else "a constant"
            fix = f"its levels are {domain_text(channel)}"
            self._refuse(wrong, live, f"{what} is no level of {channel.name!r}", fix)
        elif isinstance(node, Compare) and not channels_in(node) and (sides := self._as_texts(node)):
            self._require_comparable(node, sides, live)

    def _require_comparable(self, node: Compare, sides: tuple[Texts, Texts], live: Array | None) -> None:
        if node.operator in ("==", "!="):
            wrong = spelled_otherwise(*sides, self._is_cased(node))
            problem, fix = "{} and {} are different texts", "spell the value one way, in the tables and here"
        else:
            wrong, problem = out_of_order(*sides), "{} and {} are texts with no safe order"
            fix = "test with == or in. For numbers or dates, list odd values under `missing` and give `types`"
        wrong = np.broadcast_to(wrong, self.count) if live is None else wrong & live
        if wrong.any():
            shown = (repr(str(side.values[side.codes.take(wrong.argmax(), mode="clip")]))[:60] for side in sides)
            self._refuse(wrong, None, f"in {' and '.join(sorted(attributes_in(node)))}, {problem.format(*shown)}", fix)

    def _refuse(self, wrong: Array, live: Array | None, problem: str, fix: str) -> None:
        wrong = wrong if live is None else wrong & live
        if wrong.any():
            subject = int(np.arange(self._population.size)[self._subjects][wrong.argmax()]) if self.count else 0
            raise Unreadable(f"{problem} for {np.count_nonzero(wrong):,} of the subjects; {fix}", self._name, subject)
