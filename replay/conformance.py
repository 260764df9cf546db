"""The checks that cost too much for every replay, and that `verify` makes on each event.

Each is made just after the fold has taken the event in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from upheld.ledger import events
from upheld.ledger.chain import newer
from upheld.ledger.columns import unpack
from upheld.ledger.errors import Refused
from upheld.ledger.receipts import Receipt
from upheld.projections.audits.design import check_design
from upheld.projections.audits.evidence import draws_of
from upheld.projections.regions.judge import METHOD, judge, verdict_on
from upheld.projections.state import State
from upheld.projections.statements import parse_claim, parse_relation
from upheld.replay.cases import check_cases


class Conformance:
    """`checks` gives, by kind of body, the layer that answers for it and a check that raises Refused."""

    def __init__(self) -> None:
        self.decisions = self.cases = 0
        self._ids: int | None = None
        self.checks: dict[type, tuple[str, Callable[[State, Any], None]]] = {
            events.Ids: ("rules", self._count_ids),
            events.Subjects: ("rules", lambda _, body: self._match_ids(body.count)),
            events.Outcomes: ("rules", lambda _, body: self._match_ids(len(unpack(body.values)))),
            events.Claim: ("rules", _check_claim),
            events.Relation: ("rules", _check_relation),
            events.Audit: ("audits", _check_audit),
            events.Draw: ("audits", _check_draw),
            Receipt: ("decisions", self._check_decision),
            events.Cases: ("decisions", self._check_cases),
        }

    def _count_ids(self, _state: State, body: events.Ids) -> None:
        self._ids = body.ids.count(0)

    def _match_ids(self, rows: int) -> None:
        ids, self._ids = self._ids, None
        if ids not in (None, rows):
            raise Refused(f"it has {rows} rows but {ids} ids")

    def _check_decision(self, state: State, receipt: Receipt) -> None:
        check_receipt(state, receipt)
        self.decisions += 1

    def _check_cases(self, state: State, body: events.Cases) -> None:
        self.cases += check_cases(state, body)


def _check_claim(state: State, body: events.Claim) -> None:
    if parse_claim(state, body.name, body.text, body.requires, body.population) != body:
        raise Refused("its text does not say what its stored form says")


def _check_relation(state: State, body: events.Relation) -> None:
    if (
        not body.text
        or parse_relation(state, body.name, body.text, body.target is not None, body.where_text, body.premises) != body
    ):
        raise Refused("its text does not say what its stored form says")


def _check_audit(state: State, body: events.Audit) -> None:
    check_design(state, body, state.audits[body.name].frame(body.size))


def _check_draw(state: State, body: events.Draw) -> None:
    audit = state.audit(body.audit)
    if not np.array_equal(draws_of(state, audit).first(len(audit.drawn)), audit.drawn):
        raise Refused(f"audit {body.audit!r} drew other subjects than its seed gives")


def check_receipt(state: State, receipt: Receipt) -> None:
    """The receipt may say less than its proof shows, and never more."""
    if receipt.method != METHOD:
        raise newer(f"the decision on {receipt.claim!r} ({receipt.method})")
    claim = state.claim(receipt.claim).definition
    found = judge(state, claim, receipt.proof)
    low_fits = receipt.low is None or (found.low is not None and receipt.low <= found.low)
    high_fits = receipt.high is None or (found.high is not None and receipt.high >= found.high)
    if not (low_fits and high_fits):
        raise Refused("its range is narrower than its certificates justify")
    is_proved = receipt.verdict == found.verdict == verdict_on(claim, receipt.low, receipt.high)
    if receipt.verdict != "OPEN" and not is_proved:
        raise Refused(f"its proof does not give {receipt.verdict}")
    conflict_fits = ("conflict" in receipt.reasons) == ("conflict" in found.reasons)
    if (receipt.verdict == "OPEN") != bool(receipt.reasons) or not conflict_fits:
        raise Refused("its reasons do not fit its proof")
    if not set(found.premises) <= set(receipt.premises) or found.audits != receipt.audits:
        raise Refused("it does not list the premises and audits that it rests on")
