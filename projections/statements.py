"""Claims and relations: from their text to the events that declare them."""

import ast
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from upheld.ledger.errors import Refused
from upheld.ledger.events import Claim, Relation
from upheld.ledger.syntax import ONE, Channel, Compare, Expression, Term, add, multiply, scaled
from upheld.projections.parsing import Parser, checked, expression_of, population_of, summands, tree_of
from upheld.projections.regions.links import monomials_of, relation_channels
from upheld.projections.state import State

MAX_TERMS = 200
_EXAMPLE = 'as in "mean(label != v1) <= 0.05"'


class _Combination(NamedTuple):
    terms: tuple[Term, ...]
    constant: Fraction

    def times(self, factor: Fraction | int) -> "_Combination":
        terms = tuple(replace(term, coefficient=checked(term.coefficient * factor)) for term in self.terms)
        return _Combination(terms, checked(self.constant * factor))

    def as_one_sum(self) -> tuple[Expression, Expression | None]:
        """The numerator and the denominator that all terms share."""
        if self.constant or any(
            (term.power, term.denominator) != (1, self.terms[0].denominator) for term in self.terms
        ):
            raise Refused("a ratio divides sums by sums, or means by means over the same subjects")
        return add(*(scaled(term.coefficient, term.numerator) for term in self.terms)), self.terms[0].denominator


def parse_claim(state: State, name: str, text: str, requires: Sequence[str], population: str | None) -> Claim:
    tree = expression_of(text)
    if not isinstance(tree, ast.Compare) or len(tree.ops) != 1 or not isinstance(tree.ops[0], ast.LtE | ast.GtE):
        raise Refused(f"a claim is one comparison with <= or >=, {_EXAMPLE}")
    population = population or population_of(state, [tree])
    parser, at_most = Parser(state, population), isinstance(tree.ops[0], ast.LtE)
    left, right = _combination(parser, tree.left), _combination(parser, tree.comparators[0])
    if not left.terms:
        left, right, at_most = right, left, not at_most
    terms = left.terms + right.times(-1).terms
    if not 0 < len(terms) <= MAX_TERMS:
        raise Refused(f"a claim holds 1 to {MAX_TERMS} terms such as mean(...) or sum(...), {_EXAMPLE}")
    for term in terms:
        monomials_of(state, term.numerator)
        monomials_of(state, term.denominator or ONE)
    return Claim(
        name, population, text, terms, left.constant, "<=" if at_most else ">=", right.constant, tuple(requires)
    )


def is_two_sided(claim: Claim) -> bool:
    """Whether its text has terms on both sides, so that its range is that of their difference."""
    sides = [each for each in ast.iter_child_nodes(expression_of(claim.text)) if isinstance(each, ast.expr)]
    return all(any(isinstance(node, ast.Call) for node in ast.walk(side)) for side in sides)


def _combination(parser: Parser, node: ast.expr) -> _Combination:
    match node:
        case ast.Constant(value) if isinstance(value, Fraction):
            return _Combination((), value)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _combination(parser, operand).times(-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(_, ast.Add() | ast.Sub(), _):
            parts = [_combination(parser, each).times(sign) for sign, each in summands(node)]
            constant = checked(sum((part.constant for part in parts), Fraction(0)))
            return _Combination(tuple(term for part in parts for term in part.terms), constant)
        case ast.BinOp(left, ast.Mult() | ast.Div() | ast.Pow() as operation, right):
            return _operated(_combination(parser, left), operation, _combination(parser, right))
        case ast.Call(ast.Name("mean" | "sum" as function), [argument], [] | [ast.keyword("where")] as keywords):
            where = parser.test(keywords[0].value) if keywords else ONE
            term = Term(Fraction(1), multiply(where, parser.number(argument)), where if function == "mean" else None, 1)
            return _Combination((term,), Fraction(0))
    raise Refused(
        f"character {node.col_offset + 1} begins no term; a claim adds up mean(E), sum(E), each with an optional "
        f"where=C, ratios of sums and squares of means, {_EXAMPLE}"
    )


def _operated(left: _Combination, operation: ast.operator, right: _Combination) -> _Combination:
    if isinstance(operation, ast.Pow):
        if right.terms or right.constant != 2:
            raise Refused("the only power is a square, as in mean(x)**2")
        if not left.terms:
            return left.times(left.constant)
        return _Combination((Term(Fraction(1), *left.as_one_sum(), 2),), Fraction(0))
    if isinstance(operation, ast.Mult):
        if left.terms and right.terms:
            raise Refused("a term may be multiplied by a constant only; a square is mean(x)**2")
        return left.times(right.constant) if left.terms else right.times(left.constant)
    if not right.terms:
        if not right.constant:
            raise Refused("it divides by zero")
        return left.times(1 / right.constant)
    if not left.terms or left.as_one_sum()[1] != right.as_one_sum()[1]:
        raise Refused("a ratio divides sums by sums, or means by means over the same subjects")
    return _Combination((Term(Fraction(1), left.as_one_sum()[0], right.as_one_sum()[0], 1),), Fraction(0))


def parse_relation(
    state: State, name: str, texts: Sequence[str], is_map: bool, where: str | None, premises: Sequence[str]
) -> Relation:
    trees = [tree_of(texts[0])] if is_map else [ast.Expr(expression_of(text)) for text in texts]
    population = population_of(state, trees)
    parser = Parser(state, population)
    target: str | None = None
    match trees[0]:
        case ast.Expr() if not is_map:
            formulas = tuple(parser.test(tree.value) for tree in trees if isinstance(tree, ast.Expr))
        case ast.Assign([named], value) if isinstance((goal := parser.typed(named)).node, Channel):
            target = goal.node.name
            if goal.kind == "number":
                formulas = (parser.number(value),)
            else:
                equality = parser.compare("==", goal, parser.typed(value))
                assert isinstance(equality, Compare)
                formulas = (equality.right,)
        case _:
            raise Refused('a map gives one channel its value, as in "y = min(x, 125)"')
    condition = ONE if where is None else parser.test(expression_of(where))
    relation = Relation(name, population, tuple(texts), where, target, formulas, condition, tuple(premises))
    if not relation_channels(relation):
        raise Refused("it names no channel")
    return relation
