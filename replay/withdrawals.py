"""Deciding a claim as if some evidence were gone.

The state is changed in place and put back, which keeps its cells: a copy would have to merge every subject again.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import count
from typing import Literal, NamedTuple, TypeVar

from upheld.ledger.chain import Header
from upheld.ledger.columns import pack, unpack
from upheld.ledger.errors import Refused
from upheld.ledger.events import Restore, Retract, Revoke
from upheld.ledger.receipts import Reason, Verdict
from upheld.projections.fold import apply
from upheld.projections.grouping import distinct, group_rows, members
from upheld.projections.state import Edit, State
from upheld.replay.decisions import decide

T = TypeVar("T")

# Results are remembered by position, so each supposed state takes one that no other state has.
_positions = count(-2, -1)
_NO_PREMISE = ""


class Outcome(NamedTuple):
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    reasons: tuple[Reason, ...]


class Piece(NamedTuple):
    """An audit, a relation, or all the observations of a channel."""

    kind: Literal["audit", "relation", "observations"]
    name: str


def outcome_of(state: State, claim: str) -> Outcome:
    """A claim that `check` refuses, say for a blank attribute, supports nothing and must not hide the others."""
    try:
        receipt = decide(state, claim)
    except Refused:
        return Outcome("OPEN", None, None, ())
    return Outcome(receipt.verdict, receipt.low, receipt.high, receipt.reasons)


@contextmanager
def _supposing(state: State) -> Iterator[ExitStack]:
    with ExitStack() as undo:
        for name in ("revoked", "relations", "retractions", "revised", "evidence_position"):
            undo.callback(setattr, state, name, getattr(state, name))
        state.revoked, state.retractions = dict(state.revoked), {}
        state.revised = state.evidence_position = next(_positions)
        yield undo


@contextmanager
def edited(state: State, edits: Iterable[Revoke | Restore | Retract]) -> Iterator[None]:
    with _supposing(state) as undo:
        for edit in edits:
            if isinstance(edit, Retract):
                undo.enter_context(_records_returned(state, edit))
            apply(state, Header(next(_positions), state.time_us, "", "", 1, False, b"", b""), edit)
        yield


@contextmanager
def _records_returned(state: State, edit: Retract) -> Iterator[None]:
    observations = state.observations(edit.channel)
    records, kept = observations.records(distinct(unpack(edit.subjects))), dict(observations.kept)
    try:
        yield
    finally:
        observations.kept = kept
        for rows in members(group_rows([records[1]], records.shape[1])):
            subjects, supports, values = records[:, rows]
            size = len(observations.dense_supports)
            observations.observe(observations.supports[supports[0]], pack(subjects), pack(values), size)


@contextmanager
def without(state: State, pieces: Iterable[Piece]) -> Iterator[None]:
    """Set evidence aside piece by piece, which no revocation can do where pieces share a premise."""
    with _supposing(state) as undo:
        state.revoked[_NO_PREMISE] = edit = Edit(0, 0, "", "")
        for kind, name in pieces:
            if kind == "audit":
                state.revoked[name] = edit
            elif kind == "relation":
                state.relations = {other: each for other, each in state.relations.items() if other != name}
            else:
                observations = state.channels[name]
                undo.callback(setattr, observations, "supports", observations.supports)
                observations.supports = [each and (*each, _NO_PREMISE) for each in observations.supports]
        yield


def needed(items: Sequence[T], suffice: Callable[[list[T]], bool], most: int | None = None) -> list[T]:
    """A subset that suffices and has no item to spare, given that all items together suffice. Early ones are preferred.

    Each item costs a bisection. With `most`, only that many of the subset's last items are found.
    """
    found: list[T] = []
    rest = list(items)
    while rest and len(found) != most:
        length = bisect_left(range(len(rest)), True, key=lambda length: suffice([*rest[:length], *found]))
        if not length:
            break
        found, rest = [rest[length - 1], *found], rest[: length - 1]
    return found
