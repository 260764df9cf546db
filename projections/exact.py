"""Arithmetic on columns that never rounds and never wraps: int64 while that is safe, Python integers beyond."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import Literal, NamedTuple

import numpy as np

from upheld.ledger.columns import Array, blocks

SAFE = 1 << 62
_CACHED_NUMBERS = 1 << 17


def magnitude(values: Array) -> int:
    return max(-int(values.min()), int(values.max())) if values.size else 0


def holding(values: Array, bound: int) -> Array:
    """The same whole numbers, in a type that also holds any result up to the bound."""
    return values.astype(np.int64 if bound < SAFE else object, copy=False)


def least_type(bound: int) -> type:
    return np.int8 if bound < 1 << 7 else np.int32 if bound < 1 << 31 else np.int64 if bound < SAFE else object


def total(values: Array) -> Array:
    """Sums along the first axis, as Python integers."""
    if values.dtype == object:
        return np.asarray(values.sum(axis=0), dtype=object)
    if magnitude(values) * len(values) < SAFE:
        return np.asarray(values.sum(axis=0, dtype=np.int64)).astype(object)
    return np.asarray(total(values >> 31) * (1 << 31) + total(values & (1 << 31) - 1), dtype=object)


def totals_by(codes: Array, count: int, values: Array) -> Array:
    """The sum of the rows that share each code."""
    size = magnitude(values)
    if size * len(values) >= SAFE and size >= 1 << 31 and values.dtype != object:
        high, low = totals_by(codes, count, values >> 31), totals_by(codes, count, values & (1 << 31) - 1)
        bound = (magnitude(high) << 31) + magnitude(low)
        return np.asarray(holding(high, bound) * (1 << 31) + holding(low, bound))
    bound = size * len(values)
    sums = holding(np.zeros((count, *values.shape[1:]), dtype=np.int64), bound)
    for column in np.ndindex(values.shape[1:]):  # add.at is slow on whole rows
        if not column or values[:, *column].any():
            np.add.at(sums[:, *column], codes, holding(values[:, *column], bound))
    return sums


class Exact(NamedTuple):
    """A column of rationals over one denominator. No numerator passes `bound`. A single row stands for all rows."""

    numerators: Array
    denominator: int
    bound: int

    @staticmethod
    def of(numerators: Array, denominator: int = 1) -> "Exact":
        if numerators.dtype == bool:
            return Exact(numerators, denominator, 1)
        bound = magnitude(numerators)
        return Exact(holding(numerators, bound) if numerators.dtype == object else numerators, denominator, bound)

    @staticmethod
    def constant(value: Fraction | int) -> "Exact":
        bound = abs(value.numerator)
        return Exact(np.array([value.numerator], dtype=np.int64 if bound < SAFE else object), value.denominator, bound)

    @staticmethod
    def table(values: Sequence[Fraction]) -> "Exact":
        numerators, denominator = whole(values)
        return Exact.of(np.array(numerators, dtype=object), denominator)

    def over(self, denominator: int) -> "Exact":
        """The same values over a multiple of their denominator."""
        return self.scaled(denominator // self.denominator)._replace(denominator=denominator)

    def scaled(self, factor: Fraction | int) -> "Exact":
        numerators, bound = self.numerators, self.bound * abs(factor.numerator)
        if factor.numerator != 1:
            numerators = holding(numerators, max(bound, self.bound, abs(factor.numerator))) * factor.numerator
        return Exact(numerators, self.denominator * factor.denominator, bound)

    def plus(self, other: "Exact") -> "Exact":
        denominator = lcm(self.denominator, other.denominator)
        left, right = self.over(denominator), other.over(denominator)
        bound = left.bound + right.bound
        return Exact(holding(left.numerators, bound) + holding(right.numerators, bound), denominator, bound)

    def minus(self, other: "Exact") -> "Exact":
        return self.plus(other.scaled(-1))

    def times(self, other: "Exact") -> "Exact":
        bound = self.bound * other.bound
        kind = least_type(max(bound, self.bound, other.bound))
        product = np.multiply(self.numerators, other.numerators, dtype=kind, casting="unsafe")
        return Exact(product, self.denominator * other.denominator, bound)

    def floor(self) -> "Exact":
        floors = holding(self.numerators, max(self.bound, self.denominator)) // self.denominator
        return Exact(holding(floors, bound := self.bound // self.denominator + 1), 1, bound)

    def at(self, rows: Array) -> "Exact":
        """The values at these rows."""
        if len(self.numerators) == 1:
            return self._replace(numerators=np.repeat(self.numerators, len(rows)))
        return self._replace(numerators=self.numerators.take(rows))

    def column(self, length: int) -> Array:
        """The numerators, one a row."""
        values = holding(self.numerators, self.bound)
        return values if len(values) == length else np.repeat(values, length)

    def sum(self, length: int) -> Fraction:
        repeats = length if len(self.numerators) == 1 else 1
        return Fraction(int(total(holding(self.numerators, self.bound))) * repeats, self.denominator)


def added(columns: Iterable[Exact]) -> Exact:
    result = None
    for column in columns:
        result = column if result is None else result.plus(column)
    return Exact.constant(0) if result is None else result


def aligned(columns: Sequence[Exact]) -> list[Exact]:
    """The same columns over one denominator."""
    denominator = lcm(*(column.denominator for column in columns))
    return [column.over(denominator) for column in columns]


def common_divisor(values: Iterable[Fraction]) -> Fraction:
    """The largest rational of which each value is a whole multiple, or 0 if all are 0."""
    listed = list(values)
    return Fraction(gcd(*(value.numerator for value in listed)), lcm(*(value.denominator for value in listed)))


def whole(values: Sequence[Fraction | int]) -> tuple[list[int], int]:
    """The rationals as whole numbers over their least common denominator."""
    denominator = lcm(*(value.denominator for value in values))
    return [value.numerator * (denominator // value.denominator) for value in values], denominator


def product(left: Array, right: Array) -> Array:
    """The matrix product of whole numbers."""
    first, second = magnitude(left), magnitude(right)
    bound, spare_bits = max(first, second, first * second * len(right)), 52 - (first * len(right)).bit_length()
    if left.size <= 4096 or (bound >= 1 << 53 and (bound < SAFE or spare_bits < 16 or len(right) < 4)):
        return np.asarray(holding(left, bound) @ holding(right, bound))
    if bound < 1 << 53:
        return _float_product(left, right.astype(np.float32 if bound < 1 << 24 else np.float64))
    result: Array = np.zeros((), dtype=object)
    for shift in range(0, second.bit_length(), spare_bits):  # Long numbers go digit by digit.
        digits = np.sign(right) * (np.abs(right.astype(object)) >> shift & (1 << spare_bits) - 1)
        result = result + (_float_product(left, digits.astype(np.float64)).astype(object) << shift)
    return result


def _float_product(left: Array, right: Array) -> Array:
    """Where the type of `right` holds every partial sum exactly. Floats multiply far faster than integers."""
    order: Literal["C", "F"] = "F" if left.flags.f_contiguous else "C"
    flat = left.reshape(-1, len(right), order=order)
    result = np.empty((len(flat), *right.shape[1:]), dtype=np.int64, order=order)
    for block in blocks(len(flat), _CACHED_NUMBERS // len(right) + 1):
        result[block] = np.matmul(flat[block].astype(right.dtype), right)
    return result.reshape(*left.shape[:-1], *right.shape[1:], order=order)


def inverse(matrix: Sequence[Sequence[int]]) -> tuple[list[list[int]], int] | None:
    """A square matrix's inverse over a positive denominator, or None.

    Rows are kept in lowest terms, and the emptiest columns go first, so sparse matrices are cheap.
    """
    size = len(matrix)
    rows = [[*row, *[0] * index, 1, *[0] * (size - index - 1)] for index, row in enumerate(matrix)]
    zeros, free, pivots = [column.count(0) for column in zip(*matrix)], list(range(size)), [0] * size
    for column in sorted(range(size), key=zeros.__getitem__, reverse=True):
        found = next((index for index in free if rows[index][column]), None)
        if found is None:
            return None
        free.remove(found)
        pivots[column], leading = found, rows[found]
        pivot = leading[column]
        for index, row in enumerate(rows):
            if (factor := row[column]) and index != found:
                reduced = [pivot * entry - factor * above for entry, above in zip(row, leading)]
                rows[index] = [entry // divisor for entry in reduced] if (divisor := gcd(*reduced)) > 1 else reduced
    rows = [rows[index] for index in pivots]
    denominator = lcm(*(row[index] for index, row in enumerate(rows)))
    factors = (denominator // row[index] for index, row in enumerate(rows))
    return [[entry * factor for entry in row[size:]] for row, factor in zip(rows, factors)], denominator
