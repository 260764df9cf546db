import random
from fractions import Fraction
from itertools import permutations, product

import pytest

from tests.projections.audits.oracle import is_rejected, label_range, sample_of, wealth_path
from upheld.projections.audits.betting import wealth
from upheld.projections.audits.methods import BETTING, METHODS, is_certified
from upheld.projections.audits.sample import End
from upheld.projections.search.intervals import find_interval


def wealths(sample, total, draws):
    return [Fraction(*wealth(side, side.turn(total), draws)) for side in sample.sides()]


def random_sample(seed, span, size, most_draws, weighted=False):
    rng = random.Random(seed)
    rate, withheld = rng.choice([0, 0.05, 0.3, 0.7, 1]), rng.choice([0, 0, 0.2])
    count = rng.randint(0, min(size, most_draws))
    labels = [span if rng.random() < rate else rng.randint(0, span // 2) for _ in range(count)]
    labels = [None if rng.random() < withheld else label for label in labels]
    weights = [rng.choice([1, 1, 2, 7]) * 5000 for _ in range(size)] if weighted else None
    risk = Fraction(1, rng.choice([2, 10, 300]))
    return sample_of(size, labels, span, rng.randint(-2, size * span + 2), risk, (), weights, range(count))


def test_the_worked_example():
    sample = sample_of(100, [2, 0, 1, 2, 2], span=2)
    assert [round(float(each), 6) for each in wealths(sample, 80, 5)] == [1.822137, 0.134565]


@pytest.mark.parametrize(
    ("population", "weights"),
    [
        ([0, 0, 1, 3, 3], None),
        ([0, 0, 0, 0, 3], None),
        ([3, 3, 3, 3, 0], None),
        ([0, 1, 0, 0, 1], [1, 4, 2, 1, 9]),
        ([1, 1, 0, 1, 1], [2, 2, 7, 2, 3]),
    ],
)
def test_mean_wealth_at_the_truth_is_one_over_all_orders_and_less_with_labels_withheld(population, weights):
    span, chances = max(population), weights or [1] * 5
    for draws, hidden in product(range(1, 6), [None, 0, span]):
        means = [0, 0]
        for drawn in permutations(range(5), draws):
            chance = Fraction(1)
            for t, subject in enumerate(drawn):
                chance *= Fraction(chances[subject], sum(chances) - sum(chances[s] for s in drawn[:t]))
            labels = [None if population[s] == hidden else population[s] for s in drawn]
            sample = sample_of(5, labels, span, weights=weights, drawn=drawn)
            means = [mean + chance * each for mean, each in zip(means, wealths(sample, sum(population), draws))]
        assert means == [1, 1] if hidden is None else max(means) <= 1 and min(means) < 1


@pytest.mark.parametrize(("span", "weighted"), [(1, False), (1, True), (10**11, False), (10**30, False)])
def test_wealth_is_only_ever_rounded_down_and_by_very_little(span, weighted):
    for seed in range(12):
        sample = random_sample(seed, span, 300, 70, weighted)
        low, high = label_range(sample)
        for total in (low, (low + high) // 2, high) if len(sample.lows) else ():
            for ours, upward in zip(wealths(sample, total, len(sample.lows)), (True, False)):
                exact = wealth_path(sample, total, upward)[-1]
                assert exact * (1 - Fraction(1, 10**30)) <= ours <= exact


@pytest.mark.parametrize(("span", "weighted"), [(1, False), (1, True), (3, False)])
def test_the_interval_is_exactly_the_totals_that_the_rule_leaves_standing(span, weighted):
    for seed in range(60):
        sample = random_sample(seed, span, 18, 18, weighted)
        least, most = label_range(sample)
        low, high = find_interval(BETTING, sample)
        totals = range(least, most + 1)
        assert low.total == min((t for t in totals if not is_rejected(sample, t, True)), default=most)
        assert high.total == max((t for t in totals if not is_rejected(sample, t, False)), default=least)
        assert is_certified(BETTING, sample, low, high)
        for draws in range(len(sample.lows) + 1):
            assert low.total == most or not is_certified(BETTING, sample, End(low.total + 1, draws), high)
            assert high.total == least or not is_certified(BETTING, sample, low, End(high.total - 1, draws))


@pytest.mark.parametrize("span", [10**11, 2**63 - 1, 10**400])
def test_on_a_fine_grid_the_ends_are_certified_and_within_a_millionth_of_the_range(span):
    for seed in range(8):
        sample = random_sample(seed, span, 90, 30 if span < 2**63 else 6)
        least, most = label_range(sample)
        low, high = find_interval(BETTING, sample)
        assert is_certified(BETTING, sample, low, high)
        assert not is_rejected(sample, min(most, low.total + sample.top // 10**6), True)
        assert not is_rejected(sample, max(least, high.total - sample.top // 10**6), False)


@pytest.mark.parametrize("span", [10**11, 10**25])
@pytest.mark.parametrize("upward", [True, False])
def test_on_a_fine_grid_the_threshold_is_decided_to_the_last_unit(span, upward):
    labels = [span * share // 10 for share in (4, 7, 5, 6, 3, 5, 6, 4, 5, 5)]

    def at(total):
        return sample_of(40, labels, span, pivot=total if upward else total - 1)

    rejected, standing = label_range(at(0))[not upward], 20 * span
    while abs(standing - rejected) > 1:
        middle = (rejected + standing) // 2
        rejected, standing = (middle, standing) if is_rejected(at(middle), middle, upward) else (rejected, middle)
    for total in (rejected, standing):
        low, high = find_interval(BETTING, at(total))
        assert is_certified(BETTING, at(total), low, high)
        assert (low.total <= total <= high.total) == (total == standing)


def test_wealth_that_equals_the_bar_rejects():
    peak = wealth_path(sample_of(50, [1, 1, 1]), 10, True)[-1]
    for nudge, expected in [(0, 11), (Fraction(1, 10**30), 10)]:
        sample = sample_of(50, [1, 1, 1], pivot=20, risk=Fraction(10, 9) / peak - nudge)
        assert find_interval(BETTING, sample)[0] == End(expected, 3)


def test_long_samples_give_certified_ends_that_cannot_be_narrowed():
    for seed in range(12):
        sample = random_sample(seed, 1, 20_000, 9_000, weighted=seed % 3 == 0)
        low, high = find_interval(BETTING, sample)
        assert is_certified(BETTING, sample, low, high)
        least, most = label_range(sample)
        assert low.total == most or not is_certified(BETTING, sample, End(low.total + 1, low.draws), high)
        assert high.total == least or not is_certified(BETTING, sample, low, End(high.total - 1, high.draws))


@pytest.mark.parametrize("method", METHODS)
def test_nonsense_ends_are_not_certified(method):
    sample = sample_of(10**7, [0, 1] * 5000, looks=(10_000,))
    low, high = find_interval(method, sample)
    assert is_certified(method, sample, low, high)
    assert not is_certified("betting/2", sample, low, high)
    for draws in (-1, 0, 10_001, 10**40):
        assert not is_certified(method, sample, End(low.total, draws), high)
        assert not is_certified(method, sample, low, End(high.total, draws))
    for total in (-1, -(10**400), 10**7 + 1, 10**400, 9 * 10**6, 10**7):
        assert not is_certified(method, sample, End(total, 10_000), high)
        assert not is_certified(method, sample, low, End(10**7 - total, 10_000))


@pytest.mark.parametrize("method", METHODS)
def test_no_draws_leave_everything_and_a_census_is_exact_even_in_a_misleading_order(method):
    assert find_interval(method, sample_of(40, [], looks=(20,))) == (End(0, 0), End(40, 0))
    assert find_interval(method, sample_of(0, [], looks=(20,))) == (End(0, 0), End(0, 0))
    assert find_interval(method, sample_of(40, [1] * 20 + [0] * 20, looks=(20,))) == (End(20, 0), End(20, 0))
