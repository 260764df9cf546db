"""Recording observations."""

from collections.abc import Mapping, Sized
from typing import Any, Unpack

import numpy as np
from msgspec import Struct

from upheld.arguments import Names, TableOptions, names
from upheld.handle import Handle
from upheld.ledger import events
from upheld.ledger.columns import Array, blocks, pack
from upheld.ledger.errors import InputError
from upheld.projections.observations import CLASH
from upheld.projections.state import lookup
from upheld.replay.history import Command
from upheld.replay.wording import Readable, counted
from upheld.subjects import DEFAULT_ID, file_of, read_with_ids, subjects_named, subjects_of
from upheld.values import cell_of, column_values, each_once, plain_values

_FEW = 2000


class Observed(Struct, Readable, frozen=True):
    """`repeated` were already active on these premises, `blank` had no value, and `rounded` had too many decimals.

    `clashing` disagree with other active observations.
    """

    position: int
    added: int
    repeated: int = 0
    blank: int = 0
    rounded: int = 0
    clashing: int = 0

    def __str__(self) -> str:
        notes = {
            "already recorded": self.repeated,
            "blank": self.blank,
            "rounded to the channel's decimals": self.rounded,
        }
        others = "".join(f", {count:,} {note}" for note, count in notes.items() if count)
        text = f"added {counted(self.added, 'observation')}{others}; position {self.position}"
        if self.clashing:
            text += (
                f"\n  subjects whose observations now disagree: {self.clashing:,}. Linked claims are OPEN until you"
                " retract the wrong ones, or revoke their premise"
            )
        return text


def is_by_id(table: object) -> bool:
    return isinstance(table, Mapping) and not any(
        isinstance(each, Sized) and not isinstance(each, str) for each in table.values()
    )


def _add_observations(
    command: Command, channel: str, premises: tuple[str, ...], subjects: Array, values: Array, file: events.File | None
) -> tuple[int, int]:
    """Add the values, for distinct subjects in order, that are not on record with these premises.

    Gives how many those are, and how many of them clash with active ones.
    """
    state = command.state
    observations = state.channels[channel]
    fresh = ~observations.holds(subjects, premises, values, state.populations[observations.channel.population].size)
    subjects, values = subjects[fresh], values[fresh]
    may_clash = observations.has_records(subjects)
    for block in blocks(len(subjects)):
        command.add(events.Observe(channel, premises, pack(subjects[block]), pack(values[block]), file))
    clashing = state.observations(channel).dense_supports[subjects] == CLASH if may_clash else []
    return len(subjects), int(np.count_nonzero(clashing))


class Observing(Handle):
    def observe(
        self,
        table: Any,
        *,
        channel: str,
        premises: Names,
        id: Names | None = None,
        column: str | None = None,
        map: Mapping[Any, Any] | None = None,
        **options: Unpack[TableOptions],
    ) -> Observed:
        """Record a channel's values, from a table or from `{id: value}`. They rest on all the premises together."""
        support = tuple(sorted(names(premises)))
        if not support:
            raise InputError("an observation rests on a premise; name one with --premise")
        with self._command() as command:
            state = command.state
            definition = lookup(state.channels, channel, "channel").channel
            state.require_in_force(support)
            if is_by_id(table):
                ids = [str(name) for name in table]
                plain = None if map or options or len(ids) > _FEW else plain_values(definition, table.values())
                if plain is not None and len(plain) == len(ids):
                    subjects = subjects_named(self._history, state, definition.population, ids)
                    if len(set(subjects.tolist())) == len(ids):
                        order = subjects.argsort()
                        added, clashing = _add_observations(
                            command, channel, support, subjects[order], np.array(plain, dtype=np.int64)[order], None
                        )
                        return Observed(state.position, added, len(ids) - added, clashing=clashing)
                table, id, column = (
                    {DEFAULT_ID: ids, "value": [cell_of(each) for each in table.values()]},
                    DEFAULT_ID,
                    "value",
                )
            read = read_with_ids(state, definition.population, table, id, options, column or channel)
            if column is None and not read.has(channel) and not options.get("header", True) and len(read.columns) == 1:
                column = read.columns[0]
            column = str(column or channel)
            subjects = subjects_of(self._history, state, definition.population, read, names(id), [column])
            rows, values, rounded = column_values(definition, read, column, map or {})
            subjects, values = each_once(read, rows, subjects[rows], values)
            added, clashing = _add_observations(command, channel, support, subjects, values, file_of(read))
            return Observed(state.position, added, len(rows) - added, len(read) - len(rows), rounded, clashing)
