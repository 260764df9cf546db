"""Scores against scikit-learn and plain loops."""

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss

import upheld

ACTIONS = ["a", "b", "c"]
GATE = {"actions": ACTIONS, "threshold": 0.4, "sources": {s: {"parents": p} for s, p in zip("xyz", "ppq")}}
SIZE = 400
random = np.random.default_rng(0)
TRUE = random.integers(0, 3, SIZE)
TRUTH = {"case": list(range(SIZE)), "truth": [ACTIONS[each] for each in TRUE], "scene": np.arange(SIZE) // 100}
CASES = [
    {
        "case": at,
        "opinions": [
            {"source": s, "p": random.dirichlet(1 + (at // 100) * np.eye(3)[true]), "quality": random.random()}
            for s in "xyz"
        ],
    }
    for at, true in enumerate(TRUE)
]


@pytest.fixture
def responses(book):
    book.declare({"gates": {"g": GATE}})
    return book.gate("g", CASES)


def test_each_figure_is_what_its_definition_gives(book, responses):
    (found,) = book.evaluate("g", truth=TRUTH, support="0.1,0.39", draws=0)
    posterior = np.array([list(each.posterior.values()) for each in responses])
    right, peak = posterior.argmax(axis=1) == TRUE, posterior.max(axis=1)
    admitted = np.array([each.response == "admit" for each in responses])
    ranked = right[np.argsort([-each.score for each in responses])]
    risks = np.interp(
        np.linspace(0.1, 0.39, 36), np.arange(1, SIZE + 1) / SIZE, np.cumsum(~ranked) / np.arange(1, SIZE + 1)
    )
    bins = [(peak > low / 10) & (peak <= (low + 1) / 10) for low in range(10)]
    assert found.ncs_aurc == pytest.approx((risks.sum() - risks[0] / 2 - risks[-1] / 2) / 35)
    assert (found.nll, found.brier) == pytest.approx((log_loss(TRUE, posterior), brier_score_loss(TRUE, posterior)))
    assert found.ece == pytest.approx(
        sum(each.mean() * abs(right[each].mean() - peak[each].mean()) for each in bins if each.any())
    )
    assert found.cost == pytest.approx((10 * (admitted & ~right).sum() + (~admitted).sum()) / SIZE)
    assert found.curve[-1] == pytest.approx((1, 1 - found.accuracy)) and found.accuracy == right.mean()


def test_the_fitted_threshold_admits_the_target_share(book, responses):
    (found,) = book.evaluate("g", truth=TRUTH, coverage="0.13", draws=0)
    book.declare({"gates": {"fitted": GATE | {"threshold": found.threshold}}})
    assert sum(each.response == "admit" for each in book.gate("fitted", CASES)) == 52


def test_other_provenance_scores_as_a_gate_declared_so_would(book, responses):
    ways = {"separate": "pqr", "merged": "ppp", "x,z|y": "pqp"}
    for found, (way, parents) in zip(book.evaluate("g", truth=TRUTH, provenance=list(ways), draws=0), ways.items()):
        book.declare({"gates": {way: GATE | {"sources": {s: {"parents": p} for s, p in zip("xyz", parents)}}}})
        book.gate(way, CASES)
        (declared,) = book.evaluate(way, truth=TRUTH, draws=0)
        assert (found.budget, found.nll, found.cost) == (declared.budget, declared.nll, declared.cost)


def test_intervals_widen_when_cases_of_one_group_go_together(book, responses, run, tmp_path):
    (tmp_path / "truth.csv").write_text(
        "case,truth,scene\n" + "".join(f"{c},{t},{s}\n" for c, t, s in zip(*TRUTH.values()))
    )
    apart, together = (run(f"evaluate g --truth truth.csv --json {each}").lines[0] for each in ("", "--group scene"))
    (low, high), (lowest, highest) = (each["intervals"]["accuracy"] for each in (apart, together))
    assert lowest < low < apart["accuracy"] < high < highest
    assert (
        "recorded, by peak"
        in run("evaluate g --truth truth.csv --score peak --score entropy --draws 0 -o curve.csv").out
    )
    assert len((tmp_path / "curve.csv").read_text().splitlines()) == 2 * SIZE + 1


@pytest.mark.parametrize(
    ("truth", "message"), [({"1": "d"}, "no action"), ({"1": "a", "999": "a"}, "row 2: .*no such case")]
)
def test_a_bad_answer_is_named(book, responses, truth, message):
    with pytest.raises(upheld.InputError, match=message):
        book.evaluate("g", truth=truth)
