"""A claim's left side on today's population: a constant, and parts that are each bounded on their own."""

from fractions import Fraction
from typing import NamedTuple

from upheld.ledger.events import Claim
from upheld.ledger.syntax import Expression, add, channels_in, scaled
from upheld.projections.evaluation import Rows
from upheld.projections.state import State


class Part(NamedTuple):
    """`sum(numerator) / sum(denominator)`, or with `square`, that coefficient times the square of it."""

    numerator: Expression
    denominator: Expression | None = None
    square: Fraction | None = None

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (self.numerator,) if self.denominator is None else (self.numerator, self.denominator)


def parts_of(state: State, claim: Claim) -> list[Part] | None:
    """Linear terms become one part, as do ratios with one denominator. None if a mean is over no subjects."""

    def split() -> list[Part] | None:
        rows, squares = Rows(state, claim.population), []
        sums: dict[Expression | None, list[Expression]] = {}
        for term in claim.terms:
            numerator, denominator = term.numerator, term.denominator
            for expression in Part(numerator, denominator).expressions:
                rows.require_readable(expression)
            if denominator is not None and not channels_in(denominator):
                if not (divisor := rows.value(denominator).sum(rows.count)):
                    return None
                numerator, denominator = scaled(1 / divisor, numerator), None
            if term.power == 2:
                squares.append(Part(numerator, denominator, term.coefficient))
            else:
                sums.setdefault(denominator, []).append(scaled(term.coefficient, numerator))
        return [Part(add(*numerators), denominator) for denominator, numerators in sums.items()] + squares

    key = claim.population, claim.terms
    return state.remember("parts", key, state.populations[claim.population].changed, split, most=4096)
