"""Withdrawing evidence, reinstating it, and saying that none can be had."""

from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from upheld.arguments import Names, TableOptions, names
from upheld.handle import Handle, Written
from upheld.ledger import events
from upheld.ledger.columns import Array, blocks, pack
from upheld.ledger.errors import InputError, Refused
from upheld.projections.grouping import distinct
from upheld.projections.state import State, lookup
from upheld.subjects import read_with_ids, subjects_listed, subjects_named

if TYPE_CHECKING:
    from upheld.replay.comparison import Change


class Withdrawing(Handle):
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
            listed = listed[state.observations(channel).retractable(listed, premise, kept=not keep_audits)]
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

    def _listed(
        self, state: State, channel: str, ids: tuple[str, ...], table: Any, id: Names | None, options: TableOptions
    ) -> Array:
        definition = lookup(state.channels, channel, "channel").channel
        if bool(ids) == (table is not None):
            raise InputError("name the subjects with --subject, or a table of them with --from")
        if table is None:
            return distinct(subjects_named(self._history, state, definition.population, ids))
        read = read_with_ids(state, definition.population, table, id, options)
        return distinct(subjects_listed(self._history, state, definition.population, read, names(id)))
