"""Properties of fusion and of the default rules, on seeded random cases."""

import random
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import astuple

from tests.projections.gates.oracle import ACTIONS, decide, random_case, random_gate, random_opinion

PREMISES = {f"p{at}": "holds" for at in range(6)}


@pytest.fixture(params=range(6))
def seeded(request, book):
    chance = random.Random(request.param)
    gate = random_gate(chance)
    book.declare({"premises": PREMISES, "gates": {"g": gate}})
    return chance, gate, [random_case(chance, gate, at) for at in range(300)]


def answers(book, cases, tag, change=lambda opinions: opinions, gate="g"):
    return book.gate(gate, [{"case": f"{tag}{each['case']}", "opinions": change(each["opinions"])} for each in cases])


def numbers(responses):
    return [astuple(each)[1:] for each in responses]


def vector(masses):
    return np.array(list(masses.values()))


def test_responses_are_those_of_exact_arithmetic_singly_in_bulk_and_replayed(book, seeded):
    _, gate, cases = seeded
    for revoked in ((), ("p1",)):
        for name in revoked:
            book.revoke(name, reason="test")
        found = answers(book, cases, revoked)
        assert [(each.response, each.rule, each.action, [*each.budget.values()], each.origins) for each in found] == [
            decide(gate, case, revoked) for case in cases
        ]
        assert revoked or len(Counter(each.rule for each in found)) > 1
        assert numbers(answers(book, [case], f"one{revoked}")[0] for case in cases[:30]) == numbers(found[:30])
        assert answers(book, cases, revoked) == found
    assert book.verify().decisions == 660


@pytest.mark.parametrize("seed", range(3))
def test_large_batches_of_few_sources_are_answered_as_exact_arithmetic_answers_them(book, seed):
    chance = random.Random(seed)
    gate = random_gate(chance, sources=3)
    book.declare({"premises": PREMISES, "gates": {"g": gate}})
    cases = [random_case(chance, gate, at) for at in range(1200)]
    found = answers(book, cases, "")
    assert [(each.response, each.rule, each.action, [*each.budget.values()], each.origins) for each in found] == [
        decide(gate, case, ()) for case in cases
    ]


def test_copies_order_and_names_change_nothing_to_the_bit(book, seeded):
    chance, gate, cases = seeded
    for opinion in (each for case in cases for each in case["opinions"]):
        opinion |= {"p": np.random.default_rng(chance.getrandbits(32)).dirichlet([1, 1, 1]), "quality": chance.random()}
    found = numbers(answers(book, cases, ""))
    for copies in (8, 32):
        assert (
            numbers(answers(book, cases[:50], f"{copies}-", lambda each, n=copies: each + each[:1] * n)) == found[:50]
        )
    assert numbers(answers(book, cases, "shuffled", lambda each: chance.sample(each, len(each)))) == found
    names = dict(zip(gate["sources"], "zyxwv"))
    book.declare({"gates": {"h": gate | {"sources": {names[name]: each for name, each in gate["sources"].items()}}}})
    renamed = answers(
        book, cases, "", lambda opinions: [each | {"source": names[each["source"]]} for each in opinions], "h"
    )
    assert [each[:5] for each in numbers(renamed)] == [each[:5] for each in found]


def test_a_further_opinion_silence_or_a_revocation_never_turns_into_an_admission(book, seeded):
    chance, gate, cases = seeded
    for opinion in (each for case in cases for each in case["opinions"]):
        opinion.pop("parents", None)
    withheld = [
        case for case, each in zip(cases, answers(book, cases, "")) if each.response != "admit" and case["opinions"]
    ]

    def further(opinions):
        return [
            *opinions,
            random_opinion(chance, chance.choice(opinions)["source"], chance.randrange(3)) | {"parents": []},
        ]

    later = answers(book, withheld, "further", further)
    for name, source in gate["sources"].items():
        later += answers(
            book, withheld, name, lambda opinions, n=name: [each for each in opinions if each["source"] != n]
        )
        book.revoke(source["premises"][0], reason="test")
        later += answers(book, withheld, f"revoked {name}")
        book.restore(source["premises"][0], reason="test")
    assert withheld and "admit" not in {each.response for each in later}


def test_joining_an_origin_lowers_the_budget_within_the_bounds_of_corollary_2(book, seeded):
    chance, gate, cases = seeded

    def joined(opinions):
        return [*opinions, random_opinion(chance, "newcomer", 0) | {"parents": gate["sources"]["s0"]["parents"]}]

    for before, after in zip(answers(book, cases, ""), answers(book, cases, "joined", joined)):
        lost = vector(before.budget) - vector(after.budget)
        assert (lost >= 0).all() and after.score <= before.score
        assert abs(vector(after.posterior) - vector(before.posterior)).sum() <= 2 * lost.sum() / 3 + 1e-12


def test_moving_the_evidence_stays_within_theorem_1_and_the_stated_margins(book):
    random, parents = np.random.default_rng(0), {"a": "x", "b": "x", "c": "y"}
    sources = {name: {"parents": parent} for name, parent in parents.items()}
    book.declare({"gates": {"g": {"actions": ACTIONS, "threshold": 0.55, "sources": sources}}})
    inside = 0
    for at in range(150):
        evidence = random.uniform(0, 1.5, (3, 3))
        moved = np.clip(evidence + random.normal(0, 0.02 * (1 + at % 9), (3, 3)), 0, 3)
        before, after = book.gate(
            "g",
            [
                {
                    "case": f"{tag}{at}",
                    "opinions": [{"source": name, "evidence": row} for name, row in zip(parents, each)],
                }
                for tag, each in (("", evidence), ("moved", moved))
            ],
        )
        shift = abs(moved - evidence)
        delta, totals = (
            shift[:2].max(axis=0).sum() + shift[2].sum() + 1e-9,
            [3 + sum(e.budget.values()) for e in (before, after)],
        )
        assert abs(vector(after.budget) - vector(before.budget)).sum() <= delta
        assert abs(vector(after.posterior) - vector(before.posterior)).sum() <= 2 * delta / max(totals)
        assert abs(after.score - before.score) <= 3 * delta / np.prod(totals)
        margins = book.explain(gate="g", case=str(at))
        assert delta >= margins.action_margin or after.action == before.action
        assert delta >= margins.score_margin or (after.rule == "score") == (before.rule == "score")
        inside += delta < min(margins.action_margin, margins.score_margin)
    assert inside > 3


def partitions(items):
    if not items:
        yield frozenset()
        return
    for rest in partitions(items[1:]):
        for part in (*rest, frozenset()):
            yield rest - {part} | {part | {items[0]}}


def test_coarsening_never_raises_the_budget_on_any_merge_of_six_sources(book):
    book.declare({"gates": {"g": {"actions": ACTIONS, "threshold": 0.5}}})
    every, shares = list(partitions("abcdef")), dict(zip("abcdef", np.random.default_rng(0).dirichlet([1, 1, 1], 6)))
    cases = [
        {"case": at, "opinions": [{"source": s, "p": shares[s], "parents": [min(part)]} for part in each for s in part]}
        for at, each in enumerate(every)
    ]
    budgets = {each: vector(found.budget) for each, found in zip(every, book.gate("g", cases))}
    merges = [(each, each - {a, b} | {a | b}) for each in every for a in each for b in each if min(a) < min(b)]
    assert (len(every), len(merges)) == (203, 856)
    assert all((budgets[coarse] < budgets[fine]).all() for fine, coarse in merges)
