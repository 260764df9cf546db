from fractions import Fraction

import cvxpy
import numpy as np
import pytest

import upheld
from tests.projections.worlds import World


@pytest.mark.parametrize("seed", range(40))
def test_ranges_hold_the_truth_and_match_a_listing_of_every_possibility(book, seed, tmp_path):
    world = World(book, seed, size=[5, 12, 40][seed % 3])
    for step in range(24):
        world.step()
        for decision in book.check(record=step % 6 == 5):
            assert decision.low <= world.mean(decision.claim) <= decision.high
            assert decision.reasons == (() if decision.verdict != "OPEN" else ("undecided",))
            assert (decision.verdict == "OPEN") == (decision.low <= 1 < decision.high)
            if step % 8 == 7:
                low, high = world.oracle_range(decision.claim)
                # The product rounds to the grid, which moves an end inward by less than one step for each audit.
                slack = (len(world.audits) + 1) * 4 / len(world.truth) * bool(world.audits) + 1e-7
                assert decision.low <= low + slack and decision.high >= high - slack
                if world.has_whole_vertices:
                    assert decision.low >= low - 1e-7 and decision.high <= high + 1e-7
    with upheld.open(tmp_path / "assurance.ledger") as fresh:
        assert [(each.low, each.high) for each in fresh.check()] == [(each.low, each.high) for each in book.check()]
    assert book.verify().decisions == 12


def overlapping(book, seed, size, audits, weighted):
    """Outside intervals on random subsets of one number channel, and the same as a subject-level program."""
    random = np.random.default_rng(seed)
    truth, subsets = random.integers(0, 11, size), random.random((audits, size)) < 0.4
    weights = random.integers(-500, 1000, size) if weighted else np.ones(size, dtype=int)
    table = {"w": weights, **{f"g{at}": each.astype(int) for at, each in enumerate(subsets)}}
    claims = {f"c{at}": {"that": f"sum(x, where=g{at} == 1) <= 0"} for at in range(audits)}
    book.declare(
        {
            "populations": {"all": {"file": table, "attributes": list(table)}},
            "channels": {"x": {"type": "number", "range": [0, 10]}},
            "claims": claims | {"all": {"that": "sum(w * x) <= 0"}},
        }
    )
    ends = (subsets @ truth)[:, None] + random.integers(0, size // 5, (audits, 2)) * [-1, 1]
    for at, (low, high) in enumerate(ends):
        book.attest(book.audit(f"c{at}", method="external", risk="0.001").audit, low=low, high=high)
    x = cvxpy.Variable(size, bounds=[0, 10])
    rules = [subsets @ x >= ends[:, 0], subsets @ x <= ends[:, 1]]
    return [cvxpy.Problem(aim(weights @ x), rules).solve(solver="HIGHS") for aim in (cvxpy.Minimize, cvxpy.Maximize)]


@pytest.mark.parametrize(
    ("size", "audits", "weighted"),
    [(30, 2, True), (600, 1, True), (600, 3, True), (900, 6, False), (500, 12, True), (3000, 16, False)],
)
def test_overlapping_audits_give_the_range_of_a_subject_level_program(book, size, audits, weighted):
    low, high = overlapping(book, size, size, audits, weighted)
    decision = book.check("all", record=True)
    assert (float(decision.low), float(decision.high)) == pytest.approx((low, high), rel=1e-8)
    assert decision.verdict == ("REFUTE" if low > 0 else "ADMIT" if high <= 0 else "OPEN")
    assert book.verify().ok


def declare_loss(book, size=10, **claims):
    book.declare(
        {
            "premises": {"p": "true", "q": "true"},
            "populations": {"all": {"file": {"half": [at % 2 for at in range(size)]}, "attributes": ["half"]}},
            "channels": {"loss": {"type": "binary"}, "other": {"type": "binary"}},
            "claims": {name: {"that": that} for name, that in claims.items()},
        }
    )


def attest(book, claim, low, high):
    book.attest(book.audit(claim, method="external").audit, low=low, high=high)


def test_a_bound_equal_to_the_threshold_admits(book):
    declare_loss(book, most="mean(loss) <= 0.3", least="mean(loss) >= 0.1", under="mean(loss) <= 0.1")
    attest(book, "most", "0.1", "0.3")
    assert [each.verdict for each in book.check()] == ["ADMIT", "ADMIT", "OPEN"]


@pytest.mark.parametrize(
    "intervals",
    [
        [("whole", "0.1", "0.2"), ("whole", "0.3", "0.4")],
        [("whole", "0.11", "0.19")],
        [("whole", "0", "0.3"), ("even", "0.4", "1"), ("odd", "0.4", "1")],
        [("whole", "1.5", "2")],
    ],
)
def test_an_empty_region_is_a_conflict_and_never_admits(book, intervals):
    declare_loss(
        book,
        whole="mean(loss) <= 1",
        even="mean(loss, where=half == 0) <= 1",
        odd="mean(loss, where=half == 1) <= 1",
        apart="mean(other) <= 1",
    )
    for interval in intervals:
        attest(book, *interval)
    *linked, apart = book.check(record=True)
    assert {(each.verdict, each.reasons, each.low, each.high) for each in linked} == {
        ("OPEN", ("conflict",), None, None)
    }
    assert apart.verdict == "ADMIT" and book.verify().ok


def test_observations_that_disagree_conflict_until_one_is_withdrawn(book):
    declare_loss(book, whole="mean(loss) <= 1", apart="mean(other) <= 1")
    book.observe({"row-1": 1}, channel="loss", premises="p")
    book.observe({"row-1": 0}, channel="loss", premises="q")
    whole, apart = book.check()
    assert (whole.reasons, whole.premises, apart.verdict) == (("conflict",), ("p", "q"), "ADMIT")
    book.revoke("q", reason="wrong")
    assert (book.check("whole").low, book.check("whole").premises) == (Fraction(1, 10), ("p",))


def test_values_that_break_a_relation_conflict_but_a_correctly_rounded_one_does_not(book):
    book.declare(
        {
            "premises": {"p": "true"},
            "populations": {"all": {"file": {"a": [1, 2]}}},
            "channels": {name: {"type": "number", "range": [0, 9], "decimals": 2} for name in "xy"},
            "relations": {"third": {"map": "y = x / 3", "premises": ["p"]}},
            "claims": {"c": {"that": "sum(y) <= 9"}},
        }
    )
    book.observe({"row-1": 2, "row-2": 2}, channel="x", premises="p")
    book.observe({"row-1": "0.67"}, channel="y", premises="p")
    assert book.check("c").verdict == "ADMIT"
    book.observe({"row-2": "0.66"}, channel="y", premises="p")
    assert book.check("c").reasons == ("conflict",)


def test_subjects_with_several_branches_are_not_averaged(book):
    """With x known and the label not, the best choice for sum(x * cat) under an audit of cats depends on x itself."""
    book.declare(
        {
            "premises": {"p": "true"},
            "populations": {"all": {"file": {"a": range(4)}}},
            "channels": {"x": {"type": "number", "range": [0, 100]}, "cat": {"type": "binary"}},
            "claims": {"cats": {"that": "sum(cat) <= 1"}, "worth": {"that": "sum(x * cat) <= 50"}},
        }
    )
    book.observe({"x": [1, 2, 3, 94]}, channel="x", premises="p")
    attest(book, "cats", 1, 1)
    assert (book.check("worth").low, book.check("worth").high) == (1, 94)


def test_ratios_and_squares_have_the_ranges_that_enumeration_gives(book):
    declare_loss(
        book,
        size=6,
        rate="mean(half == 1, where=loss == 1) >= 0.5",
        square="mean(loss - 0.5)**2 <= 0.1",
        nobody="mean(loss, where=half == 2) <= 1",
    )
    rate, square, nobody = book.check()
    assert (rate.reasons, rate.low, rate.high) == (("empty",), 0, 1)
    assert (square.low, square.high) == (0, Fraction(1, 4))
    assert (nobody.verdict, nobody.reasons) == ("OPEN", ("empty",))
    book.observe({"row-2": 1, "row-4": 1, "row-1": 1, "row-3": 0}, channel="loss", premises="p")
    rate, square, _ = book.check(record=True)
    assert (rate.verdict, rate.low, rate.high) == ("ADMIT", Fraction(1, 2), Fraction(3, 4))
    assert (square.low, square.high) == (0, Fraction(1, 9)) and book.verify().ok


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("odd_weight", "outside"), [("1e-170", None), ("1e-320", None), ("1e390", None), ("1", "1e399")]
)
def test_numbers_that_no_float_holds_are_decided_and_explained(book, tmp_path, odd_weight, outside):
    random = np.random.default_rng(0)
    losses, halves = (random.random(200) < 0.1).astype(int), random.integers(0, 2, (4, 200))
    weights = [odd_weight, *(f"{each:.4f}" for each in random.random(199))]
    table = {"w": weights, **{f"g{at}": each for at, each in enumerate(halves)}}
    claims = {f"c{at}": f"mean(y, where=g{at} == 1) <= 0.2" for at in range(4)}
    claims |= {"cost": "sum(w * y) <= 12", "rate": "sum(w * y) / sum(w * (y + 1)) <= 0.1"}
    book.declare(
        {
            "premises": {"p": "true"},
            "populations": {"all": {"file": table, "attributes": list(table)}},
            "channels": {"y": {"type": "binary"}},
            "claims": {name: {"that": that} for name, that in claims.items()},
        }
    )
    for name in claims:
        if outside and name != "rate":
            attest(book, name, f"-{outside}", "0.3" if name == "c0" else outside)
        else:
            drawn = book.draw(book.audit(name, seed=name).audit, 15)
            book.observe({each: losses[int(each[4:]) - 1] for each in drawn}, channel="y", premises="p")
    *_, cost, rate = book.check(record=True)
    truth, whole = (sum(Fraction(weight) * int(each) for weight, each in zip(weights, losses + add)) for add in (0, 1))
    assert cost.low <= truth <= cost.high and rate.low <= truth / whole <= rate.high
    assert [book.explain(name).verdict for name in ("cost", "rate")] == [cost.verdict, rate.verdict]
    assert book.model("cost").constraints and book.report(tmp_path / "page.html").bytes and book.verify().ok
