"""How gate events change the state. Responses are counted here, and recomputed by the verifier."""

from typing import NamedTuple

import numpy as np

from upheld.ledger.chain import Header
from upheld.ledger.columns import checked_length, view
from upheld.ledger.errors import Refused
from upheld.ledger.events import Assign, Cases, Gate
from upheld.projections.gates.limits import check_gate, check_names
from upheld.projections.gates.view import Assignment, Correction, GateView, Revision, premises_of
from upheld.projections.state import State, lookup


class Conditions(NamedTuple):
    """What a gate's responses depend on outside their cases, as `Cases` records it."""

    revoked: tuple[str, ...]
    unmet: tuple[str, ...]
    receipts: tuple[int, ...]


def conditions_of(state: State, gate: Gate) -> Conditions:
    """A required claim holds only by a recorded ADMIT that no change of evidence has followed."""
    unmet, receipts = [], []
    for name in gate.requires:
        if monitor := state.monitors.get(name):
            holds = not monitor.fired and state.supports(monitor.definition.premises)
        else:
            recorded = state.standing(name)
            holds = recorded is not None and recorded.verdict == "ADMIT"
            receipts += [recorded.position] if recorded else []
        unmet += [] if holds else [name]
    return Conditions(tuple(each for each in premises_of(gate) if each in state.revoked), tuple(unmet), tuple(receipts))


def gate_in_use(state: State, name: str) -> GateView:
    gate = state.gate(name)
    if gate.retired:
        raise Refused(f"gate {name!r} is retired; declare it again to use it")
    return gate


def declare_gate(state: State, header: Header, body: Gate) -> None:
    check_gate(body)
    state.require_premises(premises_of(body))
    for name in body.requires:
        lookup({**state.claims, **state.monitors}, name, "claim or monitor")
    if body.name not in state.gates:
        state.require_new_name(body.name, "gate")
    gate = state.gates.setdefault(body.name, GateView([]))
    before = {each.name: each.parents for revision in gate.revisions for each in revision.definition.sources}
    for source in body.sources:
        if gate.revisions and before.get(source.name, ()) != source.parents:
            gate.assignments.append(Assignment(header.position, source.name, source.parents))
    gate.revisions.append(Revision(header.position, body))
    gate.retired = False


def assign(state: State, header: Header, body: Assign) -> None:
    gate = state.gate(body.gate)
    if not body.parents or not body.reason.strip():
        raise Refused("an assignment needs parents and a reason; give them with --parents and --reason")
    check_names([body.source], "source")
    check_names(body.parents, "parent")
    if body.cases is None:
        gate.assignments.append(Assignment(header.position, body.source, body.parents))
    else:
        checked_length(body.cases, 0, gate.cases - 1, "a case")
        gate.corrections.append(Correction(header.position, body.source, body.parents, body.cases))


def record_cases(state: State, _header: Header, body: Cases) -> None:
    gate = gate_in_use(state, body.gate)
    definition = gate.definition
    if (body.revoked, body.unmet, body.receipts) != conditions_of(state, definition):
        raise Refused("the premises, claims and monitors that it cites did not stand as it says")
    count = checked_length(body.rules, -1, len(definition.rules) - 1, "a rule")
    if body.first != gate.cases or checked_length(body.actions, 0, len(definition.actions) - 1, "an action") != count:
        raise Refused("its cases are misnumbered")
    counted = zip(*np.unique(view(body.rules), return_counts=True)) if count != 1 else [(view(body.rules)[0], 1)]
    for rule, cases in counted:
        gate.responses["admit" if rule < 0 else definition.rules[rule].otherwise] += int(cases)
