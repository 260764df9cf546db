"""Exact numbers as floats, to search with. One attribute such as 1e-300 gives whole numbers that no float holds."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.exact import Exact, magnitude

_LARGEST = 10**100


def clipped(value: Fraction | int) -> float:
    return float(max(-_LARGEST, min(value, _LARGEST)))


def direction(weights: Sequence[Fraction | int]) -> Array:
    """The weights over the largest of them."""
    largest = max((max(weight, -weight) for weight in weights), default=0) or 1
    return np.array([weight / largest for weight in weights], dtype=float)


def reduced(values: Array) -> tuple[Array, list[int]]:
    """The numbers in a machine type, and what each column of the last axis was divided by for that."""
    if values.dtype != object:
        return values, [1] * values.shape[-1]
    divisors = [1 + (magnitude(column) >> 53) for column in values.T]
    return (values / np.array(divisors, dtype=object)).astype(float), divisors


def column_of(values: Exact, length: int) -> Array:
    numbers, (divisor,) = reduced(values.column(length)[:, None])
    return numbers[:, 0] * clipped(Fraction(divisor, values.denominator))


def rough_scores(values: Array, prices: Sequence[Fraction | int]) -> Array:
    """`values @ prices`, up to a positive factor."""
    numbers, divisors = reduced(values)
    weights = direction([price * divisor for price, divisor in zip(prices, divisors)])
    return np.asarray(np.einsum("...m,m->...", numbers, weights, dtype=float))
