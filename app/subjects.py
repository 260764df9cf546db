"""From ids, given in a list or in a table, to a population's subjects."""

import re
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
from upheld.replay.wording import listed

if TYPE_CHECKING:
    from upheld.tables import Table
    from upheld.tables.reading import Documents

DEFAULT_ID = "id"
_HINTED = 50
_TELLING_ROWS = 20
"""With fewer, any column may differ on every row."""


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


def subjects_listed(history: History, state: State, population: str, table: "Table", columns: Sequence[str]) -> Array:
    """The subjects of a table, or of a bare list of ids, whose first line is then no header."""
    is_list = len(table.columns) == 1
    table = table.without_blanks(table.columns[0]) if is_list else table
    subjects = subjects_of(history, state, population, table, columns)
    own = state.populations[population].id_columns or (DEFAULT_ID,)
    if is_list and table.has_header_row and not columns and not all(map(table.has, own)):
        first, known = table.columns[0], ids_of(history, state, population)
        is_subject = known.find([first])[0] >= 0
        if first == "0" and is_subject:  # That is also how pandas heads a column without a name.
            raise InputError(f"{table.name}: its first line, 0, may be a header or an id; give --id 0 or --no-header")
        is_like_others = first != "0" and _shape(first) in map(_shape, known.names(subjects[:_HINTED]))
        if is_subject or is_like_others:
            subjects = np.append(subjects_named(history, state, population, [first]), subjects)
    if not len(subjects):
        raise InputError(f"{table.name} lists no subjects; check the file")
    return subjects


def _shape(name: str) -> str:
    return re.sub(r"\d+", "9", name.casefold())


def subjects_of(
    history: History,
    state: State,
    population: str,
    table: "Table",
    columns: Sequence[str],
    values: Sequence[str] = (),
    others: bool = False,
) -> Array:
    """Each row's subject. With no id columns named, the population's own serve, else the row's place.

    Only a table with columns of `values` is matched by place. With `others`, ids that are no subjects get -1.
    """
    own = state.populations[population].id_columns
    spare = table.besides([*values, *state.channels]) if own and len(table) > 1 else []
    if not columns and own and all(map(table.has, own)):
        columns = own
    elif not columns and table.has(DEFAULT_ID) and (own or table.text(DEFAULT_ID).str.starts_with("row-").any()):
        columns = [DEFAULT_ID]
        for column in spare:
            cells = table.text(column).fill_null("")
            if cells.is_unique().all() and not cells.equals(table.text(DEFAULT_ID)):
                if ids_of(history, state, population).find(cells).min() >= 0:
                    raise _other_ids(table, column)
    elif not columns and values:
        return _by_row(history, state, population, table, spare)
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


def _by_row(history: History, state: State, population: str, table: "Table", spare: Sequence[str]) -> Array:
    """Refused where the rows may be in another order than the subjects, which would give each another's value."""
    view, fix = state.populations[population], "name its id column with --id"
    if len(table) != view.size:
        raise InputError(f"{table.name} has {len(table):,} rows for {view.size:,} subjects; {fix}")
    if part := [name for name in view.id_columns if table.has(name)]:
        raise InputError(f"{table.name} has {listed(part)}, but an id is {' and '.join(view.id_columns)}; add the rest")
    if view.id_columns and view.id_events and history.command_end(view.id_events[-1]) >= view.id_events[0]:
        raise InputError(f"{table.name}: {population!r} came from several files, so rows have no sure order; {fix}")
    for column in spare:
        cells = table.text(column).fill_null("")
        subjects = ids_of(history, state, population).find(cells) if cells.is_unique().all() else None
        if subjects is None or np.array_equal(subjects, np.arange(view.size)):
            continue
        whole = cells.cast(int, strict=False)
        is_naming = not whole.is_sorted() if not whole.has_nulls() else table.kind(column) == "text"
        if subjects.min() >= 0 or (is_naming and len(table) >= _TELLING_ROWS):
            raise _other_ids(table, column)
    return np.arange(view.size)


def _other_ids(table: "Table", column: str) -> InputError:
    return InputError(f"{table.name}: column {column!r} may hold ids; name the id column with --id, or take it out")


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
