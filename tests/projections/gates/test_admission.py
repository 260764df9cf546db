"""The paper's example and its Table 3, and each other rule and convention."""

import itertools
import json

import pytest

ACTIONS = ["normal", "slow", "hold", "retreat", "urgent"]
SURE = [0.92, 0.02, 0.02, 0.02, 0.02]
names = map(str, itertools.count())


def respond(book, opinions, parents="xyy", context=None, **gate):
    """`parents` has a letter for each of language, geometry and risk."""
    sources = {name: {"parents": parent} for name, parent in zip(("language", "geometry", "risk"), parents)}
    book.declare({"gates": {"g": {"actions": ACTIONS, "threshold": 0.2, "sources": sources} | gate}})
    listed = [
        {"source": name, **({} if each.keys() & {"vote", "evidence"} else {"p": SURE}), **each}
        for name, each in opinions.items()
    ]
    return book.gate("g", {"case": next(names), "opinions": listed, "context": context})[0]


ALL = {"language": {}, "geometry": {}, "risk": {}}


def test_the_papers_example_record(book, data):
    record = json.loads((data / "pact_reference" / "source_record.json").read_text())
    actions = list(record["sources"]["language"]["probabilities"])
    opinions = {
        name: {"p": each["probabilities"], "quality": each["quality"]} for name, each in record["sources"].items()
    }
    found = respond(book, opinions, actions=actions, scale=10)
    assert (found.action, found.origins) == ("hold_confirm", [["geometry", "risk"], ["language"]])
    figures = sum(found.budget.values()), found.score, found.posterior["hold_confirm"]
    assert figures == pytest.approx((15.99, 0.761791, 0.655074), abs=5e-7)
    explained = book.explain(gate="g", case=found.case)
    assert sum(each.offered for each in explained.kept) == pytest.approx(25)
    assert (explained.supporting_outputs, explained.supporting_origins) == (3, 2)


@pytest.mark.parametrize(
    ("supporting", "parents", "responses"),
    [
        ("l", "xyz", "admit admit admit"),
        ("lg", "xxz", "admit confirm confirm"),
        ("lg", "xyz", "admit confirm admit"),
        ("gr", "xyz", "admit confirm confirm"),
        ("lgr", "xxx", "confirm confirm confirm"),
        ("lgr", "xyy", "confirm confirm admit"),
        ("lgr", "xyz", "admit admit admit"),
    ],
)
def test_table_3_panel_b(book, supporting, parents, responses):
    opinions = {name: {} if name[0] in supporting else {"p": [0.19, 0.24, 0.19, 0.19, 0.19]} for name in ALL}
    presets = ("pact-unanimity", "pact-component-count", "pact-cross-role")
    assert [respond(book, opinions, parents, rules=each).response for each in presets] == responses.split()


def test_table_3_panel_a_gives_the_first_failure(book):
    stale, broken = {"context": {"stale": True}}, {"p": [0.9, 0.9, 0, 0, 0]}
    steps = [
        ({"language": stale}, "hold", "eligibility"),
        ({"language": stale, "geometry": {}, "other": broken | {"parents": ["z"]}}, "hold", "command"),
        ({"language": {}, "geometry": {}, "other": broken | {"parents": ["z"]}}, "fallback", "validity"),
        ({"language": {}, "geometry": {}}, "hold", "risk-support"),
        (ALL, "confirm", "unanimity"),
    ]
    for opinions, *expected in steps:
        found = respond(book, opinions, rules="pact-unanimity")
        assert [found.response, found.rule] == expected
    other = ALL | {"language": {"context": {"command": "wait"}}}
    assert respond(book, other, "xyz", {"command": "go"}, rules="pact-unanimity").rule == "command"
    assert respond(book, other, "xyz", {"command": "wait"}, rules="pact-unanimity").response == "admit"


@pytest.mark.parametrize("opinion", [{"p": [0.5, 0.5, 0, 0, 0]}, {"p": [0.2] * 5}, {"quality": 0}, {"conflict": 1}])
def test_tied_uniform_and_worthless_opinions_never_admit(book, opinion):
    assert respond(book, dict.fromkeys(ALL, opinion), "xyz", threshold=0, min_origins=1).response == "confirm"


@pytest.mark.parametrize(
    ("missing", "budget", "origins"),
    [("zero", 0, 1), ("exclude", 5, 1), ("remove", 10, 2), ("isolate", 10, 3)],
)
def test_a_missing_source_that_bridges_two_others(book, missing, budget, origins):
    found = respond(book, {"language": {}, "risk": {}}, ["x", ["x", "y"], "y"], missing=missing)
    assert (sum(found.budget.values()), len(found.origins)) == (pytest.approx(budget), origins)


def test_a_score_or_posterior_exactly_at_its_threshold_passes(book):
    votes = {name: {"vote": "slow", "quality": quality} for name, quality in zip(ALL, (0.1, 0.2, 0.7))}
    assert respond(book, votes, "xyz", threshold=0.5, min_posterior=0.6).response == "admit"
    assert respond(book, votes, "xyz", threshold="0.500000000000000001").rule == "score"
    assert respond(book, votes, "xyz", min_posterior="0.600000000000000001").rule == "score"


def test_a_prior_that_outweighs_the_evidence_is_never_released(book):
    found = respond(book, ALL, "xyz", threshold=0, prior_strength=100, base_rate={"slow": 0.75, "hold": 0.25})
    assert (found.action, found.response, found.posterior["hold"]) == ("slow", "confirm", pytest.approx(25.3 / 115))


@pytest.mark.parametrize(
    ("context", "seen", "rule"),
    [
        ({}, {}, "target-identity"),
        ({"target": "cup"}, {"target": "mug"}, "target-identity"),
        ({"target": "cup"}, {"target": "cup"}, "positive-change"),
        ({"target": "cup", "earlier_score": 0.75}, {"target": "cup"}, "positive-change"),
        ({"target": "cup", "earlier_score": 0.7}, {"target": "cup"}, None),
    ],
)
def test_target_identity_and_positive_change_withhold_until_a_reference_exists(book, context, seen, rule):
    rules = ["target-identity", {"kind": "positive-change", "otherwise": "confirm"}]
    assert respond(book, ALL | {"geometry": {"context": seen}}, "xyz", context, rules=rules).rule == rule


@pytest.mark.parametrize(
    "opinion",
    [
        {"p": [None, 1, 0, 0, 0]},
        {"p": [float("nan"), 1, 0, 0, 0]},
        {"p": [-0.1, 1.1, 0, 0, 0]},
        {"p": [0.5, 0.499998, 0, 0, 0]},
        {"p": [0.5, 0.5]},
        {"p": {"normal": 0.5, "fly": 0.5}},
        {"p": "normal"},
        {"vote": "fly"},
        {"vote": None},
        {"vote": "normal", "p": SURE},
        {"evidence": [5.1, 0, 0, 0, 0]},
        {"quality": None},
        {"quality": float("inf")},
        {"quality": 10**400},
        {"conflict": -1},
        {"conflict": True},
        {"source": "stranger", "parents": ["elsewhere"]},
    ],
)
def test_a_malformed_opinion_gives_fallback_and_replays_the_same(book, opinion):
    found = respond(book, ALL | {"risk": opinion}, "xyz")
    assert (found.response, found.rule) == ("fallback", "validity")
    assert book.verify().decisions == 1 and book.explain(gate="g", case=found.case).budget == found.budget
