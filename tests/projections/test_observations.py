"""A channel's columns against a plain set of records."""

import random

import numpy as np
import pytest

from upheld.ledger.columns import pack
from upheld.ledger.events import Channel
from upheld.projections.observations import CLASH, Observations

SUPPORTS = [("a",), ("b",), ("a", "c")]


@pytest.mark.parametrize("seed", range(30))
def test_edits_in_any_order_and_size_give_the_values_that_a_set_of_records_gives(seed):
    chance, size, records, revoked = random.Random(seed), 40, set(), {}
    observations = Observations(Channel("x", "all", "number", (), -1, 1, 0))
    for step in range(1, 80):
        subjects = sorted(chance.sample(range(size), chance.choice([1, 1, 3, 25])))
        match chance.choice(["observe"] * 3 + ["retract", "toggle", "grow", "read"]), chance.choice(SUPPORTS):
            case "observe", support if revoked.keys().isdisjoint(support):
                values = [chance.choice([-1, 1, 1, 1]) for _ in subjects]
                observations.observe(support, pack(subjects), pack(values), size)
                records |= {(subject, support, value) for subject, value in zip(subjects, values)}
            case "retract", support:
                premise = chance.choice([None, *support])
                observations.retract(pack(subjects), premise, size)
                records = {each for each in records if each[0] not in subjects or premise not in (None, *each[1])}
            case "toggle", support:
                revoked = dict.fromkeys(revoked.keys() ^ {support[-1]})
            case "grow", _:
                size += 3
            case "read", _:
                observations.settle(size, revoked, step)
                _, supports, values = observations.entries(np.arange(size))
                for subject in range(size):
                    active = {v for s, support, v in records if s == subject and revoked.keys().isdisjoint(support)}
                    known = {values[subject]} if observations.active[supports[subject]] else set()
                    assert ({-1, 1} if supports[subject] == CLASH else known) == active
