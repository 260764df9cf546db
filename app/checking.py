"""Declaring plans and deciding claims."""

from collections.abc import Iterable, Mapping
from typing import Any, overload

from msgspec import Struct
from msgspec.structs import replace

from upheld.arguments import Location, names
from upheld.handle import Handle
from upheld.ledger.errors import AmbiguousTruth, Refused
from upheld.projections.state import State
from upheld.replay.decisions import Decision, decide, decisions_text, describe
from upheld.replay.progress import progress
from upheld.replay.wording import Readable, counted


class Declared(Struct, Readable, frozen=True):
    """By population, `added` counts new subjects, and `known` the rows of subjects that were on record."""

    position: int
    events: int
    added: dict[str, int]
    known: dict[str, int]

    def __str__(self) -> str:
        if not self.events:
            return f"the ledger already says this; position {self.position}"
        parts = [f"recorded {counted(self.events, 'event')}"]
        for name, count in self.added.items():
            others = f", {self.known[name]:,} already there" if self.known[name] else ""
            parts.append(f"{counted(count, 'subject')} added to {name}{others}")
        return "; ".join([*parts, f"position {self.position}"])


class Decisions(list[Decision], Readable):
    def __bool__(self) -> bool:
        raise AmbiguousTruth('decisions are neither true nor false; test all(each.verdict == "ADMIT" for each in ...)')

    def __str__(self) -> str:
        return decisions_text(self)


class Checking(Handle):
    def declare(self, plan: Location | Mapping[str, Any], *, set: Mapping[str, object] | None = None) -> Declared:
        """Record a plan, whole or not at all. `set` gives the values of its ${name} placeholders."""
        from upheld.plans.plan import Plan
        from upheld.plans.recording import read_populations, record_plan

        read = Plan(plan, set or {})
        tables = read_populations(read)
        with self._command() as command:
            added = record_plan(read, tables, command, self._history)
            known = {table.name: table.rows - added[table.name] for table in tables}
            return Declared(command.state.position, len(command.events), added, known)

    @overload
    def check(self, claims: str, *, record: bool = False) -> Decision: ...  # type: ignore[overload-overlap]
    @overload
    def check(self, claims: Iterable[str] | None = None, *, record: bool = False) -> list[Decision]: ...
    def check(self, claims: str | Iterable[str] | None = None, *, record: bool = False) -> Decision | list[Decision]:
        """Decide one claim, a list of them, or all in use. `record` appends each decision with its receipt."""
        chosen = None if claims is None else names(claims)
        with self._reading() as state:
            listed = _claims(state, chosen)
            decisions = [
                describe(state, decide(state, name)) for name in progress(listed, len(listed), "deciding", "claims")
            ]
        if record:
            with self._command() as command:  # The solving above is reused, unless another writer changed the evidence.
                state = command.state
                decisions = [
                    replace(describe(state, receipt := decide(state, name)), event=command.add(receipt))
                    for name in _claims(state, chosen)
                ]
                decisions = [replace(decision, position=state.position) for decision in decisions]
        return decisions[0] if isinstance(claims, str) else Decisions(decisions)


def _claims(state: State, chosen: tuple[str, ...] | None) -> tuple[str, ...]:
    in_use = tuple(name for name, view in state.claims.items() if not view.retired)
    if chosen is None and not in_use:
        raise Refused(
            "the ledger has no claim in use here, so nothing is admitted; declare one under [claims] in a plan"
        )
    return in_use if chosen is None else chosen
