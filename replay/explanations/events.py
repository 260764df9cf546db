"""What happened between two positions, and what one event did."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from upheld.ledger.chain import event_at
from upheld.ledger.events import Cases
from upheld.ledger.receipts import Receipt
from upheld.projections.gates.batch import stored_ids
from upheld.projections.state import State
from upheld.replay.comparison import Change, change_sections, compare, verdict_changes
from upheld.replay.entries import EDITS, Entry, entry_of
from upheld.replay.explanations.cases import CaseExplanation, explain_case
from upheld.replay.explanations.claims import ClaimExplanation, explain_claim
from upheld.replay.history import History
from upheld.replay.impact import fallen_verdicts
from upheld.replay.landmarks import Walk
from upheld.replay.progress import progress
from upheld.replay.wording import Readable, listed, rounded, sections


class Difference(Struct, Readable, frozen=True):
    """`events` counts the events after `a` and up to `b` by kind. `changes` holds ranges that moved, too."""

    a: int
    b: int
    events: dict[str, int]
    risk_spent: Fraction
    edits: list[Entry]
    changes: list[Change]

    def __str__(self) -> str:
        kinds = listed((f"{count:,} {kind}" for kind, count in self.events.items()), 30)
        parts: dict[str, Sequence[Sequence[str]]] = {
            f"From position {self.a} to {self.b}": [("events", kinds), ("risk spent", rounded(self.risk_spent, 1))],
            "Edits": [(str(each).strip(),) for each in self.edits],
            **change_sections(self.changes),
        }
        return sections(parts, most=40)


def difference(history: History, a: int, b: int) -> Difference:
    kinds, edits = Counter[str](), []
    for event in progress(history.log.events(min(a, b), max(a, b)), abs(b - a), "reading", "events"):
        kinds[event.header.kind] += 1
        edits += [entry_of(event, event.body())] if event.header.kind in EDITS else []
    before, after = (Walk(history).to(each) for each in (a, b))
    return Difference(
        a, b, dict(kinds), after.spent - before.spent, edits, compare(history, before, after, ranges=True)
    )


class EventExplanation(Struct, Readable, frozen=True):
    """A decision is explained as it stood then, and `changes` says if it has since been undone.

    For any other event, `changes` lists what its command changed.
    """

    event: Entry
    decision: ClaimExplanation | CaseExplanation | None
    changes: list[Change]

    def __str__(self) -> str:
        today = sections(change_sections(self.changes))
        if isinstance(self.decision, ClaimExplanation) and not today:
            today = "Nothing withdrawn since undoes it."
        return "\n".join(filter(None, [str(self.event).strip(), str(self.decision or ""), today]))


def explain_event(history: History, state: State, position: int) -> EventExplanation:
    event = event_at(history.log, position)
    body = None if event.header.kind == "ids" else event.body()
    entry = entry_of(event, body)
    if isinstance(body, Receipt):
        explanation = explain_claim(history, Walk(history).to(position), body.claim)[0]
        return EventExplanation(entry, explanation, verdict_changes(history, fallen_verdicts(history, state, position)))
    if isinstance(body, Cases):
        ids = stored_ids(body.opinions)
        return EventExplanation(entry, explain_case(history, state, body.gate, ids[0]) if len(ids) == 1 else None, [])
    end = next(
        each.header.position for each in history.log.events(position - 1, state.position) if each.header.ends_command
    )
    return EventExplanation(entry, None, difference(history, history.command_end(position - 1), end).changes)
