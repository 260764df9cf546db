"""A claim's range and verdict through history."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeVar

from msgspec import Struct

from upheld.ledger.chain import event_at
from upheld.ledger.receipts import Reason, Verdict
from upheld.replay.entries import entry_of
from upheld.replay.history import History
from upheld.replay.landmarks import Landmark, Walk, landmarks
from upheld.replay.progress import progress
from upheld.replay.withdrawals import Outcome, outcome_of
from upheld.replay.wording import Readable, columns, moment, range_text, rounded, when

T = TypeVar("T")

_ROUNDS = 3


class Point(Struct, frozen=True):
    """`kind` and `name` are those of the last event that could change the claim.

    Where the history is sampled, the change came at some position after `since`, the one examined before.
    """

    claim: str
    position: int
    time: datetime
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    threshold: Fraction
    reasons: tuple[Reason, ...]
    kind: str
    name: str
    since: int


class Points(list[Point], Readable):
    def __str__(self) -> str:
        rows = [
            (
                each.position,
                when(each.time),
                each.verdict,
                range_text(each.low, each.high),
                rounded(each.threshold, digits=9),
                f"{each.kind} {each.name}",
                ", ".join(each.reasons),
            )
            for each in self
        ]
        return columns([("position", "time", "verdict", "range", "threshold", "after", "reasons"), *rows])


class _Seen(NamedTuple):
    time_us: int
    cause: int
    threshold: Fraction
    outcome: Outcome


def claim_history(history: History, position: int, claims: Sequence[str], most: int | None = None) -> dict[str, Points]:
    """Each claim's changes up to the position, at command ends. With `most`, no more positions are examined."""
    walk, seen = Walk(history), dict[int, dict[str, _Seen]]()

    def examine(positions: Iterable[int]) -> None:
        fresh = sorted(set(positions) - seen.keys())
        for at in progress(fresh, len(fresh), "deciding", "positions"):
            state = walk.to(at)
            seen[at] = {
                name: _Seen(
                    state.time_us,
                    max(view.position, state.evidence_position),
                    view.definition.threshold,
                    outcome_of(state, name),
                )
                for name in claims
                if (view := state.claims.get(name)) and not view.retired
            }

    marks = landmarks(history, position)
    start = next((each.before for each in marks if each.kind == "claim"), position)
    if most is None or position - start <= most:
        examine(each.header.position for each in history.log.events(start, position) if each.header.ends_command)
    else:
        examine(_favoured(history, marks, start, position, most - most // 4))
        # Each round walks forward once, where bisecting would replay again and again.
        for left in range(_ROUNDS, 0, -1):
            gaps = [gap for gap in pairwise(sorted(seen)) if _flips(history, seen, *gap)]
            spare = -((len(seen) - most) // left)
            gaps = spread(gaps, spare)
            examine(at for gap in gaps for at in _between(history, *gap, spare // len(gaps)))
    return {name: _points(history, name, seen) for name in claims}


def spread(items: Sequence[T], most: int) -> list[T]:
    count = max(0, min(most, len(items)))
    return [items[(place + 1) * len(items) // count - 1] for place in range(count)]


def _between(history: History, start: int, end: int, most: int) -> set[int]:
    """Up to that many command ends, evenly spaced inside the gap."""
    spaced = spread(range(start + 1, end + 1), most + 1)[:-1]
    return {at for at in map(history.command_end, spaced) if at > start}


def _favoured(history: History, marks: list[Landmark], start: int, end: int, most: int) -> set[int]:
    """The end, declarations, both sides of edits, and recorded decisions, with room left for an even spread."""
    edits = [each for each in marks if each.kind not in ("claim", "decision")]
    declared, recorded = ([each.after for each in marks if each.kind == kind] for kind in ("claim", "decision"))
    chosen = {end, *declared[: min(1, most - 1)]}
    for tier in (declared, [each.after for each in edits], recorded, [each.before for each in edits]):
        chosen.update(spread(sorted({at for at in tier if at > start} - chosen), (most - len(chosen)) // 2))
    return chosen | _between(history, start, end, most - len(chosen))


def _flips(history: History, seen: dict[int, dict[str, _Seen]], start: int, end: int) -> bool:
    """Whether a verdict differs across the gap, and a command ends inside it."""
    before, after = seen[start], seen[end]
    differs = any(each.outcome.verdict != after[name].outcome.verdict for name, each in before.items() if name in after)
    return differs and history.command_end(end - 1) > start


def _points(history: History, claim: str, seen: dict[int, dict[str, _Seen]]) -> Points:
    points, last = Points(), None
    for since, at in pairwise([0, *sorted(seen)]):
        found = seen[at].get(claim)
        if found and (last is None or (found.threshold, found.outcome) != (last.threshold, last.outcome)):
            cause, (verdict, low, high, reasons) = event_at(history.log, found.cause), found.outcome
            kind, name, time = cause.header.kind, entry_of(cause, cause.body()).name, moment(found.time_us)
            points.append(Point(claim, at, time, verdict, low, high, found.threshold, reasons, kind, name, since))
        last = found
    return points
