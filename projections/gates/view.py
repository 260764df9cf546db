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
    """Parents in place of a source's declared ones. A revision that declares others is an assignment too."""

    position: int
    source: str
    parents: tuple[str, ...]


class Correction(Struct, frozen=True):
    """Parents in place of those that a source gave in these earlier cases, or with none listed, in all of them."""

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

    def assigned_at(self, position: int) -> tuple[Assignment, ...]:
        """The assignment in force for each source that has one."""
        return tuple({each.source: each for each in self.assignments if each.position <= position}.values())


@lru_cache(maxsize=256)
def premises_of(gate: Gate) -> tuple[str, ...]:
    """The premises that a gate's evidence may rest on, sorted."""
    named = {premise for source in gate.sources for premise in source.premises}
    return tuple(sorted(named if gate.independent is None else named | {gate.independent}))
