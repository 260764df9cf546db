"""What is still possible for chosen subjects one by one. Audits read their labels here, and so do explanations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.exact import Exact, added, holding
from upheld.projections.grouping import distinct, firsts, group_rows
from upheld.projections.observations import CLASH, Entries
from upheld.projections.regions.links import Linked
from upheld.projections.regions.vertices import Cells, Vertices, coefficients, list_vertices, totals

_FEW = 64


class Possible(NamedTuple):
    """Each subject's kind, a cell of one subject for each kind, their vertices, and which kinds are in conflict."""

    kinds: Array
    cells: Cells
    vertices: Vertices
    conflicted: Array


class Ranges(NamedTuple):
    """The least and the most that each subject could add to a measure. They mean nothing where it is in conflict."""

    lows: Exact
    highs: Exact
    conflicted: Array


def _entries(linked: Linked, name: str, subjects: Array, audit: str | None) -> Entries:
    """With an audit, the values that were erased but kept for it count too."""
    observations = linked.state.observations(name)
    entries = observations.entries(subjects)
    kept = observations.kept.get(audit) if audit else None
    if kept is not None and kept.size:
        holders = distinct(kept[0])
        both = observations.resolve(holders, np.concatenate([observations.records(holders), kept], axis=1))
        rows = np.flatnonzero(np.isin(subjects, holders))
        slots = np.searchsorted(holders, subjects[rows])
        entries.supports[rows], entries.values[rows] = both.supports[slots], both.values[slots]
    return entries


class Seen(NamedTuple):
    """By channel, which subjects have an active value, and that value or 0; then whose observations disagree."""

    known: dict[str, Array]
    values: dict[str, Array]
    clashing: Array


def seen_of(linked: Linked, subjects: Array, observed: bool = True, audit: str | None = None) -> Seen:
    known, values, clashing = {}, {}, np.zeros(len(subjects), dtype=bool)
    for name in linked.channels:
        if observed:
            entries = _entries(linked, name, subjects, audit)
            known[name] = linked.state.observations(name).active[entries.supports]
            values[name] = entries.values * known[name]
            clashing |= entries.supports == CLASH
        else:
            known[name], values[name] = np.zeros(len(subjects), dtype=bool), np.zeros(len(subjects), dtype=np.int8)
    return Seen(known, values, clashing)


def possible(linked: Linked, subjects: Array, observed: bool = True, audit: str | None = None) -> Possible:
    """Without `observed`, what the channels' domains alone allow."""
    known, values, clashing = seen_of(linked, subjects, observed, audit)
    kinds = samples = np.arange(len(subjects))
    if len(subjects) > _FEW:
        kinds, samples = group_rows(
            [*linked.features(subjects), *known.values(), *values.values(), clashing], len(subjects)
        )
    known, values = ({name: each[samples] for name, each in part.items()} for part in (known, values))
    cells = Cells(subjects[samples], np.ones(len(samples), dtype=np.int64), known, values, values)
    vertices = list_vertices(linked, cells)
    return Possible(
        kinds, cells, vertices, clashing[samples] | (np.bincount(vertices.cells, minlength=len(samples)) == 0)
    )


def ranges(groups: Sequence[Linked], subjects: Array, observed: bool = True, audit: str | None = None) -> list[Ranges]:
    """For each of the groups' measures. There must be a group."""
    parts = [_ranges_in(linked, possible(linked, subjects, observed, audit)) for linked in groups]
    return [
        Ranges(
            added(part.lows for part in each),
            added(part.highs for part in each),
            np.any([part.conflicted for part in each], axis=0),
        )
        for each in zip(*parts)
    ]


def _ranges_in(linked: Linked, found: Possible) -> list[Ranges]:
    cells, vertices, result = found.cells, found.vertices, []
    starts = firsts(vertices.cells)
    for terms in coefficients(linked, cells, vertices):
        values, ends = totals(terms, cells, vertices), []
        for extreme in (np.minimum, np.maximum):
            by_kind = holding(np.zeros(len(cells.subjects), dtype=np.int64), values.bound)
            by_kind[vertices.cells[starts]] = extreme.reduceat(values.column(len(vertices.cells)), starts)
            ends.append(values._replace(numerators=by_kind[found.kinds]))
        result.append(Ranges(ends[0], ends[1], found.conflicted[found.kinds]))
    return result
