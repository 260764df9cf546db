"""Samples from known populations, and the betting rule written out slowly in fractions."""

from fractions import Fraction

import numpy as np

from upheld.projections.audits.sample import Sample, Weights


def sample_of(size, labels, span=1, pivot=0, risk=Fraction(1, 10), looks=(), weights=None, drawn=None):
    """A label of None is withheld. `weights` covers the frame, and `drawn` says which subjects the labels are of."""
    kind = np.int64 if span < 2**63 else object
    lows = np.array([0 if label is None else label for label in labels], dtype=kind)
    highs = np.array([span if label is None else label for label in labels], dtype=kind)
    if weights is not None:
        weights = Weights(np.asarray(weights)[list(drawn)], int(np.sum(weights)), int(np.min(weights)))
    return Sample(size, span, pivot, risk, tuple(looks), lows, highs, weights)


def wealth_path(sample, total, upward):
    """W+ or W- after each draw, for a total that the labels allow."""
    size, count = sample.size, 2
    while 16 * 4 ** (count - 1) < size:
        count += 1
    held = [Fraction(1, j + 1) / sum(Fraction(1, k + 1) for k in range(count)) for j in range(count)]
    left, path = Fraction(total, sample.span), []
    weights, rest, least = sample.weights or ([1] * size, size, 1)
    for t, label in enumerate(sample.lows if upward else sample.highs):
        remaining, y = size - t, Fraction(int(label), sample.span)
        mean, mean_weight = left / remaining, Fraction(rest, remaining)
        z, cap = y * mean_weight / int(weights[t]), mean_weight / least
        got, expected = (z, mean) if upward else (cap - z, cap - mean)
        ratio = 1 if got == expected == 0 else got / expected
        stakes = [Fraction(15, 16) * min(1, Fraction(size, 2**j * remaining)) for j in range(count)]
        held = [purse * (1 - stake + stake * ratio) for purse, stake in zip(held, stakes)]
        path.append(sum(held))
        left, rest = left - y, rest - int(weights[t])
    return path


def label_range(sample):
    return sum(map(int, sample.lows)), sum(map(int, sample.highs)) + sample.span * (sample.size - len(sample.lows))


def is_rejected(sample, total, upward):
    share = Fraction(9, 10) if (total <= sample.pivot) == upward else Fraction(1, 10)
    return max(wealth_path(sample, total, upward), default=0) >= 1 / (share * sample.risk)
