"""Where the log's edits and recorded decisions stand, and a state that walks from one to the next."""

from bisect import bisect_right

from msgspec import Struct, field

from upheld.ledger.chain import Event
from upheld.projections.state import Folded, State
from upheld.replay.history import History
from upheld.replay.views import SNAPSHOT_EVENTS

KINDS = frozenset({"claim", "decision", "revoke", "restore", "retract"})
_WALKING_EVENTS = 10_000


class Landmark(Struct, frozen=True, array_like=True, gc=False):
    """An event, the position before its command, and the position after it."""

    position: int
    kind: str
    before: int
    after: int


class _Landmarks(Folded):
    found: list[Landmark] = field(default_factory=list)
    waiting: list[tuple[int, str]] = field(default_factory=list)
    command_end: int = 0


def _fold(view: _Landmarks, event: Event) -> None:
    header = event.header
    if header.kind in KINDS:
        view.waiting.append((header.position, header.kind))
    if header.ends_command:
        if view.waiting:
            view.found += [Landmark(*each, view.command_end, header.position) for each in view.waiting]
            view.waiting = []
        view.command_end = header.position


def landmarks(history: History, position: int) -> list[Landmark]:
    """Those up to the position."""
    with history.lock:
        found = history.view("landmarks", _Landmarks, _fold).reaching(position).found
        return found[: bisect_right(found, position, key=lambda each: each.position)]


class Walk:
    """A state of the caller's own. It folds over short gaps, since loading a snapshot would lose its regions."""

    def __init__(self, history: History) -> None:
        self._view, self._position = history.replay(), 0

    def to(self, position: int) -> State:
        if self._position and position - self._position < _WALKING_EVENTS:
            for stop in range(self._position, position, SNAPSHOT_EVENTS - 1):
                self._view.at(stop)
        self._position = position
        return self._view.at(position)
