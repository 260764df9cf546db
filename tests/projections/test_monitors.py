import random
from decimal import Decimal
from fractions import Fraction as F
from itertools import product

import msgspec
import numpy as np
import pytest

from upheld.ledger.columns import pack
from upheld.ledger.errors import NewerRelease, Refused
from upheld.ledger.events import Alternative, Monitor, Outcomes, Switch
from upheld.ledger.record import decode_rational, encode
from upheld.projections.monitors import METHOD, Firing, MonitorView, feed, start_monitor, switch

EVEN = {"0.3": 1, "0.7": 1}


def prior_of(weights):
    return tuple(Alternative(F(rate), F(weight)) for rate, weight in weights.items())


def started(prior=EVEN, operator="==", rate="0.5", risk="0.05", method=METHOD):
    return start_monitor(Monitor("m", operator, F(rate), prior_of(prior), F(risk), (), method))


def fed(view, values, position=1):
    feed(view, Outcomes("m", view.last_fed, pack(values), None), position)
    return view


def switched(view, prior, rebase=False):
    switch(view, Switch("m", prior_of(prior), rebase))
    return view


def path(ones, rows):
    return [1] * ones + [0] * (rows - ones)


def mixture(prior, null, values):
    ones, zeros = sum(values), len(values) - sum(values)
    return sum(F(w) * (F(q) / null) ** ones * ((1 - F(q)) / (1 - null)) ** zeros for q, w in prior.items())


@pytest.mark.parametrize(
    ("prefix", "suffix", "expected"),
    [
        (path(24, 40), path(42, 60), [139.24, 83.61, 63.18]),
        (path(24, 40), path(27, 90), [1.25, 657.98, 0.85]),
        (path(28, 40), path(28, 40), [26.88, 16.13, 361.22]),
    ],
)
def test_the_three_bernoulli_paths_and_tilted_rebasing(prefix, suffix, expected):
    chosen = {"0.3": "0.4", "0.7": "0.6"}
    paid, rebased = (fed(switched(fed(started(), prefix), chosen, rebase), suffix) for rebase in (False, True))
    fixed = fed(started(), prefix + suffix)
    assert [round(float(view.evidence), 2) for view in (paid, rebased, fixed)] == expected
    assert (paid.boundary, rebased.boundary, fixed.boundary) == (120, 120, 40)
    tilted = {rate: mixture({rate: weight}, F(1, 2), prefix) for rate, weight in chosen.items()}
    same = fed(switched(fed(started(), prefix), tilted, rebase=True), suffix)
    assert (same.evidence, same.firing) == (paid.evidence, paid.firing)


def test_evidence_and_firing_match_fractions_however_rows_are_batched():
    fired = 0
    for seed in range(60):
        rng = random.Random(seed)
        view, prior, null = started({"0.4": 1}, "<=", "0.25", "0.2"), {"0.4": 1}, F(1, 4)
        values, origin, birth, phase, firing = [], 0, 0, 0, None
        for position in range(6):
            if rng.random() < 0.4:
                prior, rebase = {rate: rng.randint(1, 9) for rate in ("0.3", "0.5", "0.9")}, rng.random() < 0.5
                origin, birth, phase = len(values) * rebase, len(values), phase + 1
                assert switched(view, prior, rebase).evidence == 1
            batch = [int(rng.random() < 0.35) for _ in range(rng.choice([1, 5, 40]))]
            for value in batch:
                values.append(value)
                exact = mixture(prior, null, values[origin:]) / mixture(prior, null, values[origin:birth])
                if firing is None and exact >= 5 * (phase + 1) * (phase + 2):
                    firing = Firing(len(values), position, phase)
            assert exact * (1 - F(1, 10**16)) <= F(fed(view, batch, position).evidence) <= exact
            assert (view.firing, view.rows) == (firing, len(values))
        fired += view.fired
    assert 10 < fired < 50


@pytest.mark.parametrize("lead", [0, 100])
def test_evidence_that_equals_the_boundary_fires_and_a_hair_less_does_not(lead):
    values = path(0, lead) + path(lead + 3, lead + 3)
    for risk, fires in [(F(2) / F(7, 3) ** 3, True), (F(2) / F(7, 3) ** 3 - F(1, 10**80), False)]:
        assert fed(started({"0.7": 1}, "<=", "0.3", risk), values).fired == fires


@pytest.mark.parametrize(("operator", "truth"), [("==", F(1, 2)), ("<=", F(1, 2)), ("<=", F(2, 5))])
@pytest.mark.parametrize("rebase", [False, True])
def test_switching_to_whatever_looks_best_keeps_within_the_risk_over_all_paths(operator, truth, rebase):
    rates, alarms = ["0.6", "0.95"] + ["0.05"] * (operator == "=="), 0
    for values in product([0, 1], repeat=8):
        view, current = started({"0.95": 1}, operator, risk="0.5"), "0.95"
        for row, value in enumerate(values, 1):
            fed(view, [value])
            best = max(rates, key=lambda rate: mixture({rate: 1}, F(1, 2), values[:row]))
            if best != current:
                current = best
                switched(view, {rate: 20 if rate == best else 1 for rate in rates}, rebase)
        alarms += view.fired * truth ** sum(values) * (1 - truth) ** (8 - sum(values))
    assert 0 < alarms <= F(1, 2)


def test_a_long_run_of_switches_to_the_best_rate_rarely_fires():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        view = started({"0.15": 1}, "<=", "0.1", "0.1")
        for _ in range(10):
            fed(view, (rng.random(100) < 0.1).astype(int))
            switched(view, {max(F(view.ones, view.rows), F("0.11")): 1})
        alarms += view.fired
    assert alarms <= 10


def test_a_million_rows_leave_a_small_view_and_printable_evidence():
    values = np.zeros(10**6, np.int8)
    quiet = fed(started({"0.08": 1, "0.15": 1}, "<=", "0.05"), values)
    assert not quiet.fired
    assert float(quiet.evidence.log10()) == pytest.approx(10**6 * np.log10(92 / 95) + np.log10(0.5))
    loud = fed(fed(started({"0.1": 1}, "<=", "0.05"), values), 1 - values, position=7)
    assert loud.firing == Firing(10**6 + int((10**6 * np.log(95 / 90) + np.log(40)) / np.log(2)) + 1, 7, 0)
    assert Decimal(str(loud.evidence)) > Decimal("1e277000")
    assert len(encode(loud)) < 400
    assert msgspec.msgpack.decode(encode(loud), type=MonitorView, dec_hook=decode_rational) == loud


def test_firing_outlasts_good_rows_and_switches():
    view = switched(fed(fed(started({"0.9": 1}, "<="), path(9, 9)), path(0, 500)), {"0.6": 1}, rebase=True)
    assert (view.fired, str(view.evidence), view.boundary) == (True, "1", 120)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"operator": "<="}, "0.3 lies inside the null: use rates above 0.5"),
        ({"operator": ">="}, "0.7 lies inside the null: use rates below 0.5"),
        ({"rate": "0.3"}, "inside the null"),
        ({"rate": "0"}, "strictly between"),
        ({"rate": F(1, 10**31)}, "round it"),
        ({"risk": "1"}, "risk"),
        ({"prior": {}}, "needs from 1"),
        ({"prior": {"1": 1}}, "strictly between"),
        ({"prior": {"0.7": -1, "0.8": 2}}, "above 0"),
        ({"prior": {"0.7": 1, "7/10": 1}}, "twice"),
    ],
)
def test_a_bad_definition_is_refused(change, message):
    with pytest.raises(Refused, match=message):
        started(**change)


def test_a_refused_event_leaves_the_view_as_it_was():
    view = fed(started({"0.7": 1}, "<="), [1, 0])
    before = encode(view)
    for refused in (lambda: fed(view, [1, 2]), lambda: fed(view, [1] * 99 + [-1]), lambda: switched(view, EVEN)):
        with pytest.raises(Refused):
            refused()
    with pytest.raises(Refused, match="last fed at position 1"):
        feed(view, Outcomes("m", 0, (1,), None), 9)
    assert encode(view) == before
    with pytest.raises(NewerRelease):
        started(method="monitor/2")
