"""What the state holds about one gate. Its size does not depend on the number of cases."""

from typing import Literal, TypeAlias, get_args

from msgspec import Struct, field

from upheld.ledger.events import Gate

Answer: TypeAlias = Literal["admit", "hold", "confirm", "fallback"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)
METHOD = "fusion/1"


class Assignment(Struct, frozen=True):
    """Parents that stand in place of a source's declared ones, and the event that gave them."""

    position: int
    parents: tuple[str, ...]


class GateView(Struct):
    """`position` is the event that declared `definition`; `corrections` are the assignments made to past cases."""

    definition: Gate
    position: int
    revision: int = 1
    retired: bool = False
    cases: int = 0
    responses: dict[Answer, int] = field(default_factory=lambda: dict.fromkeys(ANSWERS, 0))
    assignments: dict[str, Assignment] = {}
    corrections: list["Correction"] = []


class Correction(Struct, frozen=True):
    """Parents that stand in place of those that a source gave in some recorded cases, counted from 0 in the gate."""

    position: int
    source: str
    parents: tuple[str, ...]
    cases: tuple[int, ...] | bytes
