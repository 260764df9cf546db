"""What a gate has answered, in sum."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.responses import Decided, Response
from upheld.projections.gates.view import GateView
from upheld.projections.state import State
from upheld.replay.cases import recorded_cases
from upheld.replay.history import History

_LATEST = 8


class Answered(NamedTuple):
    """Cases by the first rule that failed and by their number of origins, and the latest ones with their events."""

    view: GateView
    rules: list[tuple[str | None, int]]
    origins: list[tuple[int, int]]
    latest: list[tuple[int, Response]]


def answered(history: History, state: State, gate: str) -> Answered:
    rules, origins, latest = Counter[str | None](), Counter[int](), list[tuple[int, Response]]()
    for each in recorded_cases(history, state, gate):
        fusion = Fusion(each.policy, each.batch)
        for rule, count in zip(*np.unique(each.rules, return_counts=True)):
            rules[each.policy.rule_names[rule]] += int(count)
        origins.update(np.diff(fusion.layout.case_origins, append=len(fusion.layout.origin_slots)).tolist())
        decided, last = Decided(fusion, each.rules), range(len(each.batch))[-_LATEST:]
        latest = [*latest, *((int(each.events[case]), decided.response(case)) for case in last)][-_LATEST:]
    return Answered(state.gates[gate], rules.most_common(), sorted(origins.items()), latest[::-1])
