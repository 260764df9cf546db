"""Cases and their opinions in columns: the form that readers give, fusion takes and events store."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from upheld.ledger.columns import Array, checked_length, pack, unpack
from upheld.ledger.errors import Refused
from upheld.ledger.events import Context, Gate, Opinions
from upheld.projections.gates.context import spelled
from upheld.projections.gates.limits import MAX_BLOCK_CELLS, MAX_OPINIONS
from upheld.projections.grouping import spans

PROBABILITIES, VOTE, EVIDENCE, MISSING, UNREADABLE = range(5)
QUALITY, CONFLICT, VALUES = 0, 1, slice(2, None)

_BLOCK_CELLS = 1 << 19
_Value = TypeVar("_Value")


class Batch(Struct, frozen=True, eq=False):
    """As `Opinions`, with arrays. `numbers` has a column an opinion; links are in the order of their opinions."""

    ids: Sequence[str]
    counts: Array
    source_names: Sequence[str]
    sources: Array
    forms: Array
    numbers: Array
    parent_names: Sequence[str]
    link_opinions: Array
    link_parents: Array
    case_contexts: dict[int, Context]
    contexts: dict[int, Context]
    verbatim: dict[int, str]

    def __len__(self) -> int:
        return len(self.ids)

    def opinion_cases(self) -> Array:
        """Each opinion's case."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, cases: Array) -> "Batch":
        """These cases, in this order, with only the names that they use."""
        starts = np.cumsum(self.counts) - self.counts
        return self.picked(cases, spans(starts[cases], self.counts[cases]))

    def blocks(self, gate: Gate) -> Iterator["Batch"]:
        """Consecutive parts, each small enough for one event and for the processor's cache."""
        if len(self) == 1:
            yield self
            return
        cells, ends = np.cumsum(_cells(gate, self.counts)), np.cumsum(self.counts)
        cells += np.searchsorted(self.link_opinions, ends)
        cuts = [0, *(np.flatnonzero(np.diff(cells // _BLOCK_CELLS)) + 1).tolist(), len(self)] if len(self) else []
        for start, stop in pairwise(cuts):
            yield self.picked(np.arange(start, stop), np.arange(ends[start] - self.counts[start], ends[stop - 1]))

    def picked(self, cases: Array, opinions: Array) -> "Batch":
        """These cases, whose opinions, in order, are these."""
        links = link_opinions = opinions[:0]
        if len(self.link_opinions):
            first = np.searchsorted(self.link_opinions, opinions)
            counts = np.searchsorted(self.link_opinions, opinions, side="right") - first
            links, link_opinions = spans(first, counts), np.repeat(np.arange(len(opinions)), counts)
        return Batch(
            list(map(self.ids.__getitem__, cases.tolist())),
            self.counts[cases],
            *_used(self.source_names, self.sources[opinions]),
            self.forms[opinions],
            self.numbers.take(opinions, axis=1),
            (parents := _used(self.parent_names, self.link_parents[links]))[0],
            link_opinions,
            parents[1],
            _picked(self.case_contexts, cases),
            _picked(self.contexts, opinions),
            _picked(self.verbatim, opinions),
        )

    def with_parents(self, source: str, parents: Sequence[str], cases: Array) -> "Batch":
        """The same, but in the marked cases the source names these parents and no others."""
        if source not in self.source_names:
            return self
        marked = (self.sources == self.source_names.index(source)) & cases[self.opinion_cases()]
        kept, rows = ~marked[self.link_opinions], np.flatnonzero(marked)
        given = np.tile(np.arange(len(parents)), len(rows))
        names, codes = _merged([(self.parent_names, self.link_parents[kept]), (parents, given)])
        opinions = np.append(self.link_opinions[kept], np.repeat(rows, len(parents)))
        order = np.argsort(opinions, kind="stable")
        return replace(self, parent_names=names, link_opinions=opinions[order], link_parents=codes[order])

    def with_sources(self, names: Sequence[str]) -> "Batch":
        """The same, with these in place of `source_names`. Some may be alike."""
        merged, codes = _merged([(names, self.sources)])
        return replace(self, source_names=merged, sources=codes)

    def stored(self) -> Opinions:
        return Opinions(
            "\0".join([*self.ids, ""]).encode(),
            pack(self.counts),
            tuple(self.source_names),
            pack(self.sources),
            pack(self.forms),
            self.numbers.astype("<f8", copy=False).tobytes(),
            tuple(self.parent_names),
            (pack(self.link_opinions), pack(self.link_parents)),
            self.case_contexts,
            self.contexts,
            self.verbatim,
        )

    def fingerprints(self) -> list[Hashable]:
        """What each case says, whatever the order of its opinions, parents and keys."""
        parents: list[set[str]] = [set() for _ in self.sources]
        for opinion, parent in zip(self.link_opinions.tolist(), self.link_parents.tolist()):
            parents[opinion].add(self.parent_names[parent])
        numbers = np.ascontiguousarray(np.where(np.isnan(self.numbers), np.nan, self.numbers + 0.0).T)
        opinions = [
            (
                self.source_names[source],
                PROBABILITIES if form == VOTE else form,
                numbers[index].tobytes(),
                tuple(sorted(parents[index])),
                _said(self.contexts.get(index, {})),
                self.verbatim.get(index, "") if form == UNREADABLE else "",
            )
            for index, (source, form) in enumerate(zip(self.sources.tolist(), self.forms.tolist()))
        ]
        return [
            (_said(self.case_contexts.get(case, {})), *sorted(opinions[end - count : end]))
            for case, (count, end) in enumerate(zip(self.counts.tolist(), np.cumsum(self.counts).tolist()))
        ]


def stored_ids(opinions: Opinions) -> list[str]:
    try:
        return opinions.ids.decode().split("\0")[:-1]
    except UnicodeError:
        raise Refused("the ids of its cases are not UTF-8") from None


def load(gate: Gate, stored: Opinions) -> Batch:
    """The batch that an event holds, once its columns are known to fit each other and the gate."""
    ids, counts, height = stored_ids(stored), unpack(stored.counts), 2 + len(gate.actions)
    cases = checked_length(stored.counts, 0, MAX_OPINIONS, "a case's number of opinions")
    opinions = checked_length(stored.sources, 0, len(stored.source_names) - 1, "a source")
    links = checked_length(stored.links[0], 0, opinions - 1, "a link's opinion")
    link_opinions = unpack(stored.links[0])
    if not (
        cases == len(ids)
        and opinions == counts.sum() == checked_length(stored.forms, 0, UNREADABLE, "an opinion's form")
        and len(stored.numbers) == 8 * height * opinions
        and links == checked_length(stored.links[1], 0, len(stored.parent_names) - 1, "a link's parent")
        and (links < 2 or (np.diff(link_opinions) >= 0).all())
        and all(len(set(names)) == len(names) for names in (stored.source_names, stored.parent_names))
        and all(0 <= case < cases for case in stored.case_contexts)
        and all(0 <= opinion < opinions for opinion in (*stored.contexts, *stored.verbatim))
    ):
        raise Refused("the columns of its cases do not fit each other")
    if cases > 1 and _cells(gate, counts).sum() > MAX_BLOCK_CELLS:
        raise Refused(f"its cases take more than {MAX_BLOCK_CELLS:,} cells")
    return Batch(
        ids,
        counts,
        stored.source_names,
        unpack(stored.sources),
        unpack(stored.forms),
        np.frombuffer(stored.numbers, dtype="<f8").reshape(height, opinions),
        stored.parent_names,
        link_opinions,
        unpack(stored.links[1]),
        stored.case_contexts,
        stored.contexts,
        stored.verbatim,
    )


def joined(batches: Sequence[Batch]) -> Batch:
    """The cases of all the batches, one after another."""
    if len(batches) == 1:
        return batches[0]
    cases = np.cumsum([0, *map(len, batches)]).tolist()
    opinions = np.cumsum([0, *(len(each.forms) for each in batches)]).tolist()
    parent_names, parents = _merged([(each.parent_names, each.link_parents) for each in batches])
    return Batch(
        [name for each in batches for name in each.ids],
        np.concatenate([each.counts for each in batches]),
        *_merged([(each.source_names, each.sources) for each in batches]),
        np.concatenate([each.forms for each in batches]),
        np.concatenate([each.numbers for each in batches], axis=1),
        parent_names,
        np.concatenate([each.link_opinions + start for each, start in zip(batches, opinions)]),
        parents,
        _shifted([each.case_contexts for each in batches], cases),
        _shifted([each.contexts for each in batches], opinions),
        _shifted([each.verbatim for each in batches], opinions),
    )


def _merged(parts: Sequence[tuple[Sequence[str], Array]]) -> tuple[list[str], Array]:
    index: dict[str, int] = {}
    tables = [np.array([index.setdefault(name, len(index)) for name in names], dtype=np.int64) for names, _ in parts]
    return list(index), np.concatenate([table[codes] for table, (_, codes) in zip(tables, parts)])


def _shifted(parts: Sequence[dict[int, _Value]], starts: Sequence[int]) -> dict[int, _Value]:
    return {start + at: value for part, start in zip(parts, starts) for at, value in part.items()}


def _cells(gate: Gate, counts: Array) -> Array:
    """A bound on the memory that fusing each case takes, in numbers."""
    slots = np.maximum(counts + len(gate.sources), 1)
    cells: Array = slots * (2 + len(gate.actions)) + sum(len(source.parents) for source in gate.sources)
    return cells


def _used(names: Sequence[str], codes: Array) -> tuple[list[str], Array]:
    if len(names) > len(codes):
        used, codes = np.unique(codes, return_inverse=True)
    else:
        present = np.bincount(codes, minlength=len(names)) > 0
        used, codes = np.flatnonzero(present), (np.cumsum(present) - 1)[codes]
    return list(map(names.__getitem__, used.tolist())), codes


def _picked(values: dict[int, _Value], indices: Array) -> dict[int, _Value]:
    return {new: values[old] for new, old in enumerate(indices.tolist()) if old in values} if values else {}


def _said(context: Context) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, text) for key, value in context.items() if (text := spelled(value)) is not None))
