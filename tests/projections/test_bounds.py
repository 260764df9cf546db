"""Many cells under many audits: the search on groups of cells against one program over all of them."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import eye, kron

from upheld.projections.search.bounds import Cluster, optimise


@pytest.mark.parametrize(
    ("cells", "width", "audits"), [(3000, 2, 10), (1500, 4, 8), (500, 3, 7), (2000, 3, 2), (900, 2, 1)]
)
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_prices_give_the_bound_of_the_whole_program(cells, width, audits, sign):
    random = np.random.default_rng(cells)
    values = random.integers(-3, 100, (cells, width, 1 + audits)) * random.integers(0, 2, (cells, 1, 1 + audits))
    values[:, 0] = 0
    truth = values[np.arange(cells), random.integers(0, width, cells), 1:].sum(axis=0)
    lows, highs = ([Fraction(int(each) + slack) for each in truth] for slack in (-2000, 3000))
    cluster = Cluster(list(range(audits)), list(range(1, audits + 1)), np.arange(cells), lows, highs)
    solution = optimise(values.astype(np.int8), [sign], cluster)[0]

    prices = np.array([price / solution.denominator for price in solution.prices])
    bound = (values @ [sign, *-prices]).max(axis=1).sum() + prices @ np.where(prices > 0, highs, lows)
    loads = values[:, :, 1:].reshape(-1, audits).T
    limits = {"A_ub": np.vstack([loads, -loads]), "b_ub": [*highs, *(-each for each in lows)]}
    whole = linprog(-sign * values[:, :, 0].ravel(), A_eq=kron(eye(cells), np.ones(width)), b_eq=[1] * cells, **limits)
    assert bound == pytest.approx(-whole.fun, rel=1e-9)
