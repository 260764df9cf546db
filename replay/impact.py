"""Which recorded verdicts still stand. Each is decided again on its own past, with the edits made since."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from upheld.ledger.chain import event_at
from upheld.ledger.columns import Array, pack, unpack
from upheld.ledger.errors import Refused
from upheld.ledger.events import Restore, Retract, Revoke
from upheld.ledger.receipts import Receipt, Verdict
from upheld.projections.grouping import distinct
from upheld.projections.regions.judge import scope_of_claim
from upheld.projections.state import State
from upheld.replay.history import History
from upheld.replay.landmarks import Walk, landmarks
from upheld.replay.progress import progress
from upheld.replay.withdrawals import edited, needed, outcome_of

MOST_BLAMED = 4
_REASON = "edited later"


class Fallen(NamedTuple):
    """`blame` holds the positions of edits that together undo the verdict. The last of them tipped it."""

    event: int
    claim: str
    was: Verdict
    now: Verdict
    blame: tuple[int, ...]


class _Retracted(NamedTuple):
    """All the retractions of one channel, premise and manner: a row for each subject of each event."""

    channel: str
    premise: str | None
    keep_audits: bool
    positions: Array
    subjects: Array

    def where(self, rows: Array | slice) -> "_Retracted":
        return self._replace(positions=self.positions[rows], subjects=self.subjects[rows])


def fallen_verdicts(history: History, today: State, only: int | None = None) -> list[Fallen]:
    """The recorded ADMITs and REFUTEs that later edits undo; with `only`, just that event's."""
    if not today.revised and not today.retractions:
        return []
    marks = landmarks(history, today.position)
    retracted = _retracted(history, [each.position for each in marks if each.kind == "retract"])
    restored = _restored(history, today, [each.position for each in marks if each.kind == "restore"])
    last_edit = max([0, *restored.values(), *(int(each.positions[-1]) for each in retracted)])
    last = max([last_edit, *(edit.position for edit in today.revoked.values())])
    decisions = [
        at for each in marks if each.kind == "decision" and (at := each.position) < last and only in (None, at)
    ]
    walk, fallen = Walk(history), []
    latest: dict[str, tuple[object, Verdict, tuple[int, ...]]] = {}
    for position in progress(decisions, len(decisions), "deciding again", "decisions"):
        receipt = event_at(history.log, position).body()
        assert isinstance(receipt, Receipt)
        is_revoked = not today.revoked.keys().isdisjoint((*receipt.premises, *receipt.audits))
        if receipt.verdict == "OPEN" or not (is_revoked or position < last_edit):
            continue
        past, claim = walk.to(position), receipt.claim
        version = receipt.revision, past.evidence_position
        if claim not in latest or latest[claim][0] != version:
            latest[claim] = version, *_decide_again(past, today, receipt, retracted, restored, is_revoked)
        if latest[claim][1] != receipt.verdict:
            fallen.append(Fallen(position, claim, receipt.verdict, *latest[claim][1:]))
    return fallen


def _restored(history: History, today: State, positions: list[int]) -> dict[str, int]:
    """Where each name that is in force again was last restored."""
    bodies = ((event_at(history.log, position).body(), position) for position in positions)
    return {body.name: at for body, at in bodies if isinstance(body, Restore) and body.name not in today.revoked}


def _retracted(history: History, positions: list[int]) -> list[_Retracted]:
    """Those that keep values for audits come first, since a plain retraction removes a value in either order."""
    found: dict[tuple[str, str | None, bool], list[Array]] = {}
    for position in positions:
        body = event_at(history.log, position).body()
        assert isinstance(body, Retract)
        if len(subjects := unpack(body.subjects)):
            rows = np.stack([np.full(len(subjects), position), subjects])
            found.setdefault((body.channel, body.premise, body.keep_audits), []).append(rows)
    merged = [_Retracted(*key, *np.concatenate(rows, axis=1)) for key, rows in found.items()]
    return sorted(merged, key=lambda each: not each.keep_audits)


def _later(past: State, claim: str, retracted: list[_Retracted]) -> Iterator[_Retracted]:
    """The later retractions of records that existed then, in channels linked to the claim."""
    try:
        scope = scope_of_claim(past, past.claims[claim].definition) if retracted else None
    except Refused:
        return
    channels = scope.channels if scope else []
    for each in retracted:
        if each.channel in channels and (each.premise is None or each.premise in past.premises):
            observations = past.observations(each.channel)
            later = each.where(slice(np.searchsorted(each.positions, past.position), None))
            later = later.where(later.subjects < len(observations.dense_supports))
            hit = observations.retractable(later.subjects, each.premise, kept=True)
            if hit.any():
                yield later.where(hit)


def _decide_again(
    past: State, today: State, receipt: Receipt, retracted: list[_Retracted], restored: dict[str, int], is_revoked: bool
) -> tuple[Verdict, tuple[int, ...]]:
    later = list(_later(past, receipt.claim, retracted))
    returned = {at: name for name, at in restored.items() if name in past.revoked}
    if not later and not is_revoked and not returned:
        return receipt.verdict, ()
    # Every revocation counts here, since evidence that the receipt had no need of could otherwise step in.
    revoked = {
        edit.position: name
        for name, edit in today.revoked.items()
        if name not in past.revoked and (name in past.premises or name in past.audits)
    }

    @cache
    def verdict_after(positions: Collection[int]) -> Verdict:
        edits: list[Revoke | Restore | Retract] = [Revoke(revoked[at], _REASON) for at in positions if at in revoked]
        edits += [Restore(returned[at], _REASON) for at in positions if at in returned]
        for each in later:
            if len(subjects := distinct(each.subjects[np.isin(each.positions, list(positions))])):
                edits.append(Retract(each.channel, pack(subjects), each.premise, each.keep_audits, _REASON))
        with edited(past, edits):
            return outcome_of(past, receipt.claim).verdict

    def undo(positions: list[int]) -> bool:
        return bool(positions) and verdict_after(tuple(positions)) != receipt.verdict

    edits = sorted({*revoked, *(at for each in later for at in distinct(each.positions).tolist())})
    if not undo(edits):  # What is restored may contradict a verdict, but cannot stand in for what it rested on.
        edits = sorted({*edits, *returned})
    return verdict_after(tuple(edits)), tuple(needed(edits, undo, MOST_BLAMED)) if undo(edits) else ()
