"""Column arithmetic against Python's own integers and fractions, around the sizes where machine types give out."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from upheld.projections.exact import Exact, inverse, product, total, totals_by

BITS = [3, 4, 7, 8, 16, 24, 26, 31, 52, 53, 61, 63, 90]


def numbers(chance, bits, *shape):
    listed = [chance.choice([-1, 1]) * chance.randrange(1 << bits - 1, 1 << bits) for _ in range(math.prod(shape))]
    return np.array(listed, dtype=np.int64 if bits < 63 else object).reshape(shape)


def fractions(column):
    return [Fraction(int(each), column.denominator) for each in column.numerators]


@pytest.mark.parametrize("second", BITS)
@pytest.mark.parametrize("first", BITS)
def test_nothing_rounds_or_wraps(first, second):
    chance = random.Random(100 * first + second)
    left, right = Exact.of(numbers(chance, first, 9), 7), Exact.of(numbers(chance, second, 9), 10)
    pairs = list(zip(fractions(left), fractions(right)))
    assert fractions(left.minus(right)) == [a - b for a, b in pairs]
    assert fractions(left.times(right).floor()) == [math.floor(a * b) for a, b in pairs]
    table, prices = numbers(chance, first, 1200, 4), numbers(chance, second, 4)
    assert product(table, prices).tolist() == (table.astype(object) @ prices.astype(object)).tolist()
    cube, wide = np.asfortranarray(table.reshape(400, 3, 4)), numbers(chance, second, 4, 2)
    for right in (prices, wide):
        assert product(cube, right).tolist() == (cube.astype(object) @ right.astype(object)).tolist()
    sums = [[sum(column) for column in zip(*table[code::2].tolist())] for code in (0, 1)]
    assert totals_by(np.arange(1200) % 2, 2, table).tolist() == sums and total(table[::2]).tolist() == sums[0]


@pytest.mark.parametrize("size", range(1, 7))
def test_an_inverse_is_exact_and_a_singular_matrix_has_none(size):
    matrix = numbers(random.Random(size), 70, size, size)
    inverted, denominator = inverse(matrix.tolist())
    assert (
        denominator > 0
        and (matrix @ np.array(inverted, dtype=object) == np.eye(size, dtype=object) * denominator).all()
    )
    matrix[-1] = matrix[:-1].sum(axis=0)
    assert inverse(matrix.tolist()) is None
