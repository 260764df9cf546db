"""Recorded responses, decided again under the revocations and the provenance that came later."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from upheld.ledger.columns import Array, unpack
from upheld.projections.gates.admission import first_failures
from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.origins import Counting
from upheld.projections.gates.policy import Policy
from upheld.projections.gates.view import ANSWERS, Assignment, Correction, GateView, premises_of
from upheld.projections.state import State
from upheld.replay.cases import Recorded, recorded_cases
from upheld.replay.history import History


class Revocation(NamedTuple):
    position: int
    premise: str


class Lapse(NamedTuple):
    """The revocation of a premise that a required monitor rests on."""

    position: int


class Fall(NamedTuple):
    """The edit that undid these receipts of required claims."""

    position: int
    receipts: frozenset[int]


Edit: TypeAlias = Assignment | Correction | Revocation | Lapse | Fall


class Changed(NamedTuple):
    event: int
    gate: str
    case: str
    was: str
    now: str
    blame: int


def _provenance(gate: GateView) -> list[Edit]:
    return [*gate.assignments, *gate.corrections]


def _lapses(today: State, requires: Iterable[str]) -> list[Lapse]:
    premises = {
        each for name in requires if name in today.monitors for each in today.monitors[name].definition.premises
    }
    return [Lapse(today.revoked[name].position) for name in premises & today.revoked.keys()]


def later_edits(today: State, gate: GateView, recorded: Recorded) -> list[Edit]:
    """In order. No assignment or revocation falls among the cases' own events, since they share a policy."""
    first, policy = int(recorded.events[0]), recorded.policy
    edits: list[Edit] = [each for each in _provenance(gate) if each.position > first]
    lost = [name for name in premises_of(policy.gate) if name in today.revoked and name not in policy.revoked]
    edits += [Revocation(today.revoked[name].position, name) for name in lost]
    edits += _lapses(today, (name for name in policy.gate.requires if name not in recorded.unmet))
    return sorted(edits, key=lambda each: each.position)


def fused_after(recorded: Recorded, edits: Sequence[Edit], counting: Counting = None) -> tuple[Fusion, Array]:
    """The cases fused as if the edits had come first, and each one's first failing rule."""
    batch, policy = recorded.batch, recorded.policy
    parents, revoked, unmet = dict(policy.parents), set(policy.revoked), np.full(len(batch), bool(recorded.unmet))
    for edit in edits:
        match edit:
            case Assignment() if edit.parents:
                parents[edit.source] = edit.parents
            case Correction():
                listed = np.isin(recorded.numbers, unpack(edit.cases)) if edit.cases else True
                batch = batch.with_parents(edit.source, edit.parents, (recorded.events < edit.position) & listed)
            case Revocation():
                revoked.add(edit.premise)
            case Lapse():
                unmet[:] = True
            case Fall():
                unmet |= np.isin(
                    recorded.events, [at for at, cited in recorded.receipts.items() if edit.receipts & {*cited}]
                )
    fusion = Fusion(Policy(policy.gate, parents, revoked) if edits else policy, batch, counting)
    return fusion, first_failures(fusion, unmet)


def _outcomes(policy: Policy, actions: Array, rules: Array) -> Array:
    """The index of each response, and past those, of each released action."""
    answers = np.array([ANSWERS.index(each) for each in policy.answers])
    return np.where(rules < 0, len(ANSWERS) + actions, answers[rules])


def _outcomes_after(recorded: Recorded, edits: Sequence[Edit]) -> Array:
    fusion, rules = fused_after(recorded, edits)
    return _outcomes(recorded.policy, fusion.actions, rules)


def changed_responses(history: History, today: State, fallen: Mapping[int, int]) -> Iterator[Changed]:
    """`fallen` maps each receipt that no longer holds to the edit that undid it."""
    for name, gate in today.gates.items():
        premises = {each for revision in gate.revisions for each in premises_of(revision.definition)}
        positions = [each.position for each in _provenance(gate)]
        positions += [today.revoked[each].position for each in premises & today.revoked.keys()]
        if requires := {each for revision in gate.revisions for each in revision.definition.requires}:
            positions += [*fallen.values(), *(each.position for each in _lapses(today, requires))]
        for recorded in recorded_cases(history, today, name, max(positions)) if positions else ():
            cited = {each for receipts in recorded.receipts.values() for each in receipts if each in fallen}
            falls = [
                Fall(at, frozenset(each for each in cited if fallen[each] == at))
                for at in {*map(fallen.__getitem__, cited)}
            ]
            if edits := sorted([*later_edits(today, gate, recorded), *falls], key=lambda each: each.position):
                yield from _changed(recorded, edits)


def _changed(recorded: Recorded, edits: Sequence[Edit]) -> Iterator[Changed]:
    """The edit to blame is the last that moved a response away from the record."""
    was, now = _outcomes(recorded.policy, recorded.actions, recorded.rules), _outcomes_after(recorded, edits)
    if not len(rows := np.flatnonzero(was != now)):
        return
    recorded, was, now = recorded.take(rows), was[rows], now[rows]
    blame = np.zeros(len(rows), dtype=np.int64)
    for count in range(1, len(edits)):
        blame[_outcomes_after(recorded, edits[:count]) == was] = count
    gate = recorded.policy.gate
    for event, case, before, after, edit in zip(recorded.events.tolist(), recorded.batch.ids, was, now, blame.tolist()):
        old, new = (ANSWERS[code] if code < len(ANSWERS) else "admit" for code in (before, after))
        said = f"admit {gate.actions[after - len(ANSWERS)]}" if old == new else new
        yield Changed(event, gate.name, case, old, said, edits[edit].position)
