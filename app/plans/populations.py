"""Recording a population's table: the subjects and attribute values that the ledger does not hold yet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from upheld.arguments import TableOptions, dialect_of
from upheld.ledger import events
from upheld.ledger.columns import BLOCK_ROWS, Array, blocks, pack
from upheld.ledger.errors import InputError
from upheld.plans.plan import PopulationPlan
from upheld.projections.grouping import group_rows
from upheld.projections.populations import Attribute, Population
from upheld.projections.texts import text_key
from upheld.replay.history import Command, History
from upheld.replay.ids import id_blocks, id_table, ids_event
from upheld.subjects import file_of
from upheld.tables import Table, read_table
from upheld.tables.dialect import NOT_AVAILABLE

_BLOCK_LABELS = 1 << 18


class _Values(NamedTuple):
    values: Array
    exponents: Array
    labels: list[str]
    blank: Array


class PopulationTable:
    """Read before the ledger is locked."""

    def __init__(self, name: str, plan: PopulationPlan, folder: Path) -> None:
        self.name, self._plan = name, plan
        self._id_columns = tuple(
            map(str, plan.id if isinstance(plan.id, list) else [] if plan.id is None else [plan.id])
        )
        listed = plan.attributes if isinstance(plan.attributes, list) else [plan.attributes]
        pairs = [pair for each in listed for pair in (each.items() if isinstance(each, dict) else [(each, each)])]
        self._columns = {str(attribute): str(column) for attribute, column in pairs}
        if len({*self._columns, *plan.constants}) < len(pairs) + len(plan.constants):
            raise InputError("an attribute is listed twice; give each its own name")
        if unknown := set(plan.types) - set(self._columns) - set(plan.constants):
            raise InputError(f"types names {min(unknown)!r}, which is not among its attributes")
        source = folder / plan.file if isinstance(plan.file, str | Path) and plan.file != "-" else plan.file
        dialect = dialect_of({option: getattr(plan, option) for option in TableOptions.__annotations__})
        self._table = table = read_table(source, dialect, [*self._id_columns, *self._columns.values()])
        self.rows = len(table)
        if not self._id_columns:
            self._ids = "row-" + pl.int_range(1, len(table) + 1, eager=True).cast(pl.String)
            return
        self._ids = table.ids(self._id_columns)
        hashes = np.sort(self._ids.hash().to_numpy())
        if (hashes[1:] == hashes[:-1]).any() and len(repeats := (~self._ids.is_first_distinct()).arg_true()):
            repeated = self._ids[repeats[0]]
            first = table.place((self._ids == repeated).arg_true()[0]).rpartition(", ")[2]
            raise InputError(
                f"{table.place(repeats[0])}: the id {repeated!r} is also on {first}; give each subject one row"
            )

    def record(self, command: Command, history: History) -> int:
        """Gives the number of new subjects."""
        known, file = command.state.populations.get(self.name), file_of(self._table)
        if known and bool(known.id_columns) != bool(self._id_columns):
            raise InputError(
                f"it was first declared {'with' if known.id_columns else 'without'} an id; declare it the same way"
            )
        subjects = (
            id_table(history, self.name, known.id_events).find(self._ids) if known else np.full(len(self._ids), -1)
        )
        fresh = subjects < 0
        subjects[fresh] = (known.size if known else 0) + np.arange(np.count_nonzero(fresh))
        ids = self._ids if fresh.all() else self._ids.filter(pl.Series(fresh))
        for block in id_blocks(ids) if len(ids) or not known else ():
            command.add(ids_event(ids[block]))
            command.add(events.Subjects(self.name, block.stop - block.start, self._id_columns, file))
        population = command.state.populations[self.name]
        order = np.argsort(subjects, kind="stable")
        for name in (*self._columns, *self._plan.constants):
            for body in self._attribute_events(population, name, subjects, order, fresh):
                command.add(body)
        return len(ids)

    def _attribute_events(
        self, population: Population, name: str, subjects: Array, order: Array, fresh: Array
    ) -> list[events.Attributes]:
        table, column = self._table, self._columns.get(name, name)
        if name not in self._columns:
            table = read_table({name: [self._plan.constants[name]]})
        recorded = population.attribute(name) if name in population.attributes else None
        kind = self._plan.types.get(name) or (recorded.type if recorded else None)
        # Among numbers and dates NA can only be a blank. Among texts it may be North America.
        has_marks = kind != "text" and table.text(column).is_in(NOT_AVAILABLE).any()
        blanked = table.with_missing(NOT_AVAILABLE) if has_marks else table
        kind = kind or blanked.kind(column)
        if recorded and recorded.type != kind:
            raise InputError(f"attribute {name!r} is recorded as {recorded.type}, and a type cannot change")
        read = _read(table if kind == "text" else blanked, column, kind)
        if table is not self._table:
            read = _as_constant(read, fresh, is_whole=len(subjects) == population.size)
        adding = ~read.blank
        if recorded:
            held = np.flatnonzero(adding & recorded.present[subjects])
            if len(differing := held[_differs(recorded, subjects[held], read, held)]):
                if table is not self._table:
                    raise InputError(
                        f"{self._table.place(int(differing[0]))}: {self._ids[int(differing[0])]!r} is on record with "
                        f"another {name!r}; give new subjects new ids, and send either them alone or all subjects"
                    )
                place = table.place(int(differing[0]), column)
                raise InputError(
                    f"{place}: the ledger holds another value, which never changes; give the attribute a new name"
                )
            adding[held] = False
        rows, found = order[adding[order]], []
        parts = blocks(len(rows), _BLOCK_LABELS if len(read.labels) > _BLOCK_LABELS else BLOCK_ROWS)
        if not parts and recorded is None:
            parts = [slice(0)]  # An attribute that is blank throughout is still declared.
        for block in parts:
            chosen, labels = rows[block], list[str]()
            values = read.values[chosen]
            if kind == "text":
                codes, samples = group_rows([values], len(values))
                values, labels = codes, [read.labels[code] for code in values[samples].tolist()]
            exponents = pack(read.exponents[chosen]) if kind == "number" else ()
            columns = pack(subjects[chosen]), pack(values), exponents
            found.append(events.Attributes(self.name, name, kind, *columns, tuple(labels), file_of(self._table)))
        return found


def _read(table: Table, column: str, kind: events.AttributeType) -> _Values:
    zeros = np.zeros(len(table), dtype=np.int16)
    if kind == "text":
        labels, codes = table.levels(column, verbatim=True)
        return _Values(codes, zeros, labels, codes < 0)
    if kind == "date":
        dates, blank = table.dates(column)
        return _Values(dates, zeros, [], blank)
    numbers = table.numbers(column)
    return _Values(numbers.mantissa, numbers.exponent, [], numbers.blank)


def _as_constant(one: _Values, fresh: Array, is_whole: bool) -> _Values:
    """A constant describes every row, unless the file lists all subjects so far. Then it describes the new ones."""
    everywhere = np.zeros(len(fresh), dtype=np.int64)
    blank = one.blank[everywhere] | (~fresh if is_whole else False)
    return _Values(one.values[everywhere], one.exponents[everywhere], one.labels, blank)


def _differs(recorded: Attribute, subjects: Array, read: _Values, rows: Array) -> Array:
    old, new = recorded.values[subjects], read.values[rows]
    if recorded.type == "text" and len(rows):
        codes: dict[object, int] = {}
        old, new = (
            np.array([codes.setdefault(text_key(label, True), len(codes)) for label in labels])[values]
            for labels, values in ((recorded.labels, old), (read.labels, new))
        )
    return np.asarray((old != new) | (recorded.exponents[subjects] != read.exponents[rows]))
