"""One channel's observations, each with the premises it rests on.

A record is a subject, a support and a value; a support is a set of premises. Most subjects have one record, held in
two dense columns, so revoking a premise touches no row. The records of a subject with several are listed apart, and
its dense entry says what they come to now.
"""

from collections import deque
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from upheld.ledger.columns import SHORT, Array, Column, narrowest, unpack, view
from upheld.ledger.events import Channel
from upheld.projections.grouping import distinct, firsts, grown, spans

NONE, AGREED, CLASH = 0, 1, 2
"""Dense supports that stand for no single record: nothing is active, several agree, several disagree."""

_BATCH = 1 << 14


def no_records() -> Array:
    """Records are three rows: subjects, supports, values."""
    return np.zeros((3, 0), dtype=np.int64)


class Entries(NamedTuple):
    subjects: Array
    supports: Array
    values: Array


class Observations(Struct, dict=True):
    """Small edits wait in lists until `settle`, since one pass over many costs little more than a pass over one."""

    channel: Channel
    supports: list[tuple[str, ...]] = field(default_factory=lambda: [(), (), ()])
    dense_supports: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int32))
    dense_values: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int8))
    several: Array = field(default_factory=no_records)
    active: Array = field(default_factory=lambda: np.array([False, True, False]))
    unavailable: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    kept: dict[str, Array] = field(default_factory=dict)
    revised: int = 0

    def __post_init__(self) -> None:
        kind = narrowest(np.array([self.channel.low, self.channel.high])).dtype
        self.dense_values = self.dense_values.astype(kind, copy=False)
        self.version = 0
        self._codes = {premises: code for code, premises in enumerate(self.supports) if premises}
        self._added: list[tuple[int, int, int]] = []
        self._dropped: dict[str | None, dict[int, int]] = {}
        self._waiting: set[int] = set()
        self._journal: deque[Entries] = deque(maxlen=64)

    def support(self, premises: tuple[str, ...]) -> int:
        """The code of a set of premises, which must all be in force the first time."""
        code = self._codes.get(premises)
        if code is None:
            code = self._codes[premises] = len(self.supports)
            self.supports.append(premises)
            self.active = np.append(self.active, True)
            self.revised = -1
        return code

    def observe(self, premises: tuple[str, ...], subjects: Column, values: Column, size: int) -> None:
        support = self.support(premises)
        if isinstance(subjects, tuple) and isinstance(values, tuple):
            for subject, value in zip(subjects, values):
                self._added.append((subject, support, value))
            self._waiting.update(subjects)
            if len(self._added) > _BATCH:
                self.flush(size)
            return
        self.flush(size)
        rows = unpack(subjects)
        if (rows[1:] > rows[:-1]).all() and not self.several.size and not self.dense_supports[rows].any():
            self._enter(Entries(rows, np.int32(support), view(values)))  # type: ignore[arg-type]
        else:
            touched = distinct(rows)
            added = np.stack([rows, np.full(len(rows), support), unpack(values)])
            self._replace(touched, np.concatenate([self.records(touched), added], axis=1))

    def retract(self, subjects: Column, premise: str | None, size: int) -> None:
        if isinstance(subjects, tuple):
            dropped = self._dropped.setdefault(premise, {})
            for subject in subjects:
                dropped[subject] = len(self._added)
            self._waiting.update(subjects)
        else:
            self.flush(size)
            touched = distinct(unpack(subjects))
            records = self.records(touched)
            self._replace(touched, records[:, ~self.resting_on(premise)[records[1]]])

    def resting_on(self, premise: str | None) -> Array:
        """Which supports hold the premise. All hold None."""
        return np.array([premise is None or premise in premises for premises in self.supports])

    def retractable(self, subjects: Array, premise: str | None, kept: bool) -> Array:
        """Which of these subjects have a record that rests on the premise; with `kept`, also one kept for an audit."""
        records = np.concatenate([self.records(subjects), *(self.kept.values() if kept else ())], axis=1)
        return np.isin(subjects, records[0, self.resting_on(premise)[records[1]]])

    def holds(self, subjects: Array, premises: tuple[str, ...], values: Array, size: int) -> Array:
        """Which of these very records exist, for distinct subjects in order."""
        if len(subjects) > SHORT or len(self.dense_supports) < size or not self._waiting.isdisjoint(subjects.tolist()):
            self.flush(size)
        support = self._codes.get(premises, -1)
        held: Array = (self.dense_supports[subjects] == support) & (self.dense_values[subjects] == values)
        if self.several.size:
            records = self.several[:, self._listed(subjects)]
            slots = np.searchsorted(subjects, records[0])
            held[slots[(records[1] == support) & (records[2] == values[slots])]] = True
        return held

    def has_records(self, subjects: Array) -> bool:
        """Whether any of these subjects has one that may be active. No edit of theirs may be waiting."""
        return bool(np.count_nonzero(self.dense_supports[subjects]) or self.several.size)

    def records(self, subjects: Array) -> Array:
        """Every record of these subjects, active or not."""
        single = subjects[self.dense_supports[subjects] > CLASH]
        records = np.stack([single, self.dense_supports[single], self.dense_values[single]], dtype=np.int64)
        return np.concatenate([records, self.several[:, self._listed(subjects)]], axis=1)

    def counts(self) -> Array:
        """How many records each support has."""
        dense, listed = (
            np.bincount(each, minlength=len(self.supports)) for each in (self.dense_supports, self.several[1])
        )
        dense[: CLASH + 1] = 0
        return dense + listed

    def _listed(self, subjects: Array) -> Array:
        starts = np.searchsorted(self.several[0], subjects)
        return spans(starts, np.searchsorted(self.several[0], subjects, side="right") - starts)

    def flush(self, size: int) -> None:
        """Apply the edits that wait."""
        if len(self.dense_supports) < size:
            self.dense_supports, self.dense_values = grown(self.dense_supports, size), grown(self.dense_values, size)
            self.unavailable = grown(self.unavailable, size)
        if not self._waiting:
            return
        touched, added = np.array(sorted(self._waiting)), np.array(self._added, dtype=np.int64).reshape(-1, 3).T
        fresh = len(touched) == len(self._added) and not self._dropped and not self.several.size
        if fresh and not self.dense_supports[touched].any():
            self._enter(Entries(*added))
        else:
            records = np.concatenate([self.records(touched), added], axis=1)
            ages = np.arange(len(self._added) - records.shape[1], len(self._added))
            slots, gone = np.searchsorted(touched, records[0]), np.zeros(len(ages), dtype=bool)
            for premise, dropped in self._dropped.items():
                limits = np.full(len(touched), -len(ages))
                limits[np.searchsorted(touched, list(dropped))] = list(dropped.values())
                gone |= self.resting_on(premise)[records[1]] & (ages < limits[slots])
            self._replace(touched, records[:, ~gone])
        self._added, self._dropped, self._waiting = [], {}, set()

    def settle(self, size: int, revoked: Mapping[str, object], revised: int) -> None:
        """Bring every column up to date. `revised` is the position of the last revocation or restoration."""
        self.flush(size)
        if revised != self.revised:
            active = np.array([False, True, False, *(revoked.keys().isdisjoint(each) for each in self.supports[3:])])
            changed, self.active, self.revised = active != self.active, active, revised
            if changed[self._several_supports].any():
                touched = distinct(self.several[0, changed[self.several[1]]])
                self._enter(self.resolve(touched, self.several[:, self._listed(touched)]))

    def resolve(self, subjects: Array, records: Array) -> Entries:
        """What the active ones among the records come to, for each of the sorted subjects."""
        records = records[:, self.active[records[1]]]
        slots = np.searchsorted(subjects, records[0])
        supports, values = np.zeros(len(subjects), dtype=np.int32), np.zeros(len(subjects), dtype=np.int64)
        supports[slots], values[slots] = AGREED, records[2]
        clashing = slots[values[slots] != records[2]]
        supports[clashing], values[clashing] = CLASH, 0
        return Entries(subjects, supports, values)

    def _replace(self, subjects: Array, records: Array) -> None:
        """Make these the only records of the sorted subjects."""
        records = records[:, np.lexsort(records[::-1])]
        records = records[:, np.diff(records, prepend=-1).any(axis=0)]
        starts = firsts(records[0])
        counts = np.diff(starts, append=records.shape[1])
        single, several = records[:, starts[counts == 1]], records[:, np.repeat(counts > 1, counts)]
        entries = self.resolve(subjects, several)
        slots = np.searchsorted(subjects, single[0])
        entries.supports[slots], entries.values[slots] = single[1:]
        self._enter(entries)
        listed = self._listed(subjects)
        if listed.size or several.size:
            others = np.delete(self.several, listed, axis=1)
            self.several = np.insert(others, np.searchsorted(others[0], several[0]), several, axis=1)
            self.__dict__.pop("_several_supports", None)

    def _enter(self, entries: Entries) -> None:
        self.version += 1
        if len(entries.subjects) > _BATCH:
            self._journal.clear()
        else:
            self._journal.append(self.entries(entries.subjects))
        self.dense_supports[entries.subjects], self.dense_values[entries.subjects] = entries.supports, entries.values

    def entries(self, subjects: Array) -> Entries:
        return Entries(subjects, self.dense_supports[subjects], self.dense_values[subjects])

    def replaced_since(self, version: int) -> list[Entries] | None:
        """The dense entries overwritten since a version, newest first, or None if they are forgotten."""
        count = self.version - version
        return None if count > len(self._journal) else [self._journal[-1 - back] for back in range(count)]

    @cached_property
    def _several_supports(self) -> Array:
        return np.flatnonzero(np.bincount(self.several[1]))

    def premises(self, supports: Collection[int]) -> set[str]:
        """The premises behind these dense supports, leaving out records that are not active."""
        codes = set(supports)
        if AGREED in codes or CLASH in codes:
            codes.update(self._several_supports.tolist())
        return {premise for code in codes if self.active[code] for premise in self.supports[code]}
