"""Nearly the best prices for very many cells, in floats. They only say which cells the exact search should keep apart.

At a temperature, each cell mixes its vertices by the softmax of what they fetch. The bound is then smooth in the
prices, so Newton's method finds its least value, which nears the true one as the temperature falls.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.search.floats import clipped, direction, reduced

COOLING, MOST_TEMPERATURES, MOST_STEPS = 3, 12, 4
LONGEST_STEP = 3
"""In temperatures, by how much one step may change a price, or what a typical vertex fetches."""
SAMPLE = 1000
"""How many of the cells near a tie stand for all of them in the bound's curvature."""
_TINY = 1e-30


class Smoothed:
    """`_moves` goes by row, vertex and cell, with the objective as row 0 and without vertex 0, which is all zeros.

    `_scales` bring the rows to like size. A cell's mass is its size after that, so that it acts as so many small ones.
    """

    def __init__(
        self, values: Array, gains: Sequence[int], lows: Sequence[Fraction], highs: Sequence[Fraction]
    ) -> None:
        (numbers, divisors), aims = reduced(values[:, 1:]), len(gains)
        kind = np.float32 if numbers.itemsize <= 4 else np.float64
        moves = np.array(numbers.T, dtype=kind, order="C")
        moves[aims - 1] = direction([gain * divisor for gain, divisor in zip(gains, divisors)]) @ moves[:aims].swapaxes(
            0, 1
        )
        self._moves: Array = moves[aims - 1 :]
        self._padding = np.flatnonzero(~np.any(values[:, 1:].T, axis=0))  # Repeats of vertex 0 are no rivals to it.
        sizes = np.abs(self._moves).max(axis=1)
        counts = np.array([np.count_nonzero(row > 0) for row in sizes])
        self._scales: Array = np.where(counts, sizes.sum(axis=1), 1).astype(float) / np.maximum(counts, 1)
        sizes /= self._scales[:, None].astype(kind)
        self._masses = np.maximum(sizes.max(axis=0), _TINY)
        self._lows, self._highs = (
            np.array([clipped(end / divisor) for end, divisor in zip(ends, divisors[aims:])]) / self._scales[1:]
            for ends in (lows, highs)
        )

    def choices(self, ties: int) -> tuple[Array, Array]:
        """Each cell's best vertex and its lead over the next, at prices that leave about that many cells near a tie."""
        fetched = self._fetched(self._prices(ties), 1)
        chosen, best = np.zeros(len(self._masses), dtype=np.int64), np.zeros_like(self._masses)
        second = best - np.inf
        for vertex, its in enumerate(fetched, 1):
            chosen += (its > best) * (vertex - chosen)
            best, second = np.maximum(best, its), np.maximum(second, np.minimum(best, its))
        return chosen, best - second

    def _prices(self, ties: int) -> Array:
        prices = earlier = np.zeros(len(self._lows))
        before = len(self._masses)
        for level in range(MOST_TEMPERATURES):
            temperature = 1 / COOLING**level
            for _ in range(MOST_STEPS):
                step, length, near = self._newton_step(prices, temperature)
                prices = prices + step * temperature * LONGEST_STEP / max(length, LONGEST_STEP)
                if length < LONGEST_STEP:
                    break
            if near <= 3 * ties or (level > 3 and near > 0.8 * before):  # Cells that stay near are truly tied.
                break
            # The best prices move about in step with the temperature.
            prices, earlier, before = prices + (prices - earlier) / COOLING * (level > 1), prices, near
        return prices

    def _fetched(self, prices: Array, temperature: float) -> Array:
        worth = np.append(1, -prices) / self._scales / temperature
        fetched: Array = np.tensordot(worth.astype(self._moves.dtype), self._moves, 1) / self._masses
        fetched.put(self._padding, -np.inf)
        return fetched

    def _newton_step(self, prices: Array, temperature: float) -> tuple[Array, float, int]:
        """The step and its length, both in temperatures, and how many cells are near a tie."""
        rows, fetched = len(prices), self._fetched(prices, temperature)
        top = np.maximum(fetched.max(axis=0), 0)
        shares = np.exp(np.maximum(fetched - top, -30))
        sums = shares.sum(axis=0) + np.exp(np.maximum(-top, -30))
        shares /= sums
        # An interval mixes its two ends in the same way.
        upper, widths = (1 + np.tanh(prices / temperature / 2)) / 2, self._highs - self._lows
        slope = self._lows + widths * upper - self._moves[1:].reshape(rows, -1) @ shares.ravel() / self._scales[1:]

        near = np.flatnonzero(sums > 1.005)
        sample = near[:: 1 + len(near) // SAMPLE]
        loads = self._moves[1:].take(sample, axis=2) / (self._scales[1:, None, None] * self._masses[sample])
        masses, weighted = self._masses[sample] * (len(near) / max(1, len(sample))), loads * shares[:, sample]
        means = weighted.sum(axis=1)
        curvature = (weighted * masses).reshape(rows, -1) @ loads.reshape(rows, -1).T - (means * masses) @ means.T
        # The part of the slope keeps a step short in a row where no cell is near a tie.
        curvature += np.diag(
            widths * upper * (1 - upper) + np.abs(slope) / (4 * LONGEST_STEP) + 1e-9 * (1 + curvature.trace())
        )
        step = np.linalg.solve(curvature, -slope)
        changes = np.abs(step @ loads.reshape(rows, -1))
        return step, max(np.abs(step).max(), changes.sum() / max(1, len(changes))), len(near)
