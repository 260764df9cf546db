"""What the state holds about one gate. It grows with edits, never with cases, and can tell any past provenance."""

from functools import lru_cache
from typing import Literal, TypeAlias, get_args

from msgspec import Struct, field

from upheld.ledger.columns import Column
from upheld.ledger.events import Gate

Answer: TypeAlias = Literal["admit", "hold", "confirm", "fallback"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)


class Revision(Struct, frozen=True):
    position: int
    definition: Gate


class Assignment(Struct, frozen=True):
    """Parents in place of a source's declared ones, until the revision at `ended` declares others."""

    position: int
    source: str
    parents: tuple[str, ...]
    ended: int | None = None


class Correction(Struct, frozen=True):
    """Parents in place of those that a source gave in some recorded cases."""

    position: int
    source: str
    parents: tuple[str, ...]
    cases: Column


class GateView(Struct):
    revisions: list[Revision]
    retired: bool = False
    responses: dict[Answer, int] = field(default_factory=lambda: dict.fromkeys(ANSWERS, 0))
    assignments: list[Assignment] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)

    @property
    def definition(self) -> Gate:
        return self.revisions[-1].definition

    @property
    def revision(self) -> int:
        return len(self.revisions)

    @property
    def cases(self) -> int:
        return sum(self.responses.values())

    def definition_at(self, position: int) -> Gate:
        return next(each.definition for each in reversed(self.revisions) if each.position <= position)

    def assigned_at(self, position: int) -> dict[str, Assignment]:
        """The assignment in force for each source that has one."""
        latest = {each.source: each for each in self.assignments if each.position <= position}
        return {source: each for source, each in latest.items() if each.ended is None or each.ended > position}


@lru_cache(maxsize=256)
def premises_of(gate: Gate) -> tuple[str, ...]:
    """The premises that a gate's evidence may rest on, sorted."""
    named = {premise for source in gate.sources for premise in source.premises}
    return tuple(sorted(named if gate.independent is None else named | {gate.independent}))
