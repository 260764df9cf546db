"""A relation as a union of pieces, each a polytope in one subject's number channels.

`y = min(x, 125)` has two: x <= 125 with y = x, and x > 125 with y = 125. Whatever reads no number channel, such as
a test of a category or an attribute, is a condition of the piece or part of a constraint's limit.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import product
from math import prod
from typing import NamedTuple

from upheld.ledger import events
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import (
    ONE,
    ZERO,
    Call,
    Channel,
    Compare,
    Expression,
    Number,
    add,
    channels_in,
    negated,
    scaled,
)
from upheld.projections.channels import step
from upheld.projections.exact import common_divisor

MAX_PIECES = 256
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Constraint(NamedTuple):
    """The sum of coefficient times stored value is at most `limit`, or below it if strict.

    The coefficients are whole, and so are stored values, so the limit may be rounded down.
    """

    coefficients: tuple[tuple[str, int], ...]
    limit: Expression
    strict: bool


class Piece(NamedTuple):
    conditions: tuple[Expression, ...] = ()
    constraints: tuple[Constraint, ...] = ()


class _Case(NamedTuple):
    """On `piece`, an expression is the sum of slope times channel, plus `rest`."""

    piece: Piece
    slopes: dict[str, Fraction]
    rest: Expression


def joined(pieces: Iterable[Piece]) -> Piece:
    listed = list(pieces)
    conditions = dict.fromkeys(condition for piece in listed for condition in piece.conditions)
    return Piece(tuple(conditions), tuple(dict.fromkeys(each for piece in listed for each in piece.constraints)))


def require_few(count: int) -> None:
    if count > MAX_PIECES:
        raise Refused(f"linked relations split a subject's values into more than {MAX_PIECES} cases; simplify them")


def _all_of(choices: list[list[Piece]]) -> list[Piece]:
    require_few(prod(map(len, choices)))
    return [joined(chosen) for chosen in product(*choices)]


def pieces_of(relation: events.Relation, channels: Mapping[str, events.Channel]) -> list[Piece]:
    splitter = _Splitter({name: step(channel) for name, channel in channels.items() if channel.type == "number"})
    formulas = relation.formulas
    if (target := relation.target) is not None:
        if channels[target].type == "number":
            holding = splitter.near(target, formulas[0])
        else:
            holding = splitter.where(Compare("==", Channel(target), formulas[0]), True)
    else:
        holding = _all_of([splitter.where(formula, True) for formula in formulas])
    if relation.where == ONE:
        return holding
    return splitter.where(relation.where, False) + _all_of([splitter.where(relation.where, True), holding])


class _Splitter:
    def __init__(self, steps: dict[str, Fraction]) -> None:
        self._steps = steps

    def _is_free(self, node: Expression) -> bool:
        return self._steps.keys().isdisjoint(channels_in(node))

    def where(self, test: Expression, truth: bool) -> list[Piece]:
        """The pieces on which a test is true, or false."""
        if self._is_free(test):
            return [Piece((test if truth else negated(test),))]
        match test:
            case Call("not", (argument,)):
                return self.where(argument, not truth)
            case Call("and" | "or" as function, arguments):
                if (function == "and") == truth:
                    return _all_of([self.where(argument, truth) for argument in arguments])
                # The first argument that settles it, so that no two pieces overlap.
                undecided = [self.where(argument, not truth) for argument in arguments[:-1]]
                settling = [_all_of([*undecided[:at], self.where(each, truth)]) for at, each in enumerate(arguments)]
                return [piece for pieces in settling for piece in pieces]
            case Compare(operator, left, right):
                cases = self._cases(add(left, scaled(-1, right)))
                return [
                    piece for case in cases for piece in self._signed(case, operator if truth else _OPPOSITE[operator])
                ]
        raise Refused("a number stands where a test should; compare it with something")

    def near(self, target: str, formula: Expression) -> list[Piece]:
        """Within half a step. Rounding the limits down makes that an equality wherever the formula is on the grid."""
        half, pieces = Number(self._steps[target] / 2), []
        for case in self._cases(add(Channel(target), scaled(-1, formula))):
            below = case._replace(rest=add(case.rest, scaled(-1, half)))
            above = case._replace(rest=add(case.rest, half))
            pieces += _all_of([self._signed(below, "<="), self._signed(above, ">=")])
        return pieces

    def _signed(self, case: _Case, operator: str) -> list[Piece]:
        """Where the case's value stands in that relation to zero."""
        if operator == "!=":
            return self._signed(case, "<") + self._signed(case, ">")
        if operator == "==":
            return _all_of([self._signed(case, "<="), self._signed(case, ">=")])
        sign, strict = -1 if operator.startswith(">") else 1, len(operator) == 1
        slopes = {name: sign * slope * self._steps[name] for name, slope in sorted(case.slopes.items()) if slope}
        if not slopes:
            return [joined([case.piece, Piece((Compare("<" if strict else "<=", scaled(sign, case.rest), ZERO),))])]
        unit = common_divisor(slopes.values())
        coefficients = tuple((name, int(slope / unit)) for name, slope in slopes.items())
        return [joined([case.piece, Piece((), (Constraint(coefficients, scaled(-sign / unit, case.rest), strict),))])]

    def _cases(self, node: Expression) -> list[_Case]:
        if self._is_free(node):
            return [_Case(Piece(), {}, node)]
        match node:
            case Channel(name):
                return [_Case(Piece(), {name: Fraction(1)}, ZERO)]
            case Call("add", arguments):
                return [_sum(cases) for cases in self._combinations(arguments)]
            case Call("multiply", arguments):
                others = [argument for argument in arguments if not isinstance(argument, Number)]
                if len(others) != 1:
                    raise Refused("a relation may multiply a number channel by constants only")
                factor = prod((each.value for each in arguments if isinstance(each, Number)), start=Fraction(1))
                return [_times(factor, case) for case in self._cases(others[0])]
            case Call("min" | "max" as function, arguments):
                return [case for cases in self._combinations(arguments) for case in self._extremes(cases, function)]
        return [
            _Case(piece, {}, ONE if truth else ZERO) for truth in (True, False) for piece in self.where(node, truth)
        ]

    def _combinations(self, arguments: tuple[Expression, ...]) -> list[tuple[_Case, ...]]:
        choices = [self._cases(argument) for argument in arguments]
        require_few(prod(map(len, choices)))
        return list(product(*choices))

    def _extremes(self, cases: tuple[_Case, ...], function: str) -> list[_Case]:
        """Each argument, where it is the first to reach the minimum or maximum."""
        beats, chosen = "<" if function == "min" else ">", []
        for index, case in enumerate(cases):
            wins = [
                self._signed(_sum((case, _times(Fraction(-1), other))), beats + "=" * (at > index))
                for at, other in enumerate(cases)
                if at != index
            ]
            chosen += [case._replace(piece=piece) for piece in _all_of([[case.piece], *wins])]
        return chosen


def _times(factor: Fraction, case: _Case) -> _Case:
    return _Case(case.piece, {name: factor * slope for name, slope in case.slopes.items()}, scaled(factor, case.rest))


def _sum(cases: tuple[_Case, ...]) -> _Case:
    names = {name for case in cases for name in case.slopes}
    slopes = {name: sum((case.slopes[name] for case in cases if name in case.slopes), Fraction(0)) for name in names}
    return _Case(joined(case.piece for case in cases), slopes, add(*(case.rest for case in cases)))
