"""How gate events change the state. Responses are counted here and recomputed by the verifier."""

from __future__ import annotations

from typing import TYPE_CHECKING

from upheld.ledger.chain import Header
from upheld.ledger.columns import unpack
from upheld.ledger.events import Assign, Cases, Gate
from upheld.projections.gates.view import Assignment, GateView

if TYPE_CHECKING:
    from upheld.projections.state import State


def declare_gate(state: State, header: Header, body: Gate) -> None:
    view = state.gates.get(body.name)
    if view is None:
        state.require_new_name(body.name, "gate")
        state.gates[body.name] = GateView(body, header.position)
    else:
        view.definition, view.position, view.retired = body, header.position, False
        view.revision += 1


def assign(state: State, header: Header, body: Assign) -> None:
    state.gate(body.gate).assignments[body.source] = Assignment(header.position, body.parents)


def record_cases(state: State, header: Header, body: Cases) -> None:
    view = state.gate(body.gate)
    for rule in unpack(body.rules).tolist():
        view.cases += 1
        view.responses["admit" if rule < 0 else view.definition.rules[rule].otherwise] += 1
