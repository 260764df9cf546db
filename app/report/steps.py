"""The history that the page steps through. Every step is a real past state, decided anew."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from msgspec import Struct

from upheld.ledger.chain import Log
from upheld.ledger.errors import Refused
from upheld.projections.state import State
from upheld.replay.decisions import decide
from upheld.replay.entries import EDITS, Entry, entries, entry_of
from upheld.replay.history import History
from upheld.replay.landmarks import Walk
from upheld.replay.progress import progress
from upheld.replay.timeline import claim_history, spread
from upheld.replay.withdrawals import Outcome, outcome_of
from upheld.replay.wording import range_text, rounded, when
from upheld.report.graph import Graph
from upheld.report.tracks import Look, Track

MOST_STEPS = 60
_REVISABLE = frozenset({"claim", "gate"})


class Standing(NamedTuple):
    outcome: Outcome
    operator: str
    threshold: Fraction


class Steps(Struct, frozen=True):
    """`entries` holds each step's last event. A claim has no standing before it is declared, or while retired."""

    commands: int
    edits: list[Entry]
    entries: list[Entry]
    standings: dict[str, list[Standing | None]]
    caption: Track
    risk: Track
    readings: dict[str, Track]
    graph: Graph

    @property
    def positions(self) -> list[int]:
        return [entry.position for entry in self.entries]


def _survey(log: Log, position: int) -> tuple[list[Entry], list[int], list[int]]:
    """The edits, where commands end, and where those with edits do. Declaring a claim or gate again is an edit."""
    edits, ends, edited, declared = list[Entry](), list[int](), list[int](), set[str]()
    for event in progress(log.events(0, position), position, "reading", "events"):
        header = event.header
        if header.kind in EDITS or header.kind in _REVISABLE:
            entry = entry_of(event, event.body())
            if header.kind in EDITS or entry.name in declared:
                edits.append(entry)
            else:
                declared.add(entry.name)
        if header.ends_command:
            if edits and edits[-1].position > ends[-1]:
                edited.append(header.position)
            ends.append(header.position)
    return edits, ends, edited


def _positions(history: History, claims: Sequence[str], ends: list[int], edited: list[int]) -> list[int]:
    """Every command's end. If those are too many: where the claims change, then edits, then an even spread."""
    if len(ends) <= MOST_STEPS:
        return ends
    changes = claim_history(history, ends[-1], claims, MOST_STEPS * 2 // 3)
    chosen = {ends[0], ends[-1], *(point.position for points in changes.values() for point in points)}
    for tier, share in ((edited, 2), (ends, 1)):
        chosen.update(spread([end for end in tier if end not in chosen], (MOST_STEPS - len(chosen)) // share))
    return sorted(chosen)


def walk(history: History, position: int, claims: Sequence[str]) -> Steps:
    edits, ends, edited = _survey(history.log, position)
    positions, states = _positions(history, claims, ends, edited), Walk(history)
    steps = Steps(len(ends), edits, [], {name: [] for name in claims}, Track(), Track(), defaultdict(Track), Graph())
    for step, at in enumerate(progress(positions, len(positions), "deciding", "steps")):
        state, (entry,) = states.to(at), entries(history.log, at - 1, at, (), (), ())
        steps.entries.append(entry)
        did = " ".join(filter(None, [entry.kind, entry.name, entry.detail and f"({entry.detail})", entry.reason]))
        caption = f"Event {at:,}, {when(entry.time)}, by {entry.actor}: {did}"
        steps.caption.show(step, Look("now" if at == position else "past", caption))
        spent = f"{rounded(state.spent, 1)} spent, {rounded(state.risk_left, -1)} left of {rounded(state.risk)}"
        steps.risk.show(step, Look("live", spent))
        _record_claims(steps, step, state)
    return steps


def _record_claims(steps: Steps, step: int, state: State) -> None:
    """The graph also gets the claims that gates require, so that it can tell which gates hold."""
    required = [name for gate in state.gates.values() for name in gate.definition.requires]
    receipts, verdicts, standings = {}, dict[str, str](), {}
    for name in dict.fromkeys([*steps.standings, *required]):
        if (view := state.claims.get(name)) is None:
            continue
        look = Look("retired", "retired")
        if not view.retired:
            claim, outcome = view.definition, outcome_of(state, name)
            standings[name] = Standing(outcome, claim.operator, claim.threshold)
            limit = f"{claim.operator} {rounded(claim.threshold, digits=9)}"
            look = Look(outcome.verdict, f"{outcome.verdict} {range_text(outcome.low, outcome.high)}, needs {limit}")
            with suppress(Refused):
                receipts[name] = decide(state, name)
        steps.readings[name].show(step, look)
        verdicts[name] = look.state
    for name, history in steps.standings.items():
        history.append(standings.get(name))
    steps.graph.record(step, state, receipts, verdicts)
