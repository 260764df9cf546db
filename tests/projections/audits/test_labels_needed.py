"""The default method buys far fewer labels than published ones, on the same public data."""

from bisect import bisect_left
from fractions import Fraction

import numpy as np

from tools.studies.assurance import records, table_8
from upheld.projections.audits.methods import BETTING
from upheld.projections.audits.sample import Sample, Weights
from upheld.projections.audits.shuffle import Order, predictor_weights
from upheld.projections.search.intervals import find_interval


def median_labels(population, span, threshold, risk, weights=None, orders=41):
    size, needs = len(population), []
    pivot = int(Fraction(threshold) * size * span)
    for seed in range(orders):
        order = Order(str(seed), size, weights)

        def is_decided(count, order=order):
            drawn = order.first(count)
            given = None if weights is None else Weights(weights[drawn], int(weights.sum()), int(weights.min()))
            sample = Sample(size, span, pivot, Fraction(risk), (), population[drawn], population[drawn], given)
            low, high = find_interval(BETTING, sample)
            return high.total <= pivot or low.total > pivot

        enough = next(2**k for k in range(30) if is_decided(2**k))
        needs.append(bisect_left(range(enough), True, enough // 2, key=is_decided))
    return float(np.median(needs))


def test_four_times_fewer_labels_than_fixed_looks(data):
    gains = []
    for row in table_8.rows(data):
        steps = 10 if row.frame.startswith("Air") else 1
        values = np.array([int(each * steps) for each in row.targets.values()])
        gains.append(row.paper_reset / median_labels(values, row.top * steps, row.threshold, "0.02"))
    assert len(gains) == 9 and np.exp(np.mean(np.log(gains))) >= 4


def test_with_a_predictor_half_the_labels_of_confseq(data):
    adult = records.adult(data)
    losses = (adult.rich != adult.models["logistic"]).astype(np.int64)
    weights = predictor_weights(np.rint(adult.doubt * 10**6).astype(np.int64), 10**6)
    assert round(losses.mean(), 3) == 0.147
    ours = [median_labels(losses, 1, limit, "0.003", weights, orders=200) for limit in ("0.18", "0.20")]
    assert (2658 / ours[0] * 988 / ours[1]) ** 0.5 >= 2
