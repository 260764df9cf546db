"""A log with its views: the state at any position or time, and the one write path."""

import os
import shutil
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from upheld.ledger.chain import Event, Log, ending_command, event_at, seal
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.events import Body
from upheld.projections.fold import apply, fold_event
from upheld.projections.state import State
from upheld.replay.views import V, View, advance

if TYPE_CHECKING:
    from upheld.ledger.store import Store

SMALL_COMMAND_BYTES = 1 << 16


class Command:
    """Events that land together. Each is folded into `state` as it is added, so later ones see it."""

    def __init__(self, state: State, actor: str) -> None:
        self.state, self.actor = state, actor
        self.events: list[Event] = []
        self.touched = False
        self._time_us = max(time.time_ns() // 1000, state.time_us)

    def add(self, body: Body) -> int:
        """The event's position."""
        state = self.state
        event = seal(body, state.position + 1, self._time_us, self.actor, state.head, False)
        self.touched = True
        apply(state, event.header, body)
        advance(state, event)
        self.events.append(event)
        return state.position

    def finish(self) -> list[Event]:
        self.events[-1] = ending_command(self.events[-1])
        self.state.head = self.events[-1].hash
        return self.events


class History:
    """Views are mutable and shared, so they are handed out under `lock`."""

    def __init__(self, name: str, log: Log, store: "Store | None" = None, snapshots: Path | None = None) -> None:
        self.name, self.log, self.store, self.snapshots = name, log, store, snapshots
        self.lock = threading.RLock()
        self.caches: dict[object, Any] = {}
        self._views: dict[str, View[Any]] = {}
        self._present, self._past = self.replay(), self.replay()
        _histories.add(self)

    def replay(self) -> View[State]:
        """A state of the caller's own, to move through history."""
        return View(self.log, self.snapshots, "state", State, fold_event, archives=True)

    def view(self, name: str, kind: type[V], fold: Callable[[V, Event], None]) -> View[V]:
        """Another view of the log, made once and kept. Only its latest snapshot is stored."""
        if name not in self._views:
            self._views[name] = View(self.log, self.snapshots, name, kind, fold)
        return self._views[name]

    @contextmanager
    def reading(self, position: int | None = None) -> Iterator[State]:
        with self.lock:
            view = self._present if position is None else self._past
            state = view.at(self.log.size() if position is None else position)
            try:
                yield state
            except InputError:
                raise
            except BaseException:
                view.forget()  # An interrupt may have stopped the state halfway through settling.
                raise

    @contextmanager
    def command(self, actor: str) -> Iterator[Command]:
        """Catch up, lock out other writers, fold the tail, and append what the caller adds: all of it, or none."""
        if self.store is None:
            raise Refused("a bundle is read-only; `upheld adopt` makes a writable ledger from it")
        with self.lock:
            if not self._present.is_loaded:
                self._present.at(self.log.size())
            with self.store.locked() as size:
                command = Command(self._present.at(size), actor)
                before = command.state.log_bytes
                try:
                    yield command
                    if command.events:
                        self.store.append(command.finish())
                except BaseException as error:
                    if command.touched or not isinstance(error, InputError):
                        self.forget()
                    raise
            if command.events and self._views and command.state.log_bytes - before < SMALL_COMMAND_BYTES:
                for view in self._views.values():
                    view.take(command.events)

    def forget(self) -> None:
        for view in (self._present, self._past, *self._views.values()):
            view.forget()
        self.caches.clear()

    def close(self) -> None:
        with self.lock:
            self.forget()
            self.log.close()

    def discard_snapshots(self) -> None:
        with self.lock:
            self.forget()
            if self.store and self.snapshots:
                shutil.rmtree(self.snapshots, ignore_errors=True)

    def command_end(self, position: int) -> int:
        """The last position up to this one at which a command ends."""
        reach = 1
        while position > 0:
            start = max(0, position - reach)
            ends = [event.header.position for event in self.log.events(start, position) if event.header.ends_command]
            if ends:
                return ends[-1]
            position, reach = start, 2 * reach
        return 0

    def position_at(self, time_us: int, size: int) -> int:
        """How many of the first `size` events were recorded up to that time."""
        return bisect_right(range(1, size + 1), time_us, key=lambda at: event_at(self.log, at).header.time_us)


def open_history(path: Path) -> History:
    """A file is a bundle; anything else should be a ledger's folder."""
    if path.is_file():
        from upheld.replay.bundle import Bundle

        return History(str(path), Bundle(path))
    from upheld.ledger.store import Store

    store = Store(path)
    return History(str(path), store, store, store.path / "views")


def _after_fork() -> None:
    """Another thread may have held a view in mid-change, and that thread does not exist here."""
    for history in _histories:
        if history.lock.acquire(blocking=False):
            history.lock.release()
        else:
            history.lock = threading.RLock()
            history.forget()


_histories: WeakSet[History] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
