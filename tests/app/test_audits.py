"""Funding, drawing and resolving audits through the public API."""

import hashlib
import re
import sys
from fractions import Fraction

import numpy as np
import pytest

import upheld

SIZE = 4000
IDS = [f"row-{at + 1}" for at in range(SIZE)]
random = np.random.default_rng(0)
LABEL = (random.random(SIZE) < 0.3).astype(int)
V1 = LABEL ^ (random.random(SIZE) < 0.08)
V2 = np.where(random.random(SIZE) < 0.5, LABEL, V1)
SITE = random.integers(0, 2, SIZE)
TRUTH = dict(zip(IDS, LABEL.tolist()))
ERROR = Fraction(int((LABEL != V1).sum()), SIZE)


def rate(hits, among):
    return Fraction(int((hits & among).sum()), int(among.sum()))


class Oracle:
    def __init__(self, truth=TRUTH):
        self.truth, self.asked = truth, []

    def __call__(self, ids):
        self.asked += ids
        return {name: self.truth[name] for name in ids}


@pytest.fixture
def book(book):
    table = {"v1": V1, "v2": V2, "site": SITE, "doubt": np.where(LABEL != V1, 0.4, 0.05)}
    book.declare(
        {
            "premises": dict.fromkeys("abc", "holds"),
            "populations": {"all": {"file": table, "attributes": list(table)}},
            "channels": {"label": {"type": "binary"}},
            "claims": {"error": {"that": "mean(label != v1) <= 0.2"}},
        }
    )
    return book


def resolve(book, claim="error", oracle=None, **options):
    options = {"premises": "a", "batch": 25, "seed": len(book.status().audits)} | options
    return book.resolve(claim, oracle=oracle or Oracle(), channel="label", **options)


def label(book, ids, premise="a"):
    book.observe(Oracle()(list(ids)), channel="label", premises=premise)


def test_risk_is_spent_at_birth_and_never_returns(book):
    for at in range(1, 5):
        book.audit("error", name=f"q{at}", risk=Fraction(1, 20) / 2**at)
        book.declare({"claims": {f"more-{at}": {"that": f"mean(label != v1) <= 0.{at}"}}})
        book.revoke(f"q{at}", reason="abandoned")
    assert book.status().risk_spent == Fraction(3, 64)
    assert [each.audit for each in book.status().audits] == ["q1", "q2", "q3", "q4"]
    before = book.position
    with pytest.raises(upheld.Refused, match="left of the budget"):
        book.audit("error", risk=Fraction(1, 320) + Fraction(1, 10**30))
    assert book.position == before
    assert book.audit("error").risk == Fraction(1, 640)
    assert book.audit("error", risk="1/640").risk_left == 0


def test_a_draw_lists_the_unlabelled_first_and_never_replaces_them(book):
    book.audit("error", name="q")
    first = book.draw("q", 20)
    label(book, first[5:])
    book.unavailable(channel="label", subjects=first[:1], reason="lost")
    second = book.draw("q", 10)
    assert second[:4] == first[1:5] and not set(second[4:]) & set(first)


def test_a_seed_gives_one_order_and_serves_one_audit(book, tmp_path):
    book.backup(tmp_path / "copy")
    with upheld.adopt(tmp_path / "copy", tmp_path / "twin") as twin:
        for each in (book, twin):
            each.audit("error", name="q", seed="dice")
        assert book.draw("q", 50) == [*twin.draw("q", 20), *twin.draw("q", 50)[20:]]
    with pytest.raises(upheld.Refused, match="one audit"):
        book.audit("error", seed="dice")
    assert book.status().risk_spent == Fraction(1, 200)


def test_an_outsider_gives_the_seed_that_they_committed_to(book):
    book.audit("error", name="q", seed_commit=hashlib.sha256(b"secret").hexdigest())
    with pytest.raises(upheld.Refused, match="awaits its committed seed"):
        book.draw("q", 1)
    with pytest.raises(upheld.Refused, match="not the one committed to"):
        book.seed("q", "guess")
    book.seed("q", "secret")
    with pytest.raises(upheld.Refused, match="given once"):
        book.seed("q", "secret")
    assert resolve(book).audits == ("q",)
    assert "outsider" in book.verify().trusted[-1].detail


def test_comparing_two_models_samples_only_where_they_disagree(book):
    book.declare({"claims": {"better": {"that": "mean(label != v2) - mean(label != v1) <= 0"}}})
    decision = resolve(book, "better", oracle := Oracle())
    assert decision.verdict == "ADMIT"
    assert set(oracle.asked) < {IDS[at] for at in np.flatnonzero(V1 != V2)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "hoeffding"},
        {"method": "hypergeometric", "looks": [100, 400, 1600]},
        {"predictor": "doubt"},
        {"strategy": "fresh"},
        {"strategy": "guided"},
    ],
)
@pytest.mark.parametrize(("threshold", "verdict"), [("0.2", "ADMIT"), ("0.02", "REFUTE")])
def test_every_method_and_strategy_decides_by_sample(book, options, threshold, verdict):
    book.declare({"claims": {"error": {"that": f"mean(label != v1) <= {threshold}"}}})
    label(book, IDS[:50])
    decision = resolve(
        book, oracle=(oracle := Oracle()), batch=None if "method" in options else 25, record=True, **options
    )
    assert decision.verdict == verdict and decision.low <= ERROR <= decision.high
    assert decision.cost.labels == len(set(oracle.asked) - set(IDS[:50])) == len(oracle.asked) < SIZE / 2
    assert book.verify().decisions == 1


RECALL = "mean(v1 == 1, where=label == 1)"
BY_SITE = "mean(v1 == 1, where=label == 1 and site == {})"


@pytest.mark.parametrize(
    ("left", "truth"),
    [
        (RECALL, rate(V1 == 1, LABEL == 1)),
        ("mean(label == 1, where=v1 == 1)", rate(LABEL == 1, V1 == 1)),
        ("mean(v1 == 1, where=label == 0)", rate(V1 == 1, LABEL == 0)),
        ("2 * sum(label * v1) / sum(label + v1)", Fraction(int(2 * (LABEL * V1).sum()), int((LABEL + V1).sum()))),
        (
            f"{BY_SITE.format(0)} - {BY_SITE.format(1)}",
            rate(V1 == 1, (LABEL == 1) & (SITE == 0)) - rate(V1 == 1, (LABEL == 1) & (SITE == 1)),
        ),
        (f"{RECALL.replace('v1', 'v2')} - {RECALL}", rate(V2 == 1, LABEL == 1) - rate(V1 == 1, LABEL == 1)),
        ("mean(label)**2 + mean(label != v1)", Fraction(int(LABEL.sum()), SIZE) ** 2 + ERROR),
    ],
)
@pytest.mark.parametrize(("operator", "verdict"), [(">=", "ADMIT"), ("<=", "REFUTE")])
def test_rates_gaps_and_squares_are_decided_without_a_census(book, left, truth, operator, verdict):
    book.declare({"claims": {"c": {"that": f"{left} {operator} {float(truth) - (0.2 if truth < 0.05 else 0.07):.3f}"}}})
    decision = resolve(book, "c", batch=100, record=True)
    assert decision.verdict == verdict and decision.low <= truth <= decision.high
    assert decision.premises == ("a",) and decision.cost.labels < SIZE * 0.7
    assert book.verify().decisions == 1


def test_resolve_continues_its_audit_and_then_buys_nothing(book):
    stopped = resolve(book, limit=10)
    assert (stopped.reasons, stopped.cost.labels) == (("undecided",), 10) and stopped.labels_estimate > 0
    assert resolve(book).audits == ("audit-1",)
    book.declare({"claims": {"looser": {"that": "mean(label != v1) <= 0.3"}}})
    assert resolve(book, "looser").cost.labels == 0 and len(book.status().audits) == 1


def test_after_a_revocation_only_values_that_lost_their_support_are_asked_for(book):
    resolve(book, oracle=(first := Oracle()))
    label(book, first.asked[::2], "b")
    book.revoke("a", reason="copied")
    decision = resolve(book, oracle=(second := Oracle()), premises="b", batch=1)
    assert decision.verdict == "ADMIT" and second.asked == first.asked[1::2][: len(second.asked)]
    assert book.status().risk_spent == Fraction(1, 200)


def test_resolve_says_why_it_stopped(book):
    book.declare({"claims": {"tight": {"that": f"mean(label != v1) <= {float(ERROR)}"}}})
    book.audit("tight", name="all-in", risk="0.05")
    hidden = resolve(book, "tight", Oracle(TRUTH | dict.fromkeys(IDS[:100])), batch=2000)
    assert hidden.reasons == ("undecided", "no-access") and hidden.high - hidden.low <= Fraction(100, SIZE)
    book.revoke("all-in", reason="abandoned")
    book.revoke("a", reason="copied")
    assert resolve(book, premises="b").reasons == ("undecided", "no-budget")


def test_erasure_leaves_an_audit_its_values_until_a_plain_retraction(book):
    admitted = resolve(book, oracle=(oracle := Oracle()))
    book.retract(channel="label", subjects=oracle.asked, keep_audits=True, reason="erased")
    assert book.check("error", record=True).high == admitted.high
    book.revoke("a", reason="doubted")
    assert book.check("error").high == 1
    book.restore("a", reason="cleared")
    assert book.check("error").premises == ("a",)
    book.retract(channel="label", subjects=oracle.asked, reason="wrong")
    assert book.check("error", record=True).high == 1
    assert book.verify().decisions == 2


def test_audits_of_parts_add_up_and_fall_with_their_own_premises(book):
    for site in (0, 1):
        book.audit("error", name=f"site-{site}", where=f"site == {site}", premises=["b", "c"][site], seed=site)
        label(book, drawn := book.draw(f"site-{site}", 300))
        assert {SITE[IDS.index(name)] for name in drawn} == {site}
    assert (book.check("error").verdict, book.check("error").premises) == ("ADMIT", ("a", "b", "c"))
    book.revoke("c", reason="the frame was incomplete")
    assert (book.check("error").verdict, book.check("error").audits) == ("OPEN", ("site-0",))


def test_later_subjects_are_worst_case_until_they_are_audited(book):
    before = resolve(book)
    book.declare({"populations": {"all": {"file": {"v1": [*V1, *[0] * SIZE]}, "attributes": ["v1"]}}})
    assert book.check("error").high == (before.high + 1) / 2


@pytest.mark.parametrize("that", ["mean(label != v1) + 0.5 <= 0.9", f"{RECALL} <= 0.9"])
def test_an_outside_interval_bounds_the_whole_left_side_once(book, that):
    book.declare({"claims": {"c": {"that": that}}})
    label(book, IDS[:20])
    book.audit("c", name="lab", method="external")
    book.attest("lab", low="0.55", high="0.75")
    decision = book.check("c", record=True)
    assert (decision.verdict, decision.low, decision.high) == ("ADMIT", Fraction("0.55"), Fraction("0.75"))
    with pytest.raises(upheld.Refused, match="has its interval"):
        book.attest("lab", low="0.6", high="0.7")
    assert ("external audit", "lab") in [(each.kind, each.name) for each in book.verify().trusted]


def test_the_command_takes_a_table_or_a_program_as_its_oracle(book, run, tmp_path):
    (tmp_path / "answers.csv").write_text("id,label\n" + "".join(f"{name},{value}\n" for name, value in TRUTH.items()))
    (tmp_path / "ask.py").write_text(
        "import sys\nids = {'id', *sys.stdin.read().split()}\n"
        "print(''.join(line for line in open('answers.csv') if line.split(',')[0] in ids))"
    )
    first = run("resolve error --answers answers.csv --premise a --seed 1 --batch 50 --json").lines[0]
    assert set(first["cost"]) == {"labels", "search_seconds", "check_seconds", "storage_bytes"}
    run("revoke a --reason copied")
    assert "oracle failed" in run("resolve error --oracle false --premise b", 2).err
    second = run(f"resolve error --oracle '{sys.executable} ask.py' --premise b --batch 50 --json").lines[0]
    assert (second["high"], second["cost"]["labels"]) == (first["high"], first["cost"]["labels"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oracle": Oracle(), "channel": "label", "method": "external"}, "draws nothing"),
        ({"oracle": Oracle(), "channel": "other"}, "'other' tells nothing about 'error'.*label"),
        ({"oracle": "no-such-program --all"}, "names no program"),
        ({"oracle": "ask 'unclosed"}, "quotes"),
    ],
)
def test_a_resolve_that_could_never_decide_spends_no_risk(book, options, message):
    book.declare({"channels": {"other": {"type": "binary"}}})
    before = book.position
    with pytest.raises(upheld.InputError, match=message):
        book.resolve("error", premises="a", **options)
    assert book.position == before


def test_resolve_may_label_a_channel_that_a_relation_links_to_the_claim(book):
    relation = {"map": "label = grade != 0", "premises": ["b"]}
    book.declare({"channels": {"grade": {"type": "category", "levels": [0, 1, 2]}}, "relations": {"any": relation}})
    decision = book.resolve("error", oracle=Oracle(), channel="grade", premises="a", seed=0, batch=25)
    assert decision.verdict == "ADMIT" and decision.low <= ERROR <= decision.high


@pytest.mark.parametrize("option", ["--as-of", "--ledger", "--actor"])
def test_an_unset_shell_variable_does_not_pick_the_default(book, run, option):
    assert "is empty" in run(f"check error {option} ''", 2).err


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_resolve_waits_for_a_committed_seed_and_verify_shows_one_that_went_unused(book, end):
    book.audit("error", name="q", seed_commit=hashlib.sha256(f"secret{end}".encode()).hexdigest())
    with pytest.raises(upheld.Refused, match="'q' awaits its committed seed"):
        resolve(book)
    book.seed("q", "secret")
    assert len(book.status().audits) == 1 and "UNUSED" in book.verify().trusted[-1].detail
    assert resolve(book).audits == ("q",) and "UNUSED" not in str(book.verify())


@pytest.mark.parametrize(
    "source",
    [
        {"oracle": Oracle()},
        {"answers": TRUTH},
        {"answers": {"id": ["of another quarter", *IDS], "label": [1, *LABEL]}},
    ],
)
def test_labels_of_the_one_channel_come_in_any_plain_form(book, source):
    decision = book.resolve("error", premises="a", seed=0, batch=25, **source)
    assert decision.verdict == "ADMIT" and decision.low <= ERROR <= decision.high


def test_answers_for_no_subject_at_all_are_refused(book):
    with pytest.raises(upheld.InputError, match="'x' is no subject"):
        book.resolve("error", premises="a", answers={"id": ["x"], "label": [1]}, id="id")
    assert not book.status().audits


@pytest.mark.parametrize(
    "that",
    [
        f"{RECALL} >= 0.85",
        f"{BY_SITE.format(0)} - {BY_SITE.format(1)} <= 0.15",
        f"{RECALL} - {RECALL.replace('v1', 'v2')} <= 0.04",
        "mean(label)**2 + mean(label != v1) <= 0.21",
    ],
)
def test_following_the_advice_takes_few_rounds_and_few_needless_labels(book, that):
    book.declare({"claims": {"c": {"that": that}}})
    needed, rounds = resolve(book.suppose(), "c", seed=1, batch=50).cost.labels, []
    book.audit("c", name="q", seed=1)
    while (decision := book.check("c")).verdict == "OPEN":
        rounds.append(book.draw("q", int(re.search(r"-n (\d+)", decision.next_step)[1])))
        label(book, rounds[-1])
    assert len(rounds) <= 6 and sum(map(len, rounds)) <= 2 * needed


def test_a_list_of_decisions_cannot_pass_for_true(book):
    with pytest.raises(upheld.UpheldError, match="verdict"):
        bool(book.check())
