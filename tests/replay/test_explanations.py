"""Explanations, dry runs and the past, on seeded random histories and on told ones."""

import csv
from fractions import Fraction

import cvxpy
import pytest

import upheld
from tests.projections.worlds import DOMAINS, PREMISES, World, value
from upheld.replay import views


def standing(book):
    return [(each.verdict, each.low, each.high) for each in book.check()]


@pytest.fixture(params=range(10))
def world(request, book):
    world = World(book, 100 + request.param, size=[6, 30][request.param % 2])
    for step in range(16):
        world.step()
        book.check(record=step % 5 == 4)
    return world


def test_every_past_position_reads_as_a_fresh_fold_of_its_prefix(book, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "SNAPSHOT_EVENTS", 4)
    world, seen = World(book, 7, size=30), {}
    for _ in range(60):
        world.step()
        seen[book.position] = standing(book), book.status()
    book.export(tmp_path / "all.upheld")
    book.rebuild()
    assert list((tmp_path / "assurance.ledger" / "views").rglob("*[0-9]*"))
    for path in ("assurance.ledger", "all.upheld"):
        with upheld.open(tmp_path / path) as again:
            for position in world.random.sample(list(seen), len(seen)):
                assert (standing(past := again.as_of(position)), past.status()) == seen[position]


def test_a_dry_run_predicts_what_the_edit_does(book, world):
    edits = [(book.revoke, {"name": name}) for name in [*PREMISES, "r0", *world.audits] if name not in world.revoked]
    edits.insert(1, (book.retract, {"channel": min(world.records)[0], "subjects": [f"s{min(world.records)[1]}"]}))
    for edit, arguments in edits:
        before, verdicts, undone = book.position, standing(book), {each.event for each in book.impact()}
        predicted = edit(**arguments, reason="test", dry_run=True)
        assert book.position == before and standing(book) == verdicts
        edit(**arguments, reason="test")
        moved = [
            (f"c{at}", was[0], now[0])
            for at, (was, now) in enumerate(zip(verdicts, standing(book)))
            if was[0] != now[0]
        ]
        assert [(each.claim, each.was, each.now) for each in predicted if not each.event] == moved
        assert {each.event for each in predicted if each.event} == {each.event for each in book.impact()} - undone


def test_impact_lists_the_decisions_that_fail_on_their_own_past_without_what_was_revoked(book, world):
    retracted = max((each.position for each in book.log(kind="retract")), default=0)
    book.check(record=True)
    for name in {"p", "r0"} - world.revoked:
        book.revoke(name, reason="test")
    revoked, decisions, expected = world.revoked | {"p", "r0"}, book.view("decisions"), []
    for event, claim, was in zip(decisions["event"], decisions["claim"], decisions["verdict"]):
        trial = book.as_of(
            next(each for each in range(event, event + 3) if book.as_of(each).position == each)
        ).suppose()
        status = trial.status()
        held = [each.premise for each in status.premises if not each.revoked] + [
            e.audit for e in status.audits if e.stage != "revoked"
        ]
        for name in revoked & set(held):
            trial.revoke(name, reason="test")
        expected += [event] if was not in ("OPEN", trial.check(claim).verdict) and event > retracted else []
    assert [each.event for each in book.impact() if each.event > retracted] == expected


def test_exactly_the_named_premises_change_the_verdict(book, world):
    for claim in world.claims:
        explained, pivotal = book.explain(claim), []
        for name in sorted({*PREMISES, "r0", "r1", "r2"} - world.revoked):
            (trial := book.suppose()).revoke(name, reason="test")
            pivotal += [name] if trial.check(claim).verdict != explained.verdict else []
        assert explained.pivotal == pivotal


def test_each_whole_world_fits_all_the_active_evidence(book, world, tmp_path):
    for claim in (each.claim for each in book.check() if each.verdict == "OPEN"):
        explained = book.explain(claim, worlds=tmp_path / f"{claim}.csv")
        assert {each.verdict for each in explained.worlds} == {"ADMIT", "REFUTE"}
        rows = list(csv.DictReader((tmp_path / f"{claim}.csv").read_text().splitlines()))
        for found in (each for each in explained.worlds if not each.relaxed):
            side, truth = "holds." if found.verdict == "ADMIT" else "fails.", world.truth
            given = [
                {key[6:]: cell if cell.isalpha() else int(cell) for key, cell in row.items() if key.startswith(side)}
                for row in rows
            ]
            world.truth = [real | supposed for real, supposed in zip(truth, given)]
            assert world.mean(claim) == found.value
            assert all(supposed in DOMAINS[name] for row in given for name, supposed in row.items())
            assert all(
                world.truth[at][name] == truth[at][name] for name, at, on in world.records if not on & world.revoked
            )
            for test in (test for at, (_, test) in enumerate(world.relations) if f"r{at}" not in world.revoked):
                assert all(
                    value(test, values | attributes) for values, attributes in zip(world.truth, world.attributes)
                )
            assert all(
                low <= world.mean(of) <= high
                for name, (of, low, high) in world.audits.items()
                if name not in world.revoked
            )
            world.truth = truth


def test_the_model_gives_the_range_of_a_claim(book, world):
    for claim in world.claims:
        model, decision = book.model(claim), book.check(claim)
        low, high = (
            cvxpy.Problem(aim(model[claim]), model.constraints).solve("HIGHS")
            for aim in (cvxpy.Minimize, cvxpy.Maximize)
        )
        assert low - 1e-6 <= decision.low <= low + 0.5 and high - 0.5 <= decision.high <= high + 1e-6


@pytest.fixture
def engines(book):
    book.declare(
        {
            "premises": dict.fromkeys(["old", "new", "clipping", "unused"], "holds"),
            "populations": {"all": {"file": {"id": list("abcd")}, "id": "id"}},
            "channels": {name: {"type": "number", "range": [0, 10]} for name in "xyz"},
            "relations": {"cap": {"map": "y = min(x, 5)", "premises": ["clipping"]}},
            "claims": {"c": {"that": "sum(y) <= 12"}},
        }
    )
    book.observe({"a": 1, "b": 1}, channel="x", premises="old")
    book.observe({"a": 1}, channel="z", premises="unused")
    return book


def named(evidence):
    return [(each.kind, each.name) for each in evidence]


def test_an_explanation_names_what_sets_each_end_and_what_was_lost(engines):
    engines.attest(engines.audit("c", name="lab", method="external").audit, low=3, high=30)
    explained = engines.explain("c")
    assert named(explained.lower.evidence) == [("audit", "lab")]
    assert named(explained.upper.evidence) == [("observations", "x"), ("relation", "cap")]
    for name in ("unused", "clipping"):
        engines.revoke(name, reason="doubted")
    (lost,) = engines.explain("c").lost
    assert (lost.name, lost.actor, lost.reason, lost.if_restored) == ("clipping", "tester", "doubted", "ADMIT")
    assert "A monitor watches" in str(engines.explain("c"))


def test_a_conflict_is_told_by_the_least_evidence_that_makes_it(engines):
    engines.observe({"b": 2, "c": 3}, channel="y", premises="new")
    explained = engines.explain("c")
    assert [each.detail for each in explained.conflict] == ["x = 1, on old", "y = 2, on new", "y = min(x, 5)"]
    assert (explained.conflict[0].name, explained.pivotal) == ("b", ["new"])
    engines.revoke("new", reason="wrong")
    for name, low, high in (("wide", 0, 40), ("low", 2, 4), ("high", 5, 9)):
        engines.attest(engines.audit("c", name=name, method="external").audit, low=low, high=high)
    assert named(engines.explain("c").conflict) == [("audit", "low"), ("audit", "high")]


def test_later_labels_undo_nothing_and_a_retraction_is_blamed(engines, run):
    event = engines.check("c", record=True).event
    engines.observe({"a": 9}, channel="x", premises="new")
    assert engines.check("c").verdict == "OPEN" and run("impact --json").lines == []
    edit = engines.retract(channel="x", subjects="a", premise="old", reason="misread").position
    (line,) = run("impact --json").lines
    assert (line["event"], line["claim"], line["was"], line["now"], line["blame"][0]["position"]) == (
        event,
        "c",
        "ADMIT",
        "OPEN",
        edit,
    )
    assert "ADMIT -> OPEN" in run(f"explain --event {event}").out
    assert [each["verdict"] for each in run("history c --json").lines] == ["OPEN", "ADMIT", "OPEN", "OPEN"]
    (difference,) = run(f"diff {event} {edit} --json").lines
    assert difference["events"] == {"observe": 1, "retract": 1} and Fraction(difference["changes"][0]["high"]) == 16
    assert run("view observations --of x --json").lines[0] == {
        "channel": "x",
        "id": "a",
        "value": "9",
        "premises": "new",
        "active": True,
    }


def test_every_event_and_view_can_be_shown(tmp_path, run):
    demo = upheld.demo(tmp_path / "demo", quiet=True)
    for event in range(1, demo.position + 1):
        assert run(f"explain --event {event} --ledger {demo.bundle}").out.startswith(str(event))
    sizes = {"observations": 413, "premises": 2, "audits": 2, "draws": 413, "budget": 3, "decisions": 6, "cases": 6}
    assert {name: len(run(f"view {name} --ledger {demo.bundle} --json").lines) for name in sizes} == sizes


def test_the_log_follows_a_live_ledger(engines):
    following = engines.log(kind="revoke", follow=True)
    for name in ("old", "new"):
        engines.revoke(name, reason="test")
        assert next(following).name == name
