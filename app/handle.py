"""What every group of a ledger's methods stands on: its history, seen now or at one past position."""

import getpass
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from msgspec import Struct

from upheld.arguments import When
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.events import Body
from upheld.projections.parsing import time_span
from upheld.projections.state import State
from upheld.replay.history import Command, History
from upheld.replay.trials import Trial
from upheld.replay.wording import Readable

if TYPE_CHECKING:
    from upheld.replay.comparison import Change


def actor_or_default(actor: str | None) -> str:
    try:
        name = actor or os.environ.get("UPHELD_ACTOR") or getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    if len(name) > 200 or not name.strip():
        raise Refused("an actor's name needs 1 to 200 characters; give another with --actor")
    return name


class Written(Struct, Readable, frozen=True):
    """The ledger's position after a command."""

    position: int

    def __str__(self) -> str:
        return f"recorded; position {self.position}"


class Handle:
    def __init__(self, history: History, actor: str | None, readonly: bool, pinned: int | None = None) -> None:
        self._history = history
        self._actor = actor_or_default(actor)
        self._readonly = readonly
        self._pinned = pinned

    @property
    def position(self) -> int:
        """The number of events that this ledger, or this view of it, holds."""
        return self._history.log.size() if self._pinned is None else self._pinned

    def _position_of(self, when: When, start: bool = False) -> int:
        """How many events there were at the end of `when`, or with `start`, just before it."""
        size, text = self.position, str(when).strip()
        if not (text.isascii() and text.isdecimal()):
            first, last = time_span(text)
            return self._history.position_at(first - 1 if start else last, size)
        if len(text) > 18 or int(text) > size:
            raise InputError(
                f"position {text[:20]} is past the ledger's end, which is {size}; write a date as 2027-01-15"
            )
        return max(0, int(text) - start)

    def _command_end(self, when: When) -> int:
        position = self._history.command_end(self._position_of(when))
        if not position:
            raise InputError(f"the ledger did not exist at {when}; `upheld log` shows when it began")
        return position

    def _reading(self) -> AbstractContextManager[State]:
        return self._history.reading(self._pinned)

    def _command(self) -> AbstractContextManager[Command]:
        if self._pinned is not None:
            raise Refused("the past is read-only; leave out --as-of to record this")
        if self._readonly:
            raise Refused("this ledger was opened read-only; open it with readonly=False to record this")
        return self._history.command(self._actor)

    def _require_real(self) -> None:
        if isinstance(self._history, Trial):
            raise Refused("a trial's events never happened, so it cannot be signed or copied; use the ledger itself")

    def _write(self, *bodies: Body) -> Written:
        with self._command() as command:
            for body in bodies:
                command.add(body)
            return Written(command.state.position)

    def _preview(self, edits: Sequence[Body]) -> "list[Change]":
        """The verdicts and responses that these edits would change. Nothing is written."""
        from upheld.replay.comparison import preview

        with self._reading() as state:
            return preview(self._history, state, edits, self._actor)
