"""Recorded cases: checking their responses, finding them by id, and reading them back."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct, field

from upheld.ledger.chain import Event, event_at
from upheld.ledger.columns import Array, unpack
from upheld.ledger.errors import Refused
from upheld.ledger.events import Cases
from upheld.projections.gates.admission import first_failures
from upheld.projections.gates.batch import Batch, joined, load, stored_ids
from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.policy import Policy, policy_of
from upheld.projections.gates.view import GateView
from upheld.projections.grouping import distinct, spans
from upheld.projections.state import Folded, State
from upheld.replay.history import History
from upheld.replay.progress import progress

_RECENT = 4096
_JOINED_NUMBERS = 1 << 18


class Recorded(NamedTuple):
    """Cases that were decided under one policy and one standing of its requirements, with each one's event."""

    policy: Policy
    unmet: tuple[str, ...]
    batch: Batch
    events: Array
    numbers: Array
    actions: Array
    rules: Array
    receipts: dict[int, tuple[int, ...]]

    def take(self, cases: Array) -> "Recorded":
        columns = {name: getattr(self, name)[cases] for name in ("events", "numbers", "actions", "rules")}
        return self._replace(batch=self.batch.take(cases), **columns)


def policy_at(gate: GateView, position: int, revoked: tuple[str, ...]) -> Policy:
    return policy_of(gate.definition_at(position), gate.assigned_at(position), revoked)


def check_cases(state: State, body: Cases) -> int:
    """Recompute the responses of the event that the state has just taken in, and count them."""
    policy = policy_at(state.gates[body.gate], state.position, body.revoked)
    batch = load(policy.gate, body.opinions)
    actions, rules = unpack(body.actions), unpack(body.rules)
    if not 0 < len(batch) == len(rules):
        raise Refused("it does not hold one response for each case")
    fusion = Fusion(policy, batch)
    wrong = (fusion.actions != actions) | (first_failures(fusion, bool(body.unmet)) != rules)
    if wrong.any():
        raise Refused(f"the opinions of case {batch.ids[wrong.argmax()]!r} do not give the response that it records")
    return len(batch)


def _keys(ids: bytes) -> Array:
    """Sixty-four bits for each NUL-ended id. Equal keys only suggest equal ids."""
    forward, backward = ids[:-1].split(b"\0"), ids[-2::-1].split(b"\0")
    high, low = (np.fromiter(map(crc32, each), np.uint32, len(forward)) for each in (forward, backward))
    keys: Array = high.astype(np.uint64) << np.uint64(32) | low[::-1]
    return keys


class Index(Struct):
    """One gate's events and the number of each one's first case; then its cases by key, and its latest by id."""

    events: list[int] = field(default_factory=list)
    firsts: list[int] = field(default_factory=list)
    runs: list[tuple[Array, Array]] = field(default_factory=list)
    recent: dict[str, int] = field(default_factory=dict)

    def add(self, position: int, body: Cases) -> None:
        self.events.append(position)
        self.firsts.append(body.first)
        ids, first = body.opinions.ids, body.first
        if len(self.recent) + ids.count(0) < _RECENT:
            self.recent.update((name, number) for number, name in enumerate(stored_ids(body.opinions), first))
            return
        ids, first, self.recent = "\0".join([*self.recent, ""]).encode() + ids, first - len(self.recent), {}
        keys = _keys(ids)
        numbers = (order := np.argsort(keys)) + first
        keys = keys[order]
        while self.runs and len(self.runs[-1][0]) < 2 * len(keys):  # Runs halve in size, so they are few.
            keys, numbers = map(np.concatenate, zip(self.runs.pop(), (keys, numbers)))
            keys, numbers = keys[order := np.argsort(keys, kind="stable")], numbers[order]
        self.runs.append((keys, numbers))

    def suspects(self, ids: Sequence[str]) -> list[int]:
        """The numbers of the recorded cases that may have one of these ids."""
        found = [self.recent[name] for name in ids if name in self.recent] if self.recent else []
        if self.runs and ids:
            wanted = np.sort(_keys("\0".join([*ids, ""]).encode(errors="replace")))
            for keys, numbers in self.runs:
                starts = keys.searchsorted(wanted)
                if len(hits := np.flatnonzero(keys.take(starts, mode="clip") == wanted)):
                    counts = keys.searchsorted(wanted[hits], "right") - starts[hits]
                    found += numbers[spans(starts[hits], counts)].tolist()
        return found


class _Indices(Folded):
    gates: dict[str, Index] = field(default_factory=dict)


def _fold(view: _Indices, event: Event) -> None:
    if event.header.kind == "cases" and isinstance(body := event.body(), Cases):
        if body.gate not in view.gates:
            view.gates[body.gate] = Index()
        view.gates[body.gate].add(event.header.position, body)


def _index(history: History, state: State, gate: str) -> Index:
    """It may reach past the state. Hold the history's lock."""
    if not state.gate(gate).cases:
        return Index()
    return history.view("cases", _Indices, _fold).reaching(state.position).gates[gate]


def recorded_cases(history: History, state: State, gate: str, before: int | None = None) -> Iterator[Recorded]:
    """All of a gate's cases, in order; or those recorded before a position."""
    events = _index(history, state, gate).events
    events = events[: bisect_right(events, min(state.position, before or state.position))]
    return _read(history, state.gates[gate], progress(events, len(events), "reading cases", "events"))


def cases_named(history: History, state: State, gate: str, ids: Sequence[str]) -> Iterator[Recorded]:
    """The recorded cases that have one of these ids."""
    index = _index(history, state, gate)
    if suspects := index.suspects(ids):
        numbers, wanted = distinct(np.array(suspects)), set(ids)
        numbers = numbers[numbers < state.gates[gate].cases].tolist()
        events = dict.fromkeys(index.events[bisect_right(index.firsts, number) - 1] for number in numbers)
        for recorded in _read(history, state.gates[gate], events):
            if rows := [row for row, name in enumerate(recorded.batch.ids) if name in wanted]:
                yield recorded.take(np.array(rows))


def _read(history: History, gate: GateView, events: Iterable[int]) -> Iterator[Recorded]:
    """Small events that were decided alike are joined, since fusing many cases costs little more than one."""

    def bodies() -> Iterator[tuple[tuple[Policy, tuple[str, ...], int], int, Cases]]:
        size = 0
        for position in events:
            body = event_at(history.log, position).body()
            assert isinstance(body, Cases)
            size += len(body.opinions.numbers) // 8 + len(gate.definition.sources)
            yield (policy_at(gate, position, body.revoked), body.unmet, size // _JOINED_NUMBERS), position, body

    for (policy, unmet, _), run in groupby(bodies(), key=lambda each: each[0]):
        alike = {position: body for _, position, body in run}
        batches = [load(policy.gate, body.opinions) for body in alike.values()]
        counts = np.array([len(each) for each in batches])
        yield Recorded(
            policy,
            unmet,
            joined(batches),
            np.repeat(list(alike), counts),
            spans(np.array([body.first for body in alike.values()]), counts),
            np.concatenate([unpack(body.actions) for body in alike.values()]),
            np.concatenate([unpack(body.rules) for body in alike.values()]),
            {position: body.receipts for position, body in alike.items()},
        )
