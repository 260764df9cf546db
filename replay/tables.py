"""Views as tables: observations with their support, premises, audits, draws, the budget, decisions and cases."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from fractions import Fraction
from itertools import islice, repeat
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import astuple

from upheld.ledger.chain import event_at
from upheld.ledger.receipts import Receipt
from upheld.projections.channels import spell
from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.responses import COLUMNS, Decided
from upheld.projections.state import State, lookup
from upheld.replay.cases import recorded_cases
from upheld.replay.history import History
from upheld.replay.ids import subject_names
from upheld.replay.landmarks import landmarks
from upheld.replay.status import AuditStatus, audit_status
from upheld.replay.wording import Readable, columns, counted, moment, rounded, when

Rows: TypeAlias = Iterable[Sequence[object]]
_SHOWN = 40


class ViewTable(dict[str, list[Any]], Readable):
    """Columns by name, which `polars.DataFrame` and `pandas.DataFrame` take as they are."""

    @property
    def size(self) -> int:
        return len(next(iter(self.values())))

    def rows(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self, row)) for row in zip(*self.values()))

    def __str__(self) -> str:
        def cell(name: str, value: object) -> object:
            if isinstance(value, Fraction | float):
                return rounded(Fraction(value), {"low": -1, "high": 1}.get(name, 0))
            return "" if value is None else when(value) if isinstance(value, datetime) else value

        shown = columns([list(self), *(list(map(cell, self, row)) for row in islice(zip(*self.values()), _SHOWN))])
        return shown + f"\nand {counted(self.size - _SHOWN, 'more row')}; -o or --json gives all" * (self.size > _SHOWN)


def _chosen(things: Mapping[str, object], of: str | None, kind: str) -> list[str]:
    if of is not None:
        lookup(things, of, kind)
    return list(things) if of is None else [of]


def _observations(history: History, state: State, of: str | None) -> Rows:
    for name in _chosen(state.channels, of, "channel"):
        held = state.observations(name)
        population = state.populations[held.channel.population]
        records = held.records(np.arange(population.size))
        subjects, supports, values = records[:, records[0].argsort(kind="stable")]
        ids = subject_names(history, held.channel.population, population.id_events, subjects)
        premises = list(map(",".join, held.supports))
        texts = {value: spell(held.channel, value) for value in set(values.tolist())}
        for subject, value, support, active in zip(
            ids, values.tolist(), supports.tolist(), held.active[supports].tolist()
        ):
            yield name, subject, texts[value], premises[support], active


def _premises(_history: History, state: State, of: str | None) -> Rows:
    for name in _chosen(state.premises, of, "premise"):
        edit = state.revoked.get(name)
        yield name, state.premises[name], *((edit.position, edit.actor, edit.reason) if edit else (None,) * 3)


def _audits(_history: History, state: State, of: str | None) -> Rows:
    return (astuple(audit_status(state, state.audits[name])) for name in _chosen(state.audits, of, "audit"))


def _draws(history: History, state: State, of: str | None) -> Rows:
    for name in _chosen(state.audits, of, "audit"):
        population, drawn = state.audits[name].definition.population, state.audits[name].drawn
        ids = subject_names(history, population, state.populations[population].id_events, drawn)
        yield from ((name, number, subject) for number, subject in enumerate(ids, 1))


def _budget(_history: History, state: State, _of: str | None) -> Rows:
    yield from (("audit", name, each.risk) for name, each in state.audits.items())
    yield from (("monitor", name, each.definition.risk) for name, each in state.monitors.items())
    yield "left", None, state.risk_left


def _decisions(history: History, state: State, of: str | None) -> Rows:
    claims = set(_chosen(state.claims, of, "claim"))
    for event in (
        event_at(history.log, each.position) for each in landmarks(history, state.position) if each.kind == "decision"
    ):
        if isinstance(body := event.body(), Receipt) and body.claim in claims:
            said = body.claim, body.verdict, body.low, body.high, ",".join(body.premises), ",".join(body.audits)
            yield event.header.position, moment(event.header.time_us), *said


def _cases(history: History, state: State, of: str | None) -> Rows:
    for gate in _chosen(state.gates, of, "gate"):
        for each in recorded_cases(history, state, gate):
            found = Decided(Fusion(each.policy, each.batch), each.rules).columns()
            yield from zip(repeat(gate), each.events.tolist(), *found)


VIEWS: dict[str, tuple[Sequence[str], Callable[[History, State, str | None], Rows]]] = {
    "observations": (("channel", "id", "value", "premises", "active"), _observations),
    "premises": (("premise", "statement", "revoked_at", "revoked_by", "reason"), _premises),
    "audits": (AuditStatus.__struct_fields__, _audits),
    "draws": (("audit", "draw", "id"), _draws),
    "budget": (("kind", "name", "risk"), _budget),
    "decisions": (("event", "time", "claim", "verdict", "low", "high", "premises", "audits"), _decisions),
    "cases": (("gate", "event", *COLUMNS), _cases),
}


def view_table(history: History, state: State, name: str, of: str | None) -> ViewTable:
    names, read = lookup(VIEWS, name, "view")
    rows = list(read(history, state, of))
    return ViewTable({column: [row[at] for row in rows] for at, column in enumerate(names)})
