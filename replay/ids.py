"""Ids, which live in events of their own: from an index to its id, and back."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from upheld.ledger.chain import event_at
from upheld.ledger.columns import Array
from upheld.ledger.errors import Damaged
from upheld.ledger.events import Ids
from upheld.replay.history import History

if TYPE_CHECKING:
    import polars as pl

_MAX_DICTIONARY, _HANDED_OUT = 2_000_000, 2000
_BLOCK_BYTES = 1 << 25


def ids_event(ids: "Sequence[str] | pl.Series") -> Ids:
    """The salt keeps anyone who holds only the digest from guessing the ids."""
    joined = "\0".join(ids) if isinstance(ids, Sequence) else ids.str.join("\0")[0]
    return Ids(os.urandom(16), (joined + "\0").encode() if len(ids) else b"")


def id_blocks(ids: "pl.Series") -> list[slice]:
    """Cut ids into runs that fit one event each."""
    blocks = (ids.str.len_bytes().to_numpy().astype(np.int64) + 32).cumsum() // _BLOCK_BYTES
    edges = [0, *(np.flatnonzero(np.diff(blocks)) + 1).tolist(), len(ids)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


class IdTable:
    """The ids in a list of events, numbered from 0. Each form of them is built when first needed, and then extended."""

    def __init__(self) -> None:
        self.events: list[int] = []
        self._text = bytearray()
        self._ends: Array = np.zeros(0, dtype=np.int64)
        self._indices: dict[str, int] = {}
        self._indexed_bytes = 0
        self._series: pl.Series | None = None
        self._series_bytes = 0
        self._count = 0

    def add(self, position: int, ids: bytes) -> None:
        self.events.append(position)
        self._text += ids
        self._count += ids.count(0)

    def names(self, indices: Array) -> list[str]:
        if len(self._ends) < self._count:
            self._ends = np.flatnonzero(np.frombuffer(self._text, dtype=np.uint8) == 0)
        starts = np.where(indices > 0, self._ends[indices - 1] + 1, 0).tolist()
        ends = self._ends[indices].tolist()
        names = [self._text[start:end].decode(errors="replace") for start, end in zip(starts, ends)]
        if len(names) <= _HANDED_OUT:  # Ids that are drawn soon come back, and then need no index of all the others.
            self._indices.update(zip(names, indices.tolist()))
        return names

    def find(self, ids: "Sequence[str] | pl.Series") -> Array:
        """Each id's index, or -1."""
        is_known = isinstance(ids, Sequence) and all(map(self._indices.__contains__, ids))
        if is_known or (isinstance(ids, Sequence) and self._count <= _MAX_DICTIONARY):
            if not is_known and self._indexed_bytes < len(self._text):
                fresh = self._text[self._indexed_bytes : -1].decode(errors="replace").split("\0")
                self._indices.update(zip(fresh, range(self._count - len(fresh), self._count)))
                self._indexed_bytes = len(self._text)
            return np.array([self._indices.get(name, -1) for name in ids], dtype=np.int64)
        import polars as pl

        wanted, known = pl.Series("id", ids, dtype=pl.String), self._as_series()
        if len(wanted) == len(known) and wanted.equals(known):
            return np.arange(len(known))
        pairs = wanted.to_frame().with_row_index("row").join(known.to_frame().with_row_index(), on="id")
        indices = np.full(len(wanted), -1)
        indices[pairs["row"].to_numpy()] = pairs["index"].to_numpy()
        return indices

    def _as_series(self) -> "pl.Series":
        import polars as pl

        if self._series is None:
            self._series = pl.Series("id", [], dtype=pl.String)
        while self._series_bytes < len(self._text):
            end = self._text.rindex(0, self._series_bytes, self._series_bytes + _BLOCK_BYTES)
            fresh = self._text[self._series_bytes : end].decode(errors="replace")
            self._series = self._series.append(pl.Series("id", [fresh]).str.split("\0")[0])
            self._series_bytes = end + 1
        return self._series


def id_table(history: History, owner: object, events: Sequence[int]) -> IdTable:
    """The ids in the `Ids` events at these positions, which only ever grow for one owner. Hold the history's lock."""
    table: IdTable | None = history.caches.get(("ids", owner))
    if table is None or len(table.events) > len(events):
        table = history.caches["ids", owner] = IdTable()
    for position in events[len(table.events) :]:
        body = event_at(history.log, position).body()
        if not isinstance(body, Ids):
            raise Damaged("it should hold ids", "rules", position)
        table.add(position, body.ids)
    return table


def subject_names(history: History, population: str, events: Sequence[int], subjects: Array) -> list[str]:
    """Ids for display: #1, #2, ... where a bundle withholds them."""
    if not len(subjects) or event_at(history.log, events[0]).stored_body is None:
        return [f"#{subject + 1}" for subject in subjects.tolist()]
    return id_table(history, population, events).names(subjects)
