"""All of a population's subjects, merged into cells for one group of channels, and kept up to date edit by edit.

Cells are keyed by what supports their values and not by whether it is revoked, so a revocation moves no subject.
"""

from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array, narrowest
from upheld.projections.exact import Exact, totals_by
from upheld.projections.grouping import distinct, group_rows
from upheld.projections.observations import CLASH, Observations
from upheld.projections.regions.links import Linked
from upheld.projections.regions.vertices import Cells, shapes

_BLOCK = 1 << 20
_CONTEXTS = 4


class _Table(NamedTuple):
    classes: Array
    counts: Array
    supports: dict[str, Array]
    values: dict[str, Array]
    sums: dict[str, Array]


def _stacked(tables: list[_Table]) -> _Table:
    by_channel = [
        {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        for parts in ([t.supports for t in tables], [t.values for t in tables], [t.sums for t in tables])
    ]
    return _Table(np.concatenate([t.classes for t in tables]), np.concatenate([t.counts for t in tables]), *by_channel)


class Tally:
    """`_contexts` lists the patterns of active supports under which members of a cell are known to act alike."""

    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        classes = linked.classes()
        self._classes, self._members = narrowest(classes.codes), classes.samples
        self._has_shapes = bool(linked.numbers) and (len(linked.channels) > 1 or bool(linked.relations))
        self._contexts: list[dict[str, Array]] = []
        self._versions: dict[str, int] = {}
        self._table: _Table | None = None

    def cells(self) -> tuple[Cells, dict[str, Array]]:
        """The cells now, and each one's dense support by channel."""
        channels = {name: self.linked.state.observations(name) for name in self.linked.channels}
        now = {name: each.active for name, each in channels.items()}
        table, self._table = self._table, None
        table = table and self._updated(table, channels)
        if table is None or not self._still_alike(table, now):
            self._contexts = [now, *self._contexts[: _CONTEXTS - 1]] if table else [now]
            table = self._built(channels)
        self._table, self._versions = table, {name: each.version for name, each in channels.items()}
        return self._as_cells(table, now), table.supports

    def _as_cells(self, table: _Table, active: dict[str, Array]) -> Cells:
        known = {name: active[name].take(supports, mode="clip") for name, supports in table.supports.items()}
        return Cells(self._members[table.classes], table.counts, known, table.values, table.sums)

    def _still_alike(self, table: _Table, now: dict[str, Array]) -> bool:
        if not self._has_shapes:
            return True
        known = self._as_cells(table, now).known
        alike = ~np.any([known[name] for name in self.linked.numbers], axis=0)
        for context in self._contexts:
            then = self._as_cells(table, context).known
            alike |= np.all([known[name] == then[name] for name in known], axis=0)
        return bool(alike.all())

    def _rows(self, subjects: Array | slice, supports: dict[str, Array], values: dict[str, Array], sign: int) -> _Table:
        classes = self._classes[subjects]
        sums = {name: values[name].astype(np.int64) * sign for name in self.linked.numbers}
        return _Table(classes, np.full(len(classes), sign), supports, values, sums)

    def _current(self, subjects: Array | slice, channels: dict[str, Observations]) -> _Table:
        supports = {name: each.dense_supports[subjects] for name, each in channels.items()}
        return self._rows(subjects, supports, {name: each.dense_values[subjects] for name, each in channels.items()}, 1)

    def _built(self, channels: dict[str, Observations]) -> _Table:
        starts = range(0, max(1, len(self._classes)), _BLOCK)
        tables = [self._merged(self._current(slice(start, start + _BLOCK), channels)) for start in starts]
        return tables[0] if len(tables) == 1 else self._merged(_stacked(tables))

    def _updated(self, table: _Table, channels: dict[str, Observations]) -> _Table | None:
        """Take each edited subject out as it was and put it in as it is, unless the edits are forgotten."""
        journals = {}
        for name, observations in channels.items():
            if (journal := observations.replaced_since(self._versions[name])) is None:
                return None
            journals[name] = journal
        edited = [entries.subjects for journal in journals.values() for entries in journal]
        if not edited:
            return table
        subjects = distinct(np.concatenate(edited))
        current = self._current(subjects, channels)
        supports, values = (
            {name: each.copy() for name, each in part.items()} for part in (current.supports, current.values)
        )
        for name, journal in journals.items():
            for entries in journal:
                slots = np.searchsorted(subjects, entries.subjects)
                supports[name][slots], values[name][slots] = entries.supports, entries.values
        return self._merged(_stacked([table, self._rows(subjects, supports, values, -1), current]))

    def _merged(self, table: _Table) -> _Table:
        keys = [table.classes, *table.supports.values(), *(table.values[name] for name in self.linked.named)]
        for context in self._contexts if self._has_shapes else ():
            keys += self._shapes(self._as_cells(table, context))
        codes, samples = group_rows(keys, len(table.classes))
        counts = totals_by(codes, len(samples), table.counts)
        kept = np.flatnonzero(counts)
        return _Table(
            table.classes[samples[kept]],
            counts[kept],
            {name: supports[samples[kept]] for name, supports in table.supports.items()},
            {name: values[samples[kept]] for name, values in table.values.items()},
            {
                name: Exact.of(totals_by(codes, len(samples), sums)[kept]).numerators
                for name, sums in table.sums.items()
            },
        )

    def _shapes(self, cells: Cells) -> list[Array]:
        rows = np.flatnonzero(np.any([cells.known[name] for name in self.linked.numbers], axis=0))
        if not len(rows):
            return []
        known, values = ({name: each[rows] for name, each in part.items()} for part in (cells.known, cells.values))
        keys = np.zeros((1 + len(self.linked.numbers), len(cells.subjects)), dtype=np.int64)
        keys[:, rows] = shapes(self.linked, Cells(cells.subjects[rows], cells.counts[rows], known, values, values))
        return list(keys)


def has_clash(supports: dict[str, Array]) -> bool:
    return any((each == CLASH).any() for each in supports.values())
