"""Feeding a monitor with outcomes, each id counting once, and switching its prior."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from msgspec import Struct, field

from upheld.arguments import Names, TableOptions, dialect_of, names
from upheld.handle import Handle
from upheld.ledger.chain import event_at
from upheld.ledger.columns import Array, pack, view
from upheld.ledger.errors import Damaged, InputError, Refused
from upheld.ledger.events import Channel, Outcomes, Switch
from upheld.projections.monitors import MonitorView
from upheld.projections.state import State
from upheld.replay.history import History
from upheld.replay.ids import id_blocks, id_table, ids_event
from upheld.replay.wording import Readable, counted, listed, rounded
from upheld.subjects import file_of
from upheld.values import column_values

if TYPE_CHECKING:
    import polars as pl

    from upheld.tables import Table

_FEW_ROWS = 1000
_RESPELLINGS = {
    r"(-?\d+)\.0": "$1",
    r"(\d{4}-\d\d-\d\d)[T ]([\d:.]+)(?:Z|\+00:?00| UTC)?": "$1 $2",
    r"((?:[\d-]{10} )?\d\d:\d\d:\d\d)(?:\.0+|(\.\d*[1-9])0+)": "$1$2",
    r"((?:[\d-]{10} )?\d\d:\d\d):00": "$1",
    r"(\d{4}-\d\d-\d\d) 00:00": "$1",
}
"""In turn, they bring a whole number or an ISO time to its shortest spelling."""
_OUTCOME = Channel("outcome", "", "binary", ("0", "1"), 0, 1, 0)


class MonitorReading(Struct, Readable, frozen=True):
    """A monitor after a command. `fired_row` counts from 1; `added`, `repeated` and `blank` count the table's rows."""

    monitor: str
    null: str
    fired: bool
    evidence: Decimal
    boundary: Fraction
    position: int
    rows: int
    ones: int
    phase: int
    fired_row: int | None
    revoked_premises: tuple[str, ...]
    added: int = 0
    repeated: int = 0
    blank: int = 0

    def __str__(self) -> str:
        standing = f"FIRED at row {self.fired_row:,}" if self.fired else "has not fired"
        lines = [
            f"{self.monitor} {standing}: evidence {self.evidence:.5g}, boundary {rounded(self.boundary)}",
            f"  {counted(self.rows, 'row')}, {counted(self.ones, 'one')}, phase {self.phase}, position {self.position}",
        ]
        if self.added or self.repeated or self.blank:
            lines.append(f"  {self.added:,} added, {self.repeated:,} seen before, {self.blank:,} blank")
        if self.blank:
            lines.append(
                "  Blank outcomes do not count. Feed them once known: a stream with chosen gaps proves nothing"
            )
        if not (self.fired or self.added or self.repeated):
            lines.append(f"  It fires if the stream shows that {self.null} is false. Silence does not show it true")
        if self.revoked_premises:
            lines.append(f"  Gates treat it as unmet while these premises are revoked: {listed(self.revoked_premises)}")
        return "\n".join(lines)


def read_monitor(state: State, name: str, added: int = 0, repeated: int = 0, blank: int = 0) -> MonitorReading:
    monitor = state.monitor(name)
    return MonitorReading(
        monitor=name,
        null=f"rate {monitor.definition.operator} {rounded(monitor.definition.rate, digits=9)}",
        fired=monitor.fired,
        evidence=monitor.evidence,
        boundary=monitor.boundary,
        position=state.position,
        rows=monitor.rows,
        ones=monitor.ones,
        phase=monitor.phase.index,
        fired_row=monitor.firing.row if monitor.firing else None,
        revoked_premises=tuple(premise for premise in monitor.definition.premises if not state.supports([premise])),
        added=added,
        repeated=repeated,
        blank=blank,
    )


class Monitoring(Handle):
    def monitor(
        self,
        name: str,
        table: object,
        *,
        id: Names | None = None,
        column: str | None = None,
        map: Mapping[Any, Any] | None = None,
        **options: Unpack[TableOptions],
    ) -> MonitorReading:
        """Feed a table's 0/1 outcomes in row order. An id fed before is passed over, so a growing log can be fed again.

        Without `id` and `column`, the table is a mapping from id to outcome.
        """
        from upheld.tables import read_table

        id_columns = list(names(id))
        if isinstance(table, Mapping) and not id_columns and column is None:
            table, id_columns, column = {"id": list(table), "outcome": list(table.values())}, ["id"], "outcome"
        if not id_columns or column is None:
            raise InputError("name the table's ids with --id and its outcomes with --column, so each row counts once")
        given = read_table(table, dialect_of(options), [*id_columns, column])
        ids, values = _row_ids(given, id_columns), np.full(len(given), -1, dtype=np.int8)
        rows, outcomes, _ = column_values(_OUTCOME, given, column, map or {})
        values[rows] = outcomes
        rows = _first_rows(given, column, ids, values)
        file = file_of(given)
        with self._command() as command:
            monitor = command.state.monitor(name)
            earlier = _fed_values(self._history, monitor, ids.gather(rows))
            if len(changed := rows[earlier == 1 - values[rows]]):
                row = int(changed[0])
                raise Refused(
                    f"{given.place(row, column)}: id {ids[row]!r} was fed before with outcome {1 - values[row]}; "
                    "a monitor's rows cannot change, so correct the table or declare a new monitor"
                )
            rows = rows[earlier < 0]
            new_ids = ids.gather(rows)
            for block in id_blocks(new_ids) if len(rows) else ():
                command.add(ids_event(new_ids[block]))
                command.add(Outcomes(name, monitor.last_fed, pack(values[rows[block]]), file))
            blank = int(np.count_nonzero(values < 0))
            return read_monitor(command.state, name, len(rows), len(values) - blank - len(rows), blank)

    def switch(self, name: str, prior: str | Mapping[Any, Any], *, rebase: bool = False) -> MonitorReading:
        """Change the prior before the next row. Evidence restarts at 1, under a higher boundary.

        The rates keep the standing that past rows gave them, unless `rebase` asks for future rows only.
        """
        from upheld.plans.monitors import read_prior

        body = Switch(name, read_prior(prior, "--prior"), bool(rebase))
        with self._command() as command:
            command.add(body)
            return read_monitor(command.state, name)


def _row_ids(table: "Table", columns: list[str]) -> "pl.Series":
    """The same for a row in whatever order its id's columns are named, and whatever program saved them."""
    from upheld.tables.grid import fold

    return table.ids(sorted(columns, key=fold), _respelled)


def _respelled(cells: "pl.Series") -> "pl.Series":
    for pattern, plain in _RESPELLINGS.items() if cells.str.contains("[.:]").any() else ():
        cells = cells.str.replace(f"^{pattern}$", plain)
    return cells


def _first_rows(table: "Table", column: str, ids: "pl.Series", values: Array) -> Array:
    """The first row that gives each id an outcome. Later ones must agree with it."""
    rows = np.flatnonzero(values >= 0)
    named = ids.gather(rows)
    first = named.is_first_distinct().to_numpy()
    if not first.all():
        pairs = named.to_frame().with_columns(outcome=values[rows]).to_struct()
        distinct = pairs.is_first_distinct().to_numpy()
        if len(differing := rows[distinct & ~first]):
            row = int(differing[0])
            raise InputError(
                f"{table.place(row, column)}: id {ids[row]!r} has the other outcome in an earlier row; "
                "correct one of them, or add an --id column that tells them apart"
            )
    firsts: Array = rows[first]
    return firsts


class _Fed(Struct):
    """A monitor's rows as read from the log so far: its `Ids` events, and the outcomes in order."""

    id_events: list[int] = field(default_factory=list)
    values: bytearray = field(default_factory=bytearray)


def _fed_values(history: History, monitor: MonitorView, ids: "pl.Series") -> Array:
    """The outcome already recorded for each id, or -1."""
    owner = "monitor", monitor.definition.name
    fed: _Fed = history.caches.setdefault(owner, _Fed())
    position, unread = monitor.last_fed, []
    while position > (fed.id_events[-1] + 1 if fed.id_events else 0):
        body = event_at(history.log, position).body()
        if not isinstance(body, Outcomes):
            raise Damaged("it should hold a monitor's outcomes", "rules", position)
        unread.append((position, view(body.values).astype(np.int8).tobytes()))
        position = body.previous
    for position, values in reversed(unread):
        fed.id_events.append(position - 1)
        fed.values += values
    # A join passes over every id fed so far, which a few rows at a time must not pay for.
    few = len(ids) < _FEW_ROWS
    indices = id_table(history, owner, fed.id_events).find(ids.to_list() if few else ids)
    earlier = np.full(len(ids), -1, dtype=np.int8)
    earlier[indices >= 0] = np.frombuffer(fed.values, dtype=np.int8)[indices[indices >= 0]]
    return earlier
