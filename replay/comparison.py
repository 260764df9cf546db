"""The one comparison behind `impact`, `diff` and every `--dry-run`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from upheld.ledger.chain import event_at
from upheld.ledger.events import Body
from upheld.projections.state import State
from upheld.replay.entries import Entry, entry_of
from upheld.replay.hindsight import changed_responses
from upheld.replay.history import History
from upheld.replay.impact import Fallen, fallen_verdicts
from upheld.replay.landmarks import landmarks
from upheld.replay.trials import Trial
from upheld.replay.withdrawals import Outcome, outcome_of
from upheld.replay.wording import Readable, range_text, sections


class Change(Struct, Readable, frozen=True, kw_only=True, omit_defaults=True):
    """A verdict or a response that differs.

    With `event`, it is the one recorded there, and `blame` lists edits that together undo it. Without, it is the
    claim's current verdict, and `low` and `high` are its new range.
    """

    event: int | None = None
    claim: str | None = None
    gate: str | None = None
    case: str | None = None
    was: str
    now: str
    low: Fraction | None = None
    high: Fraction | None = None
    blame: tuple[Entry, ...] = ()

    def __str__(self) -> str:
        return changes_text([self])


class Changes(list[Change], Readable):
    def __str__(self) -> str:
        return changes_text(self)

    def columns(self) -> dict[str, list[object]]:
        found = {
            name: [getattr(each, name) for each in self] for name in ("event", "claim", "gate", "case", "was", "now")
        }
        return found | {"blame": [blame_text(each.blame) for each in self]}


def changes_text(changes: Iterable[Change]) -> str:
    return sections(change_sections(changes), most=200) or "no verdict or response changes"


def change_sections(changes: Iterable[Change]) -> dict[str, list[tuple[str, ...]]]:
    """Changes under the edits to blame for them."""
    found: dict[str, list[tuple[str, ...]]] = {}
    for each in changes:
        what = f"claim {each.claim}" if each.case is None else f"case {each.case} of {each.gate}"
        move = f"{each.was} -> {each.now}" if each.was != each.now else f"still {each.was}"
        if each.event is None:
            found.setdefault("Verdicts", []).append(
                (what, move, "" if each.low is None else range_text(each.low, each.high))
            )
        else:
            title = f"Undone by {blame_text(each.blame)}" if each.blame else "Supported again"
            found.setdefault(title, []).append((f"event {each.event}", what, move))
    return found


def blame_text(edits: Iterable[Entry]) -> str:
    return " and ".join(
        f"{each.kind} {each.name} (event {each.position}, {each.actor}: {each.reason or each.detail})" for each in edits
    )


def _entries(history: History) -> Callable[[tuple[int, ...]], tuple[Entry, ...]]:
    @cache
    def at(positions: tuple[int, ...]) -> tuple[Entry, ...]:
        return tuple(entry_of(event := event_at(history.log, each), event.body()) for each in positions)

    return at


def verdict_changes(history: History, fallen: Iterable[Fallen]) -> Changes:
    entries = _entries(history)
    return Changes(
        Change(event=each.event, claim=each.claim, was=each.was, now=each.now, blame=entries(each.blame))
        for each in fallen
    )


def impact(history: History, today: State) -> Changes:
    """The recorded verdicts and responses that this state's premises, retractions and provenance no longer support."""
    fallen, entries = fallen_verdicts(history, today), _entries(history)
    responses = [
        Change(
            event=each.event, gate=each.gate, case=each.case, was=each.was, now=each.now, blame=entries((each.blame,))
        )
        for each in changed_responses(history, today, {each.event: each.blame[-1] for each in fallen})
    ]
    return Changes(sorted([*verdict_changes(history, fallen), *responses], key=lambda each: each.event or 0))


def outcomes(state: State) -> dict[str, Outcome]:
    return {name: outcome_of(state, name) for name, view in state.claims.items() if not view.retired}


def compare(history: History, before: State, after: State, ranges: bool = False) -> Changes:
    """The verdicts, or also ranges, that differ between two states, and then the records whose standing does."""
    earlier = {(each.event, each.case): each for each in impact(history, before)}
    records = []
    for change in impact(history, after):
        known = earlier.pop((change.event, change.case), None)
        if known is None or known.now != change.now:
            records.append(replace(change, was=known.now) if known else change)
    records += [replace(each, was=each.now, now=each.was, blame=()) for each in earlier.values()]
    return Changes([*_current(before, after, ranges), *sorted(records, key=lambda each: each.event or 0)])


def _current(before: State, after: State, ranges: bool) -> Iterator[Change]:
    earlier, later = outcomes(before), outcomes(after)
    for name in after.claims:
        was = earlier[name].verdict if name in earlier else "retired" if name in before.claims else "undeclared"
        now, low, high = later[name][:3] if name in later else ("retired", None, None)
        if was != now or (ranges and name in earlier and (low, high) != earlier[name][1:3]):
            yield Change(claim=name, was=was, now=now, low=low, high=high)


def preview(history: History, state: State, edits: Sequence[Body], actor: str) -> Changes:
    """What `compare` would say once these edits were recorded. They pass through the real fold, on a copy."""
    trial = Trial(history, state)
    with trial.command(actor) as command:
        for body in edits:
            command.add(body)
    if any(view.recorded for view in state.claims.values()):
        landmarks(history, state.position)  # The trial then starts from a snapshot of them, which it cannot store.
    return compare(trial, state, command.state)
