"""Views that follow the log, and their snapshots.

A snapshot is a checksum, where the last archived one stood, then the view as compressed MessagePack. It is used only if
the log still holds the event it ends in, so deleting or damaging one costs time and nothing else.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import zstandard
from blake3 import blake3

from upheld.ledger.chain import Event, Log, event_at
from upheld.ledger.errors import Damaged, Refused, StorageError
from upheld.ledger.files import new_file
from upheld.ledger.record import encode_rational
from upheld.projections.state import Folded
from upheld.replay.progress import progress

V = TypeVar("V", bound=Folded)

VIEW_VERSION = 1
SNAPSHOT_EVENTS = 256
SNAPSHOT_BYTES = 1 << 22
_ROLLING = ".rolling"


def _encode_part(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return encode_rational(value)


def _decode_part(kind: type, stored: Any) -> object:
    if kind is Fraction:
        return Fraction(stored)
    return np.frombuffer(stored[2], dtype=stored[0]).reshape(stored[1]).copy()


def _encode(view: Folded) -> bytes:
    view.settle()
    return msgspec.msgpack.encode(view, enc_hook=_encode_part)


def _decode(stored: bytes, kind: type[V]) -> V:
    return msgspec.msgpack.decode(stored, type=kind, dec_hook=_decode_part)


def copy_of(view: V) -> V:
    """A view to try edits on."""
    return _decode(_encode(view), type(view))


def advance(view: Folded, event: Event) -> None:
    view.position, view.head = event.header.position, event.hash
    view.log_bytes += len(event.stored_header) + len(event.stored_body or b"")


class View(Generic[V]):
    """One mutable view, moved to any position. `fold` takes in one event. Hold the history's lock while using it."""

    def __init__(
        self,
        log: Log,
        folder: Path | None,
        name: str,
        kind: type[V],
        fold: Callable[[V, Event], None],
        archives: bool = False,
    ) -> None:
        self._log, self._kind, self._fold, self._archives = log, kind, fold, archives
        self._folder = folder and folder / f"{name}-{VIEW_VERSION}"
        self._view: V | None = None
        self._saved = self._archived = (0, 0)
        self._snapshot_bytes = 0

    @property
    def is_loaded(self) -> bool:
        return self._view is not None

    def forget(self) -> None:
        self._view = None

    def start_from(self, view: V) -> None:
        self._view = view

    def at(self, position: int) -> V:
        view, self._view = self._view, None
        if view is None or not 0 <= position - view.position < SNAPSHOT_EVENTS:
            view = self._nearest(position, view if view and view.position <= position else None)
        self._save_if_due(view)
        if view.position < position:
            fold, events = self._fold, self._log.events(view.position, position)
            for event in progress(events, position - view.position, "replaying", "events"):
                if event.header.previous != view.head:
                    raise Damaged("it does not follow the event before it", event=event.header.position)
                try:
                    fold(view, event)
                except Refused as error:
                    raise Damaged(str(error), "rules", event.header.position) from None
                advance(view, event)
                if not view.position % SNAPSHOT_EVENTS:
                    self._save_if_due(view)
            self._save_if_due(view)
        self._view = view
        return view

    def reaching(self, position: int) -> V:
        """For a view that only grows: the view at this position or a later one, so that the past replays nothing."""
        if self._view is None or self._view.position < position:
            return self.at(self._log.size())
        self._save_if_due(self._view)
        return self._view

    def take(self, events: Sequence[Event]) -> None:
        """Fold a small command that has just been written, which spares reading it back."""
        if self._view and self._view.head == events[0].header.previous:
            view, self._view = self._view, None
            for event in events:
                self._fold(view, event)
                advance(view, event)
            self._view = view

    def _snapshots(self) -> list[tuple[int, str]]:
        """Each snapshot's position and file name, latest first."""
        names = os.listdir(self._folder) if self._folder and os.access(self._folder, os.R_OK | os.X_OK) else []
        return sorted([(int(stem), name) for name in names if (stem := name.removesuffix(_ROLLING)).isdecimal()])[::-1]

    def _nearest(self, position: int, current: V | None) -> V:
        """The latest sound snapshot up to the position, unless the current view is as late."""
        after = current.position if current else 0
        for candidate, name in self._snapshots():
            if after < candidate <= position and (view := self._load(name, candidate)):
                return view
        if current is None:
            self._saved = self._archived = (0, 0)
        return current or self._kind()

    def _load(self, name: str, position: int) -> V | None:
        assert self._folder
        try:
            stored = memoryview((self._folder / name).read_bytes())
            if blake3(stored[32:]).digest() != stored[:32]:
                return None
            view = _decode(zstandard.decompress(stored[48:]), self._kind)
        except (OSError, msgspec.DecodeError):
            return None
        if view.position != position or event_at(self._log, position).hash != view.head:
            return None
        self._saved, self._snapshot_bytes = (position, view.log_bytes), len(stored)
        self._archived = int.from_bytes(stored[32:40]), int.from_bytes(stored[40:48])
        return view

    def _save_if_due(self, view: V) -> None:
        """Archive a snapshot once the log has grown by more than it takes; between those, replace a rolling one."""
        events, grown = view.position - self._saved[0], view.log_bytes - self._saved[1]
        if (
            not self._folder
            or (events < SNAPSHOT_EVENTS and grown < SNAPSHOT_BYTES)
            or grown < self._snapshot_bytes / 8
        ):
            return
        packed = zstandard.compress(_encode(view), 1)
        self._saved, self._snapshot_bytes = (view.position, view.log_bytes), len(packed)
        archive = self._archives and view.log_bytes - self._archived[1] >= 1.25 * len(packed) + (1 << 15)
        if archive:
            self._archived = self._saved
        stored = b"".join([*(number.to_bytes(8) for number in self._archived), packed])
        with suppress(OSError, StorageError):  # A full or read-only disk only costs speed.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with new_file(self._folder / f"{view.position}{'' if archive else _ROLLING}", True, durable=False) as file:
                file.write(blake3(stored).digest() + stored)
            if not archive:
                for name in [name for _, name in self._snapshots() if name.endswith(_ROLLING)][1:]:
                    (self._folder / name).unlink()
