"""The default method buys far fewer labels than published ones, on the same public data."""

import csv
from bisect import bisect_left
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def table_8(data):
    """Population, span, threshold and the reset arm's median, from Table 8 of Adaptive Assurance."""
    engines = np.minimum(np.loadtxt(data / "cmapss/RUL_FD002.txt", dtype=np.int64), 125)
    rows = [(engines, 125, "0.5", 259), (engines, 125, "0.75", 128), (engines, 125, "0.9", 32)]
    hours = list(csv.reader((data / "air_quality/AirQualityUCI.csv").read_text().splitlines(), delimiter=";"))
    for month, size in [("03/2004", 492), ("09/2004", 556), ("03/2005", 724)]:
        tenths = [int(Fraction(hour[2].replace(",", ".")) * 10) for hour in hours if hour[0].endswith(month)]
        readings = np.array([min(each, 100) for each in tenths if each >= 0])
        assert len(readings) == size
        rows += [(readings, 100, "0.25", size), (readings, 100, "0.5", 64)]
    return rows


def adult(data):
    """A logistic model's 0/1 losses on the test file, and weights from its confidence."""
    train = pd.read_csv(data / "adult/adult.data.gz", header=None)
    test = pd.read_csv(data / "adult/adult.test.gz", header=None, skiprows=1)
    columns = make_column_transformer((StandardScaler(), [0, 2, 4, 10, 11, 12]), remainder=OneHotEncoder())
    model = make_pipeline(columns, LogisticRegression(solver="liblinear", max_iter=500, random_state=0))
    chances = model.fit(train.iloc[:, :14], train[14].str.contains(">")).predict_proba(test.iloc[:, :14])[:, 1]
    losses = ((chances > 0.5) != test[14].str.contains(">").to_numpy()).astype(np.int64)
    return losses, predictor_weights((np.minimum(chances, 1 - chances) * 10**6).astype(np.int64), 10**6)


def test_four_times_fewer_labels_than_fixed_looks(data):
    gains = [theirs / median_labels(values, span, limit, "0.02") for values, span, limit, theirs in table_8(data)]
    assert np.exp(np.mean(np.log(gains))) >= 4


def test_with_a_predictor_half_the_labels_of_confseq(data):
    losses, weights = adult(data)
    assert round(losses.mean(), 3) == 0.147
    ours = [median_labels(losses, 1, limit, "0.003", weights, orders=200) for limit in ("0.18", "0.20")]
    assert (2658 / ours[0] * 988 / ours[1]) ** 0.5 >= 2
