"""How many subjects take each option: exact shares from the linear program, then whole numbers near them."""

import warnings
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.exact import totals_by, whole
from upheld.projections.regions.region import scores
from upheld.projections.search.bounds import Cluster, optimise
from upheld.projections.search.floats import clipped, reduced, rough_scores
from upheld.projections.search.options import Choices

MOST_VARIABLES = 400
SECONDS = 2.0


class Shares(NamedTuple):
    """Each member of a cell is the mixture `weights[codes[cell]]` of its options. Code k, if an option, is option k."""

    codes: Array
    weights: Array

    def moved(self, choices: Choices) -> Array:
        sums = totals_by(self.codes, len(self.weights), choices.region.values)
        rows = np.nonzero(self.weights)
        moved: Array = self.weights[rows] @ sums[rows].astype(object)
        return moved


def _gains(choices: Choices, objective: Sequence[Fraction]) -> list[int]:
    return whole([weight * unit for weight, unit in zip(objective, choices.region.units)])[0]


def best_shares(choices: Choices, clusters: Sequence[Cluster], objective: Sequence[Fraction]) -> Shares | None:
    """Those that fit the intervals and make the weighted sum of the first measures greatest. None if none are found."""
    gains, aims, width = _gains(choices, objective), list(range(len(objective))), choices.moves.shape[1]
    codes, mixtures = scores(choices.moves[:, :, aims], gains).argmax(axis=1), list[list[Fraction]]()
    for cluster in clusters:
        if any(low > high for low, high in zip(cluster.lows, cluster.highs)):
            return None
        if len(cluster.cells):
            values = choices.region.values_at(cluster.cells, aims + cluster.measures)
            solution, _, groups = optimise(values, gains, cluster)
            if solution.weights is None:
                return None
            renamed = solution.weights.argmax(axis=1)
            for group in np.flatnonzero(np.count_nonzero(solution.weights, axis=1) > 1):
                renamed[group] = width + len(mixtures)
                mixtures.append([Fraction(weight, solution.mass) for weight in solution.weights[group]])
            codes[cluster.cells] = renamed[groups]
    return Shares(codes, np.array([*np.eye(width, dtype=int).tolist(), *mixtures], dtype=object))


def rounded_counts(choices: Choices, shares: Shares) -> Array:
    """Running totals are rounded, so the errors of cells that share a mixture do not add up."""
    width = choices.moves.shape[1]
    taken = (shares.codes[:, None] == np.arange(width)) * choices.counts[:, None]
    for code in range(width, len(shares.weights)):
        cells, weights = np.flatnonzero(shares.codes == code), shares.weights[code]
        for option in np.flatnonzero(weights):
            left, share = choices.counts[cells] - taken[cells].sum(axis=1), weights[option] / weights[option:].sum()
            taken[cells, option] = np.diff(np.rint(np.cumsum(left) * float(share)), prepend=0).clip(0, left)
    return np.asarray(taken)


def proposed_counts(
    choices: Choices, clusters: Sequence[Cluster], objective: Sequence[Fraction], shares: Shares, taken: Array
) -> Array:
    """cvxpy deals a few cells anew, the mixed ones first. What it proposes is in floats, and must be checked."""
    import cvxpy

    taken, width, gains = taken.copy(), taken.shape[1], _gains(choices, objective)
    for cluster in clusters:
        order = np.random.default_rng(0).permutation(cluster.cells)
        cells = order[np.argsort(shares.codes[order] < width, kind="stable")][: max(8, MOST_VARIABLES // width)]
        if not (shares.codes[cells] >= width).any():
            continue
        exact, moved = choices.moves[cells].reshape(len(cells) * width, -1), choices.moved(taken)
        moves, divisors = reduced(exact)
        change = cvxpy.Variable((len(cells), width), integer=True)
        rules, flat = [change >= -taken[cells], cvxpy.sum(change, axis=1) == 0], cvxpy.vec(change, order="C")
        for measure, low, high in zip(cluster.measures, cluster.lows, cluster.highs):
            scale = max(1.0, float(np.abs(moves[:, measure]).max()) / 1e3)
            least, most = (
                clipped(Fraction(end - moved[measure], divisors[measure])) for end in (ceil(low), floor(high))
            )
            load = moves[:, measure] / scale @ flat
            rules += [load >= least / scale, load <= most / scale]
        gain = rough_scores(exact[:, : len(gains)], gains)
        problem = cvxpy.Problem(cvxpy.Maximize(gain / (np.abs(gain).max() or 1) @ flat), rules)
        with warnings.catch_warnings(action="ignore"):  # cvxpy warns when the time limit ends a search.
            try:
                problem.solve(solver=cvxpy.HIGHS, time_limit=SECONDS, mip_rel_gap=1e-3, mip_abs_gap=1e-3)
            except cvxpy.SolverError:
                continue
        if change.value is not None:
            counts = taken[cells] + np.rint(change.value).astype(np.int64)
            if (counts >= 0).all() and (counts.sum(axis=1) == choices.counts[cells]).all():
                taken[cells] = counts
    return taken
