"""`shuffle/1`: the order in which an audit draws its subjects, and the weights that a predictor gives them.

Subjects are picked from a pool with replacement, and repeats are passed over. Once half of the pool's weight is
drawn, the undrawn subjects form the next pool, so at least half of all picks are new. docs/methods.md has the rule.
"""

import numpy as np
from blake3 import blake3

from upheld.ledger.columns import Array

SHUFFLE = "shuffle/1"
LEAST_BATCH = 256


class Order:
    """A lazy random order of the ranks 0 to `size - 1`. Weights are at least 1 and sum to less than 2**63."""

    def __init__(self, seed: str, size: int, weights: Array | None) -> None:
        self._stream = blake3(seed.encode(), derive_key_context=f"upheld {SHUFFLE}")
        self._words_used = 0
        self._size = size
        self._weights = None if weights is None else weights.astype(np.int64, copy=False)
        self._drawn: Array = np.empty(0, np.int64)
        self._open_pool(None)

    def first(self, count: int) -> Array:
        """The first `count` ranks, or all of them if there are fewer. The array is read-only."""
        count = min(count, self._size)
        while len(self._drawn) < count:
            self._extend(count - len(self._drawn))
        return self._drawn[:count]

    def _open_pool(self, ranks: Array | None) -> None:
        """None stands for every rank, which spares a small uniform draw from listing a large frame."""
        self._pool = ranks
        self._picked: Array = np.empty(0, np.int64)
        self._pool_size = self._size - len(self._drawn)
        self._pool_weights = self._weights if ranks is None or self._weights is None else self._weights[ranks]
        self._edges = None if self._pool_weights is None else self._pool_weights.cumsum()
        self._total = self._pool_size if self._pool_weights is None else int(self._pool_weights.sum())
        self._until_half = (self._total + 1) // 2

    def _extend(self, wanted: int) -> None:
        if self._until_half <= 0:
            undrawn = np.delete(np.arange(self._pool_size), self._picked)
            self._open_pool(undrawn if self._pool is None else self._pool[undrawn])
        # Batches at least match what is drawn, so many small calls cost no more than one large one.
        batch = max(LEAST_BATCH, min(max(wanted, len(self._drawn)), self._pool_size * 3 // 4))
        words = np.frombuffer(self._stream.digest(8 * batch, seek=8 * self._words_used), "<u8")
        unbiased = np.flatnonzero(words <= (1 << 64) - (1 << 64) % self._total - 1)
        picks = (words[unbiased] % np.uint64(self._total)).astype(np.int64)
        if self._edges is not None:
            picks = self._edges.searchsorted(picks, side="right")
        firsts = np.unique(np.concatenate([self._picked, picks]), return_index=True)[1] - len(self._picked)
        new = np.sort(firsts[firsts >= 0])
        taken = np.arange(1, len(new) + 1) if self._pool_weights is None else self._pool_weights[picks[new]].cumsum()
        new = new[: taken.searchsorted(self._until_half) + 1]
        self._until_half -= int(taken[len(new) - 1]) if len(new) else 0
        self._words_used += batch if self._until_half > 0 else int(unbiased[new[-1]]) + 1
        self._picked = np.concatenate([self._picked, picks[new]])
        self._drawn = np.concatenate([self._drawn, picks[new] if self._pool is None else self._pool[picks[new]]])
        self._drawn.flags.writeable = False


def predictor_weights(numerators: Array, denominator: int) -> Array:
    """Weights `s + mean(s)/2`, at least 1, where `s` is `sqrt(p(1-p))` in units of 2**-16 and p lies in [0, 1]."""
    exact = numerators.astype(np.int64 if denominator < 1 << 32 else object)
    chances = ((exact << 31) // denominator).astype(np.int64)
    variances = chances * ((1 << 31) - chances) >> 30
    squares = np.arange((1 << 15) + 1, dtype=np.int64) ** 2
    roots = squares.searchsorted(variances, side="right").astype(np.int64) - 1
    weights: Array = np.maximum(1, roots + int(roots.sum()) // max(1, 2 * len(roots)))
    return weights
