"""An exact dual simplex for the one kind of linear program that regions pose.

Each group shares a weight of 1 among its vertices. The weighted loads must lie between `lows` and `highs`, and the
weighted gains are maximised. A basis is one key vertex a group and one extra vertex a row, so only a matrix as large
as the number of rows is ever inverted. A row's slack is a group too: two vertices that share the interval's width.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.exact import inverse, whole

MAX_PIVOTS = 5000


class Program(NamedTuple):
    """`gains[group, vertex]` and `loads[group, vertex, row]` are whole numbers, all zero at vertex 0."""

    gains: Array
    loads: Array
    lows: Sequence[Fraction]
    highs: Sequence[Fraction]


class Solution(NamedTuple):
    """Prices on the rows, over `denominator`, and each vertex's weight, over `mass`.

    If `feasible` is false the prices, with no gains, show that nothing fits. Weights are None where the search gave up;
    the prices still give a bound then.
    """

    feasible: bool
    prices: list[int]
    denominator: int
    weights: Array | None = None
    mass: int = 1


def solve(program: Program, basic: Array | None = None) -> Solution:
    """`basic` marks a starting basis among all vertices, then each row's low and high end. A bad one is ignored."""
    groups, width, rows = program.loads.shape
    ends, scale = whole([*program.lows, *program.highs])
    lows = np.array(ends[:rows], dtype=object)
    masses = np.array([scale] * groups + [high - low for low, high in zip(ends, ends[rows:])], dtype=object)
    real = groups * width
    loads, gains = np.zeros((real + 2 * rows, rows), dtype=object), np.zeros(real + 2 * rows, dtype=object)
    loads[:real], gains[:real] = program.loads.reshape(real, rows), program.gains.reshape(real)
    loads[real + 1 + 2 * np.arange(rows), np.arange(rows)] = -1
    owner = np.concatenate([np.arange(real) // width, groups + np.arange(2 * rows) // 2])
    starts = np.concatenate([np.arange(0, real, width), np.arange(real, real + 2 * rows, 2)])
    keys, extras = starts.copy(), starts[groups:] + 1
    if basic is not None:
        keys[owner[basic]] = np.flatnonzero(basic)
        extras = np.setdiff1d(np.flatnonzero(basic), keys)
    for pivots in range(MAX_PIVOTS):
        partners = keys[owner[extras]]
        inverted = inverse((loads[extras] - loads[partners]).T.tolist()) if len(extras) == rows else None
        if inverted is None:
            return solve(program)
        matrix, denominator = np.array(inverted[0], dtype=object), inverted[1]
        prices = (gains[extras] - gains[partners]) @ matrix
        scores = gains * denominator - loads @ prices
        if pivots == 0:
            best = starts + np.concatenate(
                [scores[:real].reshape(-1, width).argmax(1), scores[real:].reshape(-1, 2).argmax(1)]
            )
            better = scores[best] > scores[keys]
            if better[owner[extras]].any():
                return solve(program)
            keys[better] = best[better]
        weights = np.zeros(len(owner), dtype=object)
        weights[extras], weights[keys] = matrix @ (lows - masses @ loads[keys]), masses * denominator
        np.subtract.at(weights, partners, weights[extras])
        negative = np.flatnonzero(weights < 0)
        if not len(negative):
            return Solution(
                True, prices.tolist(), denominator, weights[:real].reshape(groups, width), scale * denominator
            )
        # The most negative weight leaves at first; later the first one does, which is Bland's rule and cannot cycle.
        leaving = negative[weights[negative].argmin() if pivots < 20 * rows else 0]
        group, siblings = owner[leaving], np.flatnonzero(owner[extras] == owner[leaving])
        is_key = keys[group] == leaving
        place = siblings[0] if is_key else np.flatnonzero(extras == leaving)[0]
        direction = -matrix[siblings].sum(axis=0) if is_key else matrix[place]
        along = loads @ direction
        slopes = along - along[keys[owner]] + (denominator * (owner == group).astype(object) if is_key else 0)
        slopes[leaving] = 0
        entering = _least_ratio(scores[keys[owner]] - scores, slopes)
        if entering is None:
            return Solution(False, direction.tolist(), 1)
        if is_key:
            keys[group] = extras[place]
        extras[place] = entering
    return Solution(True, prices.tolist(), denominator)


def _least_ratio(gaps: Array, slopes: Array) -> int | None:
    """The first vertex to become as good as its group's key, as the prices move."""
    best, gap, slope = None, 1, 0
    candidates = np.flatnonzero(slopes < 0)
    for vertex, its_gap, its_slope in zip(candidates.tolist(), gaps[candidates].tolist(), slopes[candidates].tolist()):
        if its_gap * slope > gap * its_slope:
            best, gap, slope = vertex, its_gap, its_slope
    return best
