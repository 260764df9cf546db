"""Recording observations, and withdrawing evidence."""

from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np
from msgspec import Struct

from upheld.arguments import Names, TableOptions, dialect_of, names
from upheld.handle import Handle, Written
from upheld.ledger import events
from upheld.ledger.columns import Array, blocks, pack
from upheld.ledger.errors import InputError, Refused
from upheld.projections.grouping import distinct
from upheld.projections.state import State, lookup
from upheld.replay.history import Command
from upheld.replay.wording import Readable, counted
from upheld.subjects import DEFAULT_ID, file_of, subjects_named, subjects_of
from upheld.values import cell_of, column_values, each_once, plain_values

if TYPE_CHECKING:
    from upheld.replay.comparison import Change
    from upheld.tables import Table

_FEW = 2000


class Observed(Struct, Readable, frozen=True):
    """`repeated` were already active on these premises, `blank` had no value, and `rounded` had too many decimals."""

    position: int
    added: int
    repeated: int = 0
    blank: int = 0
    rounded: int = 0

    def __str__(self) -> str:
        notes = {
            "already recorded": self.repeated,
            "blank": self.blank,
            "rounded to the channel's decimals": self.rounded,
        }
        others = "".join(f", {count:,} {note}" for note, count in notes.items() if count)
        return f"added {counted(self.added, 'observation')}{others}; position {self.position}"


def _is_by_id(table: object) -> bool:
    return isinstance(table, Mapping) and not any(
        isinstance(each, Sized) and not isinstance(each, str) for each in table.values()
    )


def _add_observations(
    command: Command, channel: str, premises: tuple[str, ...], subjects: Array, values: Array, file: events.File | None
) -> int:
    """Add those of the values, for distinct subjects in order, that are not on record with these premises."""
    state = command.state
    observations = state.channels[channel]
    fresh = ~observations.holds(subjects, premises, values, state.populations[observations.channel.population].size)
    subjects, values = subjects[fresh], values[fresh]
    for block in blocks(len(subjects)):
        command.add(events.Observe(channel, premises, pack(subjects[block]), pack(values[block]), file))
    return len(subjects)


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
            if _is_by_id(table):
                ids = [str(name) for name in table]
                plain = None if map or options or len(ids) > _FEW else plain_values(definition, table.values())
                if plain is not None and len(plain) == len(ids):
                    subjects = subjects_named(self._history, state, definition.population, ids)
                    if len(set(subjects.tolist())) == len(ids):
                        order = subjects.argsort()
                        added = _add_observations(
                            command, channel, support, subjects[order], np.array(plain, dtype=np.int64)[order], None
                        )
                        return Observed(state.position, added, len(ids) - added)
                table, id, column = (
                    {DEFAULT_ID: ids, "value": [cell_of(each) for each in table.values()]},
                    DEFAULT_ID,
                    "value",
                )
            read = self._read(state, definition, table, id, options, column or channel)
            if column is None and not read.has(channel) and not options.get("header", True) and len(read.columns) == 1:
                column = read.columns[0]
            rows, values, rounded = column_values(definition, read, str(column or channel), map or {})
            subjects = subjects_of(self._history, state, definition.population, read, names(id), by_row=True)[rows]
            subjects, values = each_once(read, rows, subjects, values)
            added = _add_observations(command, channel, support, subjects, values, file_of(read))
            return Observed(state.position, added, len(rows) - added, len(read) - len(rows), rounded)

    def _read(
        self, state: State, channel: events.Channel, table: Any, id: Names | None, options: TableOptions, *wanted: str
    ) -> "Table":
        from upheld.tables import read_table

        ids = names(id) or state.populations[channel.population].id_columns or (DEFAULT_ID,)
        return read_table(table, dialect_of(options), [*ids, *map(str, wanted)])

    def _listed(
        self, state: State, channel: str, ids: tuple[str, ...], table: Any, id: Names | None, options: TableOptions
    ) -> Array:
        definition = lookup(state.channels, channel, "channel").channel
        if bool(ids) == (table is not None):
            raise InputError("name the subjects with --subject, or a table of them with --from")
        if table is None:
            return distinct(subjects_named(self._history, state, definition.population, ids))
        read = self._read(state, definition, table, id, options)
        return distinct(subjects_of(self._history, state, definition.population, read, names(id), by_row=False))

    def retract(
        self,
        *,
        channel: str,
        reason: str,
        subjects: Names | None = None,
        subject: Names | None = None,
        from_: Any = None,
        id: Names | None = None,
        premise: str | None = None,
        premises: Names | None = None,
        keep_audits: bool = False,
        dry_run: bool = False,
        **options: Unpack[TableOptions],
    ) -> "Written | list[Change]":
        """Withdraw these subjects' observations, or only those that rest on one premise.

        With `keep_audits`, audits that have drawn them keep their values. `dry_run` lists what would change.
        """
        premise, *others = names(premise) + names(premises) or (None,)
        if others:
            raise InputError("a retraction names at most one premise; retract once for each")

        def edits(state: State) -> list[events.Body]:
            listed = self._listed(state, channel, names(subjects) + names(subject), from_, id, options)
            state.require_premises(names(premise))
            observations = state.observations(channel)
            records = np.concatenate(
                [observations.records(listed), *(() if keep_audits else observations.kept.values())], axis=1
            )
            listed = listed[np.isin(listed, records[0, observations.resting_on(premise)[records[1]]])]
            if not len(listed):
                resting = f" that rests on {premise!r}" if premise else ""
                raise Refused(
                    f"none of these subjects has an observation of {channel!r}{resting}, so there is nothing to retract"
                )
            return [
                events.Retract(channel, pack(listed[each]), premise, keep_audits, reason)
                for each in blocks(len(listed))
            ]

        if dry_run:
            with self._reading() as state:
                return self._preview(edits(state))
        with self._command() as command:
            return Written([command.add(body) for body in edits(command.state)][-1])

    def unavailable(
        self,
        *,
        channel: str,
        reason: str,
        subjects: Names | None = None,
        subject: Names | None = None,
        from_: Any = None,
        id: Names | None = None,
        **options: Unpack[TableOptions],
    ) -> Written:
        """Record that these values cannot be had. They stay worst case, and are not asked for again."""
        with self._command() as command:
            listed = self._listed(command.state, channel, names(subjects) + names(subject), from_, id, options)
            listed = listed[~command.state.observations(channel).unavailable[listed]]
            for block in blocks(len(listed)):
                command.add(events.Unavailable(channel, pack(listed[block]), reason))
            return Written(command.state.position)

    @overload
    def revoke(self, name: str, *, reason: str, dry_run: Literal[False] = False) -> Written: ...
    @overload
    def revoke(self, name: str, *, reason: str, dry_run: bool) -> "Written | list[Change]": ...
    def revoke(self, name: str, *, reason: str, dry_run: bool = False) -> "Written | list[Change]":
        """Withdraw a premise or an audit, and all that rests on it. `dry_run` lists what would change."""
        body = events.Revoke(name, reason)
        return self._preview([body]) if dry_run else self._write(body)

    def restore(self, name: str, *, reason: str) -> Written:
        """Reinstate a revoked premise or audit. Retracted observations stay retracted."""
        return self._write(events.Restore(name, reason))

    def retire(self, name: str, *, reason: str) -> Written:
        """Take a claim or gate out of use. Its history stays."""
        return self._write(events.Retire(name, reason))
