"""How good fused opinions are, given true answers (PACT's Eqs. 11, 12 and 24). Floats; it decides nothing."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.grouping import firsts

GRID_POINTS, BINS = 36, 10

# Each takes the budget's score and the posteriors, sorted within each case, a row a rank.
SCORES: Mapping[str, Callable[[Array, Array], Array]] = {
    "budget": lambda score, _: score,
    "peak": lambda _, ranked: ranked[-1],
    "margin": lambda _, ranked: ranked[-1] - ranked[-2],
    "entropy": lambda _, ranked: 1 + (ranked * np.log(np.maximum(ranked, 1e-300))).sum(axis=0) / np.log(len(ranked)),
}


class Judged(NamedTuple):
    """A row a case. `eligible` cases pass every rule but the threshold; `likelihood` is the posterior of the truth."""

    score: Array
    budget: Array
    wrong: Array
    admitted: Array
    eligible: Array
    likelihood: Array
    brier: Array
    peak: Array


class Ranking:
    """Some cases from the highest score down. Those with equal scores are retained together."""

    def __init__(self, score: Array, wrong: Array, among: Array) -> None:
        rows = np.flatnonzero(among)
        self._order = rows[np.argsort(-score[rows], kind="stable")]
        self._wrong, starts = wrong[self._order], firsts(score[self._order])
        self._ends, self.scores = np.append(starts[1:], len(rows))[: len(starts)] - 1, score[self._order[starts]]

    def curve(self, weights: Array) -> tuple[Array, Array]:
        """Coverage, as a share of all cases, and the risk among those retained, at each of `scores`."""
        ranked = weights[self._order]
        retained, errors = np.cumsum(ranked)[self._ends], np.cumsum(ranked * self._wrong)[self._ends]
        return retained / weights.sum(), errors / np.maximum(retained, 1)

    def area(self, weights: Array, support: tuple[float, float]) -> float:
        """ncsAURC: the mean risk over the support. NaN if the curve does not reach its end."""
        coverage, risk = self.curve(weights)
        if not len(coverage) or coverage[-1] < support[1]:
            return np.nan
        first = coverage.searchsorted(0, side="right")
        heights = np.interp(np.linspace(*support, GRID_POINTS), coverage[first:], risk[first:])
        return float(np.trapezoid(heights) / (GRID_POINTS - 1))


class Scorer:
    """Every figure under weights on the cases, so that a bootstrap draw is one more call."""

    def __init__(self, cases: Judged, support: tuple[float, float], penalty: float) -> None:
        self._cases, self._support, wrong, admitted = cases, support, cases.wrong, cases.admitted
        self.before = Ranking(cases.score, wrong, np.ones(len(wrong), dtype=bool))
        self.after = Ranking(cases.score, wrong, cases.eligible)
        self._bins = np.clip(np.ceil(cases.peak * BINS).astype(np.int64) - 1, 0, BINS - 1)
        self._gaps = ~wrong - cases.peak
        means = {
            "accuracy": ~wrong,
            "budget": cases.budget,
            "nll": -np.log(np.maximum(cases.likelihood, 1e-300)),
            "brier": cases.brier,
            "coverage": admitted,
            "wrong": admitted & wrong,
            "cost": penalty * (admitted & wrong) + ~admitted,
        }
        self._names, self._means = list(means), np.array(list(means.values()), dtype=float)

    def figures(self, weights: Array) -> dict[str, float]:
        total = weights.sum()
        return dict(zip(self._names, (self._means @ weights / total).tolist())) | {
            "ece": float(np.abs(np.bincount(self._bins, self._gaps * weights)).sum() / total),
            "ncs_aurc": self.before.area(weights, self._support),
            "ncs_aurc_after_rules": self.after.area(weights, self._support),
        }

    def intervals(self, groups: Array, draws: int) -> dict[str, tuple[float, float]]:
        """95% percentile intervals from resampling whole groups, with a fixed seed."""
        random, count = np.random.default_rng(0), int(groups.max()) + 1
        drawn = [
            self.figures(np.bincount(random.integers(0, count, count), minlength=count).astype(float)[groups])
            for _ in range(draws if count > 1 else 0)
        ]
        ends = {
            name: np.quantile([each[name] for each in drawn], [0.025, 0.975]) for name in (drawn[0] if drawn else ())
        }
        return {name: (float(low), float(high)) for name, (low, high) in ends.items() if not np.isnan(low)}

    def cut(self, coverage: float) -> tuple[float, float] | None:
        """The least score retained at the target coverage, and the greatest that is not. None if none is retained."""
        scores = np.sort(self._cases.score[self._cases.eligible])[::-1]
        if not (retained := min(len(scores), round(coverage * len(self._cases.score)))):
            return None
        return float(scores[retained - 1]), float(scores[scores < scores[retained - 1]].max(initial=0))
