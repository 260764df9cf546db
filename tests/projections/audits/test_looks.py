import math
import random
from dataclasses import replace
from fractions import Fraction

import pytest
from scipy.stats import hypergeom

from tests.projections.audits.oracle import label_range, sample_of
from upheld.projections.audits.looks import is_rare
from upheld.projections.audits.methods import HOEFFDING, HYPERGEOMETRIC, is_certified
from upheld.projections.audits.sample import End
from upheld.projections.search.intervals import find_interval


def tight_interval(method, sample):
    low, high = find_interval(method, sample)
    assert is_certified(method, sample, low, high)
    for draws in sample.looks:
        assert not is_certified(method, sample, End(low.total + 1, draws), high)
        assert not is_certified(method, sample, low, End(high.total - 1, draws))
    return low.total, high.total


def test_the_hypergeometric_test_equals_the_sum_of_binomials_ties_included():
    ties = 0
    for size in (6, 10, 16):
        for total in range(size + 1):
            for draws in range(1, size + 1):
                ways = [math.comb(total, k) * math.comb(size - total, draws - k) for k in range(draws + 1)]
                for ones in range(draws + 1):
                    tail = Fraction(sum(ways[ones:]), sum(ways))
                    for risk in (Fraction(1, 120), Fraction(1, 10), Fraction(1, 3), Fraction(49, 100)):
                        assert is_rare(size, total, draws, ones, risk) == (tail <= risk)
                        ties += tail == risk
    assert ties


def test_a_truncated_tail_is_never_understated():
    ways = [math.comb(2000, k) * math.comb(3000, 1000 - k) for k in range(1001)]
    tail = Fraction(sum(ways[440:]), sum(ways))
    assert is_rare(5000, 2000, 1000, 440, tail * (1 + Fraction(1, 10**15)))
    assert not is_rare(5000, 2000, 1000, 440, tail * (1 - Fraction(1, 10**60)))


@pytest.mark.parametrize(
    ("size", "draws", "ones"),
    [(259, 32, 9), (500, 64, 0), (500, 64, 64), (16281, 2048, 301), (10**6, 5000, 25), (5 * 10**6, 20_000, 9000)],
)
def test_hypergeometric_ends_agree_with_scipy(size, draws, ones):
    sample = sample_of(size, [1] * ones + [0] * (draws - ones), risk=Fraction(1, 50), looks=(draws, draws + 1))
    low, high = tight_interval(HYPERGEOMETRIC, sample)
    assert hypergeom.sf(ones - 1, size, low, draws) > 0.005
    assert hypergeom.cdf(ones, size, high, draws) > 0.005
    assert low == 0 or hypergeom.sf(ones - 1, size, low - 1, draws) <= 0.005
    assert high == size or hypergeom.cdf(ones, size, high + 1, draws) <= 0.005


@pytest.mark.parametrize("span", [1, 125, 10**11, 10**25])
def test_hoeffding_ends_are_the_intersection_of_all_reached_looks(span):
    for seed in range(20):
        rng = random.Random(seed)
        labels = [None if rng.random() < 0.05 else rng.randint(0, span) for _ in range(rng.randint(32, 200))]
        sample = sample_of(1000, labels, span, risk=Fraction(1, 50), looks=(32, 64, 128, 256))
        least, most = label_range(sample)
        for look in (look for look in sample.looks if look <= len(labels)):
            radius = span * math.sqrt(math.log(2 / 0.005) / (2 * look))
            least = max(least, math.ceil(1000 * (sum(sample.lows[:look]) / look - radius)))
            most = min(most, math.floor(1000 * (sum(sample.highs[:look]) / look + radius)))
        assert tight_interval(HOEFFDING, sample) == pytest.approx((least, most), rel=1e-13)


@pytest.mark.parametrize("method", [HOEFFDING, HYPERGEOMETRIC])
def test_only_funded_looks_at_uniform_draws_count(method):
    sample = sample_of(1000, [0, 1] * 40, looks=(64,))
    low, high = find_interval(method, sample)
    assert (low.draws, high.draws) == (64, 64)
    assert not is_certified(method, sample, End(low.total, 80), high)
    assert not is_certified(method, replace(sample, looks=()), low, high)
    weighted = sample_of(1000, [0, 1] * 40, looks=(64,), weights=[1, 2] * 500, drawn=range(80))
    assert not is_certified(method, weighted, low, high)


def test_the_hypergeometric_method_certifies_nothing_about_wider_values():
    sample = sample_of(1000, [0, 2] * 32, span=2, looks=(64,))
    assert not is_certified(HYPERGEOMETRIC, sample, End(100, 64), End(2000, 0))
