"""`Ledger`, the front of the Python API, and the three ways to get one: create, open and adopt."""

import os
from itertools import chain
from pathlib import Path
from typing import Self

from upheld.arguments import Location, Rational, When, ledger_path, rational, whole_number
from upheld.credentials import Given, read_checkpoint, read_keys, several
from upheld.explaining import Explaining
from upheld.gates.evaluating import Evaluating
from upheld.gates.gating import Gating
from upheld.handle import Written, actor_or_default
from upheld.inspecting import Inspecting
from upheld.ledger import events
from upheld.ledger.checkpoint import origin_of
from upheld.ledger.keys import create_key
from upheld.monitoring import Monitoring
from upheld.projections.state import State
from upheld.replay.history import Command, open_history
from upheld.replay.trials import Trial
from upheld.replay.verify import Verification, VerificationFailed, verify_log
from upheld.replay.views import copy_of
from upheld.report.reporting import Reporting
from upheld.resolving import Resolving


class Ledger(Resolving, Explaining, Reporting, Inspecting, Gating, Evaluating, Monitoring):
    """A ledger, a bundle, or a read-only view of either's past. Threads may share one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        past = "" if self._pinned is None else f" as of {self._pinned}"
        return f"<upheld.Ledger {self._history.name}{past}>"

    def close(self) -> None:
        """Release the files. A view of the past holds none of its own."""
        if self._pinned is None:
            self._history.close()

    def as_of(self, when: When) -> "Ledger":
        """A read-only view of what was known at a position, a time, or the end of a day (UTC)."""
        return Ledger(self._history, self._actor, True, self._command_end(when))

    def suppose(self) -> "Ledger":
        """A copy of this state, in memory, on which any commands can be tried. Nothing is written."""
        with self._reading() as state:
            return Ledger(Trial(self._history, state), self._actor, False)

    def verify(self, *, key: Given = None, since: Given = None) -> Verification:
        """Replay this ledger from its first event, using no snapshot. Raises `VerificationFailed` if a check fails."""
        earlier = [read_checkpoint(each) for each in several(since)]
        report = verify_log(self._history.name, self._history.log, self.position, read_keys(key), earlier)
        if not report.ok:
            raise VerificationFailed(report)
        return report

    def rebuild(self) -> Written:
        """Discard every snapshot, and make the views anew from the log."""
        self._history.discard_snapshots()
        with self._reading() as state:
            return Written(state.position)


def open(path: Location | None = None, readonly: bool = False, *, actor: str | None = None) -> Ledger:
    """Open a ledger's folder, a backup or a bundle. The default is UPHELD_LEDGER, else ./assurance.ledger."""
    return Ledger(open_history(ledger_path(path)), actor, readonly)


def create(
    path: Location | None = None,
    risk: Rational = "0.05",
    audits: int = 10,
    *,
    actor: str | None = None,
    force: bool = False,
) -> Ledger:
    """Make a ledger with a risk budget for its whole life, and a signing key outside it.

    An audit's default risk is `risk / audits`. With `force`, a ledger already there is moved aside.
    """
    from upheld.ledger.store import create_store, require_vacant

    folder, identity = ledger_path(path), os.urandom(16)
    budget, planned, name = rational(risk, "--risk"), whole_number(audits, "--audits", 1), actor_or_default(actor)
    require_vacant(folder, force)
    Command(State(), name).add(events.Init(identity, budget, planned, b""))  # Refuse a bad budget before a key is made.
    command = Command(State(), name)
    command.add(events.Init(identity, budget, planned, create_key(origin_of(identity))))
    create_store(folder, command.finish(), force)
    return open(folder, actor=actor)


def adopt(
    source: Location,
    path: Location | None = None,
    *,
    reason: str = "adopted from a copy",
    actor: str | None = None,
    force: bool = False,
) -> Ledger:
    """Make a writable ledger from a backup or a bundle, once it verifies. The fork and a new key go on the record."""
    from upheld.ledger.store import create_store, require_vacant

    folder = ledger_path(path)
    require_vacant(folder, force)
    with open(source, readonly=True, actor=actor) as copy, copy._reading() as state:
        copy.as_of(state.position).verify()
        command = Command(copy_of(state), copy._actor)
        command.add(events.Adopt(create_key(origin_of(state.ledger)), Path(source).name, reason))
        create_store(folder, chain(copy._history.log.events(0, state.position), command.finish()), force)
    return open(folder, actor=actor)
