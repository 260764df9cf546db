"""The ledger's state at a glance, and its events."""

import time
from collections.abc import Iterator

from upheld.arguments import Names, When, names
from upheld.handle import Handle
from upheld.ledger.errors import InputError
from upheld.ledger.events import KINDS
from upheld.projections.state import lookup
from upheld.replay.entries import Entry, entries
from upheld.replay.status import Status, status_of

_FOLLOW_SECONDS = 0.2


class Inspecting(Handle):
    def status(self) -> Status:
        """The risk budget, and every premise, population, channel, audit, claim, monitor and gate."""
        with self._reading() as state:
            return status_of(state)

    def log(
        self,
        *,
        kind: Names | None = None,
        name: Names | None = None,
        actor: Names | None = None,
        since: When | None = None,
        until: When | None = None,
        follow: bool = False,
    ) -> list[Entry] | Iterator[Entry]:
        """The events of these kinds, about these names, by these actors. `follow` gives an endless iterator."""
        known = {each: each for each, _ in KINDS.values()}
        wanted = {lookup(known, each, "kind of event") for each in names(kind)}, set(names(name)), set(names(actor))
        after = 0 if since is None else self._position_of(since, start=True)
        if not follow:
            return list(
                entries(self._history.log, after, self.position if until is None else self._position_of(until), *wanted)
            )
        if until is not None or self._pinned is not None:
            raise InputError("--follow watches the present; leave out --until and --as-of")
        return self._following(after, wanted)

    def _following(self, after: int, wanted: tuple[set[str], set[str], set[str]]) -> Iterator[Entry]:
        while True:
            yield from entries(self._history.log, after, after := self.position, *wanted)
            time.sleep(_FOLLOW_SECONDS)
