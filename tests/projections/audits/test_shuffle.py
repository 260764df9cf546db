import struct
from collections import Counter
from fractions import Fraction
from itertools import permutations
from math import isqrt

import numpy as np
import pytest
from blake3 import blake3
from scipy.stats import chisquare

from upheld.projections.audits.shuffle import Order, predictor_weights


def as_documented(seed, weights):
    stream = blake3(seed.encode(), derive_key_context="upheld shuffle/1").digest(80 * len(weights) + 800)
    words, order = (word for (word,) in struct.iter_unpack("<Q", stream)), []
    while len(order) < len(weights):
        pool = sorted(set(range(len(weights))) - set(order))
        total, taken = sum(weights[rank] for rank in pool), 0
        while 2 * taken < total:
            word = next(words)
            if word >= 2**64 - 2**64 % total:
                continue
            point = word % total
            for rank in pool:
                point -= weights[rank]
                if point < 0:
                    break
            if rank not in order:
                order.append(rank)
                taken += weights[rank]
    return order


def test_the_order_never_changes():
    assert Order("upheld", 1000, None).first(6).tolist() == [199, 810, 546, 836, 910, 984]
    assert Order("upheld", 5, np.array([1, 2, 3, 4, 5])).first(5).tolist() == [4, 1, 0, 2, 3]


@pytest.mark.parametrize(
    "weights",
    [[1], [1] * 2, [1] * 1500, list(range(1, 900)), [2**k for k in range(62)], [2**61 + 12345 * k for k in range(3)]],
)
def test_the_order_follows_its_description_however_it_is_asked_for(weights):
    for seed in ("", "a", "ü" * 100):
        expected, size = as_documented(seed, weights), len(weights)
        given = None if max(weights) == 1 else np.array(weights)
        assert Order(seed, size, given).first(size + 5).tolist() == expected
        order = Order(seed, size, given)
        for count in [*range(0, size, 7), 1, size]:
            assert order.first(count).tolist() == expected[:count]


@pytest.mark.parametrize("weights", [None, [1, 2, 3, 5]])
def test_every_order_comes_with_its_proper_chance(weights):
    given, sizes = weights and np.array(weights), weights or [1] * 4
    seen = Counter(tuple(Order(str(seed), 4, given).first(4).tolist()) for seed in range(2400))
    orders = list(permutations(range(4)))
    chances = [np.prod([sizes[order[t]] / sum(sizes[s] for s in order[t:]) for t in range(4)]) for order in orders]
    assert chisquare([seen[order] for order in orders], 2400 * np.array(chances)).pvalue > 0.001


def test_a_few_draws_from_a_vast_frame_are_spread_over_it():
    drawn = Order("vast", 10**15, None).first(5000)
    assert len(set(drawn.tolist())) == 5000
    assert chisquare(np.bincount(drawn // 10**14)).pvalue > 0.001
    assert Order("none", 0, None).first(3).tolist() == []


@pytest.mark.parametrize("denominator", [1, 100, 2**32 - 1, 10**18, 10**40])
def test_predictor_weights_are_the_root_plus_half_its_mean(denominator):
    numerators = [denominator * k // 37 for k in range(38)] + [1]
    chances = [int(Fraction(numerator, denominator) * 2**31) for numerator in numerators]
    roots = [isqrt(chance * (2**31 - chance) // 2**30) for chance in chances]
    weights = predictor_weights(np.array(numerators), denominator)
    assert weights.tolist() == [max(1, root + sum(roots) // 78) for root in roots]
    ideal = np.array([(n / denominator * (1 - n / denominator)) ** 0.5 for n in numerators]) * 2**16
    assert np.abs(weights - ideal - ideal.mean() / 2).max() < 4
