"""A history that branches off another and lives in memory, so that any command can be tried without writing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from upheld.ledger.chain import Event, Log
from upheld.projections.fold import fold_event
from upheld.projections.state import State
from upheld.replay.history import Command, History
from upheld.replay.views import V, View, copy_of


class _Branch:
    """The first `shared` events of a log, then those `added`."""

    def __init__(self, log: Log, shared: int) -> None:
        self._log, self.shared = log, shared
        self.added: list[Event] = []

    def size(self) -> int:
        return self.shared + len(self.added)

    def events(self, after: int, until: int) -> Iterator[Event]:
        if after < self.shared:
            yield from self._log.events(after, min(until, self.shared))
        yield from self.added[max(0, after - self.shared) : max(0, until - self.shared)]

    def close(self) -> None:
        """The real log stays open."""


class _BranchView(View[V]):
    """Starts from the real ledger's snapshots, and stores none."""

    def _save_if_due(self, view: V) -> None:
        pass


class Trial(History):
    """The history up to a state, open to commands that are never stored."""

    def __init__(self, history: History, state: State) -> None:
        self._branch = _Branch(history.log, state.position)
        super().__init__(f"a trial on {history.name}", self._branch, snapshots=history.snapshots)
        self._present.start_from(copy_of(state))

    def replay(self) -> View[State]:
        return _BranchView(self.log, self.snapshots, "state", State, fold_event)

    def view(self, name: str, kind: type[V], fold: Callable[[V, Event], None]) -> View[V]:
        return self._views.setdefault(name, _BranchView(self.log, self.snapshots, name, kind, fold))

    @contextmanager
    def command(self, actor: str) -> Iterator[Command]:
        with self.reading() as state:
            command = Command(state, actor)
            try:
                yield command
            except BaseException:
                if command.touched:
                    self.forget()
                raise
            if command.events:
                self._branch.added += command.finish()
