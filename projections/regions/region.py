"""Every total that some measures could have together, given the active observations and relations.

Each measure is `offset + unit * (the sum over cells of values[cell, vertex, measure])`, for a choice, or a mixture,
of one vertex in each cell. Vertex 0 is all zeros, and cells that leave no choice are part of the offset.
`values` may be of a narrow type, so arithmetic on it goes through `exact`.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from math import ceil, floor

import numpy as np

from upheld.ledger.columns import Array, blocks, narrowest
from upheld.ledger.syntax import channels_in
from upheld.projections.evaluation import Rows
from upheld.projections.exact import (
    Exact,
    aligned,
    common_divisor,
    holding,
    least_type,
    magnitude,
    product,
    total,
    whole,
)
from upheld.projections.grouping import distinct, firsts, group_rows
from upheld.projections.regions.tally import Tally, has_clash
from upheld.projections.regions.vertices import coefficients, list_vertices, totals

_CHUNK = 1 << 18


def divisor_of(values: Array) -> int:
    """The greatest common divisor, which a few of the values usually settle."""
    flat = values.reshape(-1)
    return (
        1
        if abs(np.gcd.reduce(flat[:: len(flat) // 256 | 1], initial=0)) == 1
        else abs(int(np.gcd.reduce(flat, initial=0)))
    )


def grid_of(values: Exact) -> Fraction:
    return Fraction(divisor_of(holding(values.numerators, values.bound)), values.denominator)


def moves_from_first(values: Exact, firsts: Array) -> tuple[Fraction, Array]:
    """The largest unit in which each value's distance from the one at its row in `firsts` is whole, and those."""
    numerators: Array = values.numerators.astype(least_type(2 * values.bound), copy=False)
    moves = numerators - numerators.take(firsts)
    divisor = divisor_of(moves) or 1
    return Fraction(divisor, values.denominator), Exact.of(moves // divisor if divisor > 1 else moves).numerators


class _Part:
    """One group of channels."""

    def __init__(self, tally: Tally) -> None:
        self.linked = tally.linked
        self.cells, self.supports = tally.cells()
        vertices = list_vertices(self.linked, self.cells)
        self.terms = list(coefficients(self.linked, self.cells, vertices))
        self.totals = [totals(terms, self.cells, vertices) for terms in self.terms]
        self.owners = vertices.cells
        self.conflicted = has_clash(self.supports) or len(firsts(self.owners)) < len(self.cells.subjects)

    def premises(self, measures: Iterable[int] | None) -> set[str]:
        """Those behind the cells that the measures read, or behind all cells."""
        linked, cells = self.linked, np.arange(len(self.cells.subjects))
        if not linked.relations:  # Then only observed cells rest on anything.
            cells = np.flatnonzero(np.any(list(self.supports.values()), axis=0))
        subjects = self.cells.subjects[cells]
        at, read = Rows(linked.state, linked.population, subjects), np.full(len(subjects), measures is None)
        for index in measures or ():
            audit = linked.measures[index].audit
            for monomial in linked.monomials[index]:
                counts = (
                    np.ones(len(subjects), dtype=bool) if audit is None else linked.state.audits[audit].covers(subjects)
                )
                for factor in monomial.factors:
                    counts = counts if channels_in(factor) else counts & at.truth(factor)
                read |= counts
        found = {premise for relation in linked.relations for premise in relation.premises} if read.any() else set()
        for name, supports in self.supports.items():
            found |= linked.state.observations(name).premises(distinct(supports[cells[read]]).tolist())
        return found


class Region:
    def __init__(self, tallies: Sequence[Tally], measures: int) -> None:
        self._parts = [_Part(tally) for tally in tallies]
        self.conflicted = any(part.conflicted for part in self._parts)
        self.offsets, self.units = [Fraction(0)] * measures, [Fraction(1)] * measures
        self.values: Array = np.zeros((0, 1, measures), dtype=np.int64)
        self.counts: Array = np.zeros(0, dtype=np.int64)
        if self._parts and not self.conflicted:
            self._tabulate(measures)

    def _tabulate(self, measures: int) -> None:
        taken = np.cumsum([0, *(len(part.cells.subjects) for part in self._parts)])
        owners = np.concatenate([part.owners + before for part, before in zip(self._parts, taken)])
        starts, columns = firsts(owners), []
        own_firsts = starts[owners]
        for index in range(measures):
            parts = aligned([part.totals[index] for part in self._parts])
            column = np.concatenate(
                [np.broadcast_to(each.numerators, len(part.owners)) for each, part in zip(parts, self._parts)]
            )
            self.offsets[index] = Fraction(int(total(column.take(starts))), parts[0].denominator)
            self.units[index], column = moves_from_first(Exact.of(column, parts[0].denominator), own_firsts)
            columns.append(column if column.dtype == object or len(column) < 4096 else narrowest(column))
        moves = np.stack(columns).T
        kept = np.flatnonzero(moves.any(axis=1))
        if len(kept) > len(firsts(owners[kept])):  # some cell has several other vertices, which may be equal here
            kept = kept[group_rows([owners[kept], *moves[kept].T], len(kept)).samples]
        starts = firsts(owners[kept])
        counts = np.diff(starts, append=len(kept))
        self.values = np.zeros((len(starts), 1 + int(counts.max(initial=0)), measures), dtype=moves.dtype, order="F")
        self.counts = np.concatenate([part.cells.counts for part in self._parts])[owners[kept[starts]]]
        cell = np.repeat(np.arange(len(starts)), counts)
        places = (np.arange(len(kept)) - starts[cell] + 1) * len(starts) + cell
        for column, moved in zip(self.values.T, moves.T):
            column.reshape(-1, copy=False)[places] = moved.take(kept)

    def values_at(self, cells: Array, measures: Sequence[int]) -> Array:
        """For distinct cells in order. Like `values`, it is stored with cells innermost, as they are the many."""
        is_run = list(measures) == list(range(measures[0], measures[-1] + 1))
        columns = self.values.T[measures[0] : measures[-1] + 1] if is_run else self.values.T.take(measures, axis=0)
        return (columns if len(cells) == len(self.values) else columns.take(cells, axis=2)).T

    @cached_property
    def varies(self) -> Array:
        """By cell and measure, whether the choice of vertex matters."""
        return np.asarray(self.values[:, 1:].any(axis=1), dtype=bool)

    def premises(self, measures: Iterable[int] | None = None) -> set[str]:
        return set().union(*(part.premises(measures) for part in self._parts))

    def most(self, weights: dict[int, Fraction]) -> Fraction:
        """The greatest weighted sum of measures."""
        used = [index for index, weight in weights.items() if weight]
        prices, denominator = whole([weights[index] * self.units[index] for index in used])
        best = 0
        for block in blocks(len(self.values) if used else 0, _CHUNK):
            best += int(total(scores(self.values_at(np.arange(block.start, block.stop), used), prices).max(axis=1)))
        return sum((weights[index] * self.offsets[index] for index in used), Fraction(best, denominator))

    def rounded(self, index: int, bound: Fraction, upper: bool) -> Fraction:
        """A bound on a measure, moved inward to the nearest total that real values could give."""
        steps, constant = [], Fraction(0)
        for part in self._parts:
            if part.linked.channels:
                steps += [grid_of(each) for each, _ in part.terms[index]]
            else:
                constant += part.totals[index].sum(len(part.owners))
        grid = common_divisor(steps)
        return constant + grid * (floor if upper else ceil)((bound - constant) / grid) if grid else bound


def scores(values: Array, prices: Sequence[int]) -> Array:
    """What each vertex fetches at whole prices, by cell."""
    listed = np.array(prices, dtype=object)
    return product(values, holding(listed, magnitude(listed)))
