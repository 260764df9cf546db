"""From ids, given in a list or in a table, to a population's subjects."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from upheld.arguments import Names, TableOptions, dialect_of, names
from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError
from upheld.ledger.events import File
from upheld.projections.state import State
from upheld.replay.history import History
from upheld.replay.ids import IdTable, id_table

if TYPE_CHECKING:
    from upheld.tables import Table
    from upheld.tables.reading import Documents

DEFAULT_ID = "id"
_HINTED = 50


def file_of(table: "Table | Documents") -> File | None:
    return File(table.name.encode(errors="replace").decode(), table.digest) if table.digest else None


def ids_of(history: History, state: State, population: str) -> IdTable:
    return id_table(history, population, state.populations[population].id_events)


def subjects_named(history: History, state: State, population: str, ids: Sequence[str]) -> Array:
    subjects = ids_of(history, state, population).find([name.strip() for name in ids])
    if (subjects < 0).any():
        stray = ids[int(subjects.argmin())]
        raise InputError(f"{stray!r} is no subject of {population!r}; {_hint(history, state, population, [stray])}")
    return subjects


def read_with_ids(
    state: State, population: str, source: object, id: Names | None, options: TableOptions, *wanted: str
) -> "Table":
    """Read a table in which to expect the population's ids and the wanted columns."""
    from upheld.tables import read_table

    ids = names(id) or state.populations[population].id_columns or (DEFAULT_ID,)
    return read_table(source, dialect_of(options), [*ids, *map(str, wanted)])


def subjects_of(
    history: History,
    state: State,
    population: str,
    table: "Table",
    columns: Sequence[str],
    by_row: bool,
    others: bool = False,
) -> Array:
    """Each row's subject. With no id columns named, the population's own serve, else if `by_row` the row's place.

    With `others`, the table may also hold ids that are no subjects, and those get -1.
    """
    size, own = state.populations[population].size, state.populations[population].id_columns
    if not columns and own and all(map(table.has, own)):
        columns = own
    elif not columns and table.has(DEFAULT_ID) and (own or table.text(DEFAULT_ID).str.starts_with("row-").any()):
        columns = [DEFAULT_ID]
    elif not columns and by_row:
        if len(table) != size:
            raise InputError(
                f"{table.name} has {len(table):,} rows for {size:,} subjects; name its id column with --id"
            )
        _require_no_ids(ids_of(history, state, population), table, own)
        return np.arange(size)
    ids = table.ids(columns or (table.columns if len(table.columns) == 1 else own or [DEFAULT_ID]))
    subjects = ids_of(history, state, population).find(ids)
    if len(unknown := np.flatnonzero(subjects < 0)):
        strays = ids.gather(unknown[:_HINTED]).to_list()
        if not others or len(unknown) == len(ids) or _with_zeros(ids_of(history, state, population), strays):
            place = table.place(int(unknown[0]), "+".join(columns) or None)
            more = f", nor are {len(unknown) - 1:,} more, such as {strays[1]!r}" if len(unknown) > 1 else ""
            hint = _hint(history, state, population, strays)
            raise InputError(f"{place}: {strays[0]!r} is no subject of {population!r}{more}; {hint}")
    return subjects


def _require_no_ids(known: IdTable, table: "Table", own: Sequence[str]) -> None:
    """Matching by row would misread a table whose ids, under another header, are in another order."""
    for column in table.columns if own and len(table) > 1 else ():
        cells = table.text(column).fill_null("")
        if known.find([cells[0], cells[-1]]).min() >= 0:
            subjects = known.find(cells)
            if np.array_equal(np.sort(subjects), np.arange(len(cells))) and (np.diff(subjects) < 0).any():
                raise InputError(f"{table.name}: column {column!r} holds ids; name the id column with --id")


def _with_zeros(known: IdTable, strays: Sequence[str]) -> str | None:
    """A subject whose id is one of these, but for its leading zeros."""
    padded = ["0" * zeros + name for name in strays if name.isdecimal() for zeros in range(1, 20)]
    return next((name for name, subject in zip(padded, known.find(padded)) if subject >= 0), None)


def _hint(history: History, state: State, population: str, strays: Sequence[str]) -> str:
    if not state.populations[population].size:
        return "it has none yet"
    known = ids_of(history, state, population)
    if padded := _with_zeros(known, strays):
        return f"{padded!r} is, so a spreadsheet may have dropped leading zeros. Format the column as text"
    return (
        f"its ids are like {known.names(np.zeros(1, dtype=np.int64))[0]!r}. Correct or delete it, or declare it first"
    )
