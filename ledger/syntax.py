"""Parsed expressions, as events store them. Each is a function of one subject's attributes and channels.

A test is worth 1 or 0, so tests and numbers mix freely.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct

Operator: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]


class Node(Struct, frozen=True, array_like=True, forbid_unknown_fields=True, cache_hash=True):
    pass


class Number(Node, frozen=True, tag="number"):
    value: Fraction


class Text(Node, frozen=True, tag="text"):
    value: str


class Attribute(Node, frozen=True, tag="attribute"):
    """Text compares without regard to letter case, unless `cased`."""

    name: str
    cased: bool


class Channel(Node, frozen=True, tag="channel"):
    name: str


class Blank(Node, frozen=True, tag="blank"):
    """`attribute is None`."""

    name: str


class Flag(Node, frozen=True, tag="flag"):
    """A text attribute as 1 or 0. Each value must be true, yes or 1, or else false, no or 0."""

    name: str


class Compare(Node, frozen=True, tag="compare"):
    operator: Operator
    left: "Expression"
    right: "Expression"


class Call(Node, frozen=True, tag="call"):
    function: Literal["add", "multiply", "min", "max", "and", "or", "not"]
    arguments: "tuple[Expression, ...]"


Expression: TypeAlias = Number | Text | Attribute | Channel | Blank | Flag | Compare | Call

ZERO = Number(Fraction(0))
ONE = Number(Fraction(1))


class Term(Node, frozen=True):
    """`coefficient * (sum(numerator) / sum(denominator)) ** power`; a mean divides by the sum of its condition."""

    coefficient: Fraction
    numerator: Expression
    denominator: Expression | None
    power: Literal[1, 2]


def children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Call):
        return node.arguments
    return (node.left, node.right) if isinstance(node, Compare) else ()


def walk(node: Expression) -> Iterator[Expression]:
    yield node
    for child in children(node):
        yield from walk(child)


@lru_cache(maxsize=1 << 14)
def channels_in(node: Expression) -> frozenset[str]:
    return frozenset(part.name for part in walk(node) if isinstance(part, Channel))


def attributes_in(node: Expression) -> set[str]:
    return {part.name for part in walk(node) if isinstance(part, Attribute | Blank | Flag)}


def negated(test: Expression) -> Expression:
    return Call("not", (test,))


def add(*terms: Expression) -> Expression:
    """The sum, with its constants gathered last."""
    constant = sum((term.value for term in terms if isinstance(term, Number)), Fraction(0))
    kept: tuple[Expression, ...] = tuple(term for term in terms if not isinstance(term, Number))
    if constant:
        kept += (Number(constant),)
    return kept[0] if len(kept) == 1 else Call("add", kept) if kept else ZERO


def multiply(*factors: Expression) -> Expression:
    kept = tuple(factor for factor in factors if factor != ONE)
    return kept[0] if len(kept) == 1 else Call("multiply", kept) if kept else ONE


def scaled(factor: Fraction | int, node: Expression) -> Expression:
    if isinstance(node, Number):
        return Number(node.value * factor)
    return multiply(Number(Fraction(factor)), node)
