"""Wrong verdicts stay within the risk, for an auditor who checks after every label and hides what does not suit."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb

import numpy as np
import pytest

from tests.projections.audits.oracle import sample_of
from upheld.projections.audits.methods import BETTING, HOEFFDING, HYPERGEOMETRIC, METHODS
from upheld.projections.audits.shuffle import Order
from upheld.projections.search.intervals import find_interval, forecast


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("hidden", [None, 0, 1])
def test_over_all_orders_the_truth_is_ever_excluded_with_at_most_the_risk(method, hidden):
    size, risk, excluded = 10, Fraction(1, 2), Counter()
    for total, pivot in [(2, 2), (5, 5), (5, 4)]:
        for ones in combinations(range(size), total):
            labels = [None if (t in ones) == hidden else int(t in ones) for t in range(size)]
            samples = (sample_of(size, labels[:n], 1, pivot, risk, (5,)) for n in range(1, size + 1))
            intervals = (find_interval(method, sample) for sample in samples)
            if any(not low.total <= total <= high.total for low, high in intervals):
                excluded[total, pivot] += Fraction(1, comb(size, total))
    assert 0 < max(excluded.values()) <= risk


@pytest.mark.parametrize(
    ("method", "span", "weighted"),
    [
        (BETTING, 1, False),
        (BETTING, 1, True),
        (BETTING, 10**9, False),
        (HOEFFDING, 9, False),
        (HYPERGEOMETRIC, 1, False),
    ],
)
@pytest.mark.parametrize("hidden", [None, 0])
def test_at_the_threshold_seeded_audits_err_within_the_risk(method, span, weighted, hidden):
    rng = np.random.default_rng(1)
    population = (rng.random(2000) < 0.3) * rng.integers(span // 2 + 1, span + 1, 2000)
    weights = rng.integers(1, 4, 2000) + 2 * population if weighted else None
    total, wrong = int(population.sum()), 0
    for seed in range(300):
        drawn = Order(str(seed), 2000, weights).first(400)
        labels = [None if label == hidden else label for label in population[drawn].tolist()]
        # An interval holds everything that was rejected earlier, so the last one speaks for every stopping rule.
        sample = sample_of(2000, labels, span, total, Fraction(1, 5), (25, 100, 400), weights, drawn)
        low, high = find_interval(method, sample)
        wrong += not low.total <= total <= high.total
    assert wrong <= 300 / 5


@pytest.mark.parametrize("method", METHODS)
def test_more_draws_and_late_labels_only_narrow_the_interval(method):
    labels = (np.random.default_rng(2).random(120) < 0.3).astype(int).tolist()
    late = [None if t % 5 == 0 else label for t, label in enumerate(labels)]
    steps = [late[:n] for n in range(120)] + [labels[:n] + late[n:] for n in range(121)]
    intervals = [find_interval(method, sample_of(500, step, pivot=200, looks=(30, 90))) for step in steps]
    lows, highs = ([end.total for end in ends] for ends in zip(*intervals))
    assert lows == sorted(lows) and highs == sorted(highs, reverse=True)
    assert highs[-1] - lows[-1] < 170


@pytest.mark.parametrize(
    ("method", "span", "weighted", "started"),
    [(method, 1, False, started) for method in METHODS for started in (0, 30)]
    + [(BETTING, 10**9, False, 30), (BETTING, 1, True, 0), (BETTING, 1, True, 30)],
)
@pytest.mark.parametrize("offset", [-0.06, 0.06])
def test_a_forecast_is_within_a_factor_of_about_two_of_the_median(method, span, weighted, started, offset):
    rng, size = np.random.default_rng(3), 5000
    chances = rng.beta(1, 3, size)
    population = (chances * span).astype(int) if span > 1 else (rng.random(size) < chances).astype(int)
    weights = (chances * 20).astype(int) + 8 if weighted else None
    total = int(population.sum())
    threshold, looks = total + int(offset * size * span), [int(32 * 1.5**k) for k in range(13)]
    needs, forecasts = [], []
    for seed in range(15):
        drawn = Order(str(seed), size, weights).first(size)

        def at(n, drawn=drawn):
            return sample_of(size, population[drawn[:n]], span, threshold, Fraction(1, 100), looks, weights, drawn[:n])

        intervals = ((n, find_interval(method, at(n))) for n in looks)
        needs.append(next(n for n, (low, high) in intervals if not low.total <= threshold <= high.total))
        forecasts.append(started + forecast(method, at(started), total, threshold))
    assert 0.4 < np.median(forecasts) / np.median(needs) < 2.2


@pytest.mark.parametrize("method", METHODS)
def test_a_forecast_is_nothing_once_decided_and_a_census_at_the_threshold(method):
    sample = sample_of(1000, [0, 1] * 32, looks=(64,))
    assert forecast(method, sample, 500, 100) == 0
    assert forecast(method, sample, 500, 500) == 936
    assert all(0 < forecast(method, sample, guess, 480) <= 936 for guess in (-5, 0, 479, 481, 1000, 10**9))
