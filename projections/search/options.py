"""What each subject could be, as a short list of options, and what choosing among them adds to a scope's measures."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.exact import Exact, aligned, holding, magnitude, total
from upheld.projections.grouping import firsts, group_rows, spans
from upheld.projections.regions.links import Linked
from upheld.projections.regions.region import Region, moves_from_first
from upheld.projections.regions.subjects import possible
from upheld.projections.regions.vertices import Cells, Vertices, coefficients, list_vertices, totals


class Options(NamedTuple):
    """For one group of channels: each subject's kind, a subject of each kind, and the points that a kind may take."""

    linked: Linked
    kinds: Array
    cells: Cells
    points: Vertices

    def measured(self) -> list[Exact]:
        """What one subject at each point adds to each measure."""
        terms = coefficients(self.linked, self.cells, self.points)
        return [totals(each, self.cells, self.points) for each in terms]

    def at(self, rows: Array) -> "Options":
        points = self.points
        levels = {name: each[rows] for name, each in points.levels.items()}
        numbers = {name: each.at(rows) for name, each in points.numbers.items()}
        return self._replace(points=Vertices(points.cells[rows], levels, numbers))

    @property
    def is_on_grid(self) -> bool:
        return not any((_remainders(each) != 0).any() for each in self.points.numbers.values())

    def as_observed(self) -> "Options":
        """A kind for each point, whose values are all known. It has a vertex only if they meet every relation."""
        count = len(self.points.cells)
        values = self.points.levels | {name: each.floor().column(count) for name, each in self.points.numbers.items()}
        known = dict.fromkeys(values, np.ones(count, dtype=bool))
        cells = Cells(self.cells.subjects[self.points.cells], np.ones(count, dtype=np.int64), known, values, values)
        return Options(self.linked, np.arange(count), cells, list_vertices(self.linked, cells))

    def rounded(self) -> "Options | None":
        """The points' neighbours on the channels' grids that meet the relations. None if a kind is left with none."""
        numbers, count = self.points.numbers, len(self.points.cells)
        ways = np.array(list(product((0, 1), repeat=len(numbers))), dtype=bool).reshape(2 ** len(numbers), -1)
        allowed = np.ones((count, len(ways)), dtype=bool)
        for place, each in enumerate(numbers.values()):
            allowed &= (_remainders(each) != 0)[:, None] | ~ways[:, place]
        rows, way = np.nonzero(allowed)
        near = self.at(rows)
        for place, name in enumerate(numbers):
            near.points.numbers[name] = near.points.numbers[name].floor().plus(Exact.of(ways[way, place]))
        near = near.at(np.unique(near.as_observed().points.cells))
        return near if len(firsts(near.points.cells)) == len(self.cells.subjects) else None


def _remainders(values: Exact) -> Array:
    return holding(values.numerators, max(values.bound, values.denominator)) % values.denominator


def options_of(linked: Linked) -> Options:
    """The vertices, for every subject of the population."""
    found = possible(linked, np.arange(linked.state.populations[linked.population].size))
    return Options(linked, found.kinds, found.cells, found.vertices)


class Choices:
    """All groups' options as a region. A cell's members each move the measures by `moves[cell, option]`.

    Kinds of subjects that differ only in what is already known thus share a cell. An option past a kind's last is its
    first again.
    """

    def __init__(self, groups: Sequence[Options], measures: int) -> None:
        self.groups, self.region = groups, Region([], measures)
        self._edges = np.cumsum([0, *(len(each.cells.subjects) for each in groups)])
        owners = np.concatenate([each.points.cells + edge for each, edge in zip(groups, self._edges)])
        counts = np.concatenate([np.bincount(each.kinds) for each in groups])
        starts, columns = firsts(owners), []
        for index, parts in enumerate(map(aligned, zip(*(each.measured() for each in groups)))):
            column = np.concatenate([part.column(len(each.points.cells)) for part, each in zip(parts, groups)])
            base = Exact.of(column[starts], parts[0].denominator)
            self.region.offsets[index] = base.times(Exact.of(counts)).sum(len(counts))
            self.region.units[index], column = moves_from_first(Exact.of(column, base.denominator), starts[owners])
            columns.append(column)
        moved = np.stack(columns, axis=1)
        free = np.flatnonzero(np.bincount(owners, moved.any(axis=1)))
        widths = np.bincount(owners)[free]
        rows = spans(starts[free], widths)
        moves = np.zeros((len(free) + 1, int(widths.max(initial=1)), measures), dtype=moved.dtype)
        moves[np.repeat(np.arange(len(free)), widths), rows - starts[owners[rows]]] = moved[rows]
        codes, samples = group_rows(moves.reshape(len(moves), -1).T, len(moves))
        self._cells = np.full(len(counts), codes[-1])
        self._cells[free] = codes[:-1]
        self.moves, self.counts = moves[samples], np.bincount(self._cells, counts, len(samples)).astype(np.int64)
        bound = magnitude(self.moves) * magnitude(self.counts)
        self.region.values = holding(self.moves, bound) * holding(self.counts, bound)[:, None, None]

    def cells_of(self, group: int) -> Array:
        """By kind."""
        return self._cells[self._edges[group] : self._edges[group + 1]]

    def rows_of(self, group: int, kinds: Array, options: Array) -> Array:
        """The group's points that these options of these kinds stand for."""
        owners = self.groups[group].points.cells
        rows: Array = firsts(owners)[kinds] + options * (options < np.bincount(owners)[kinds])
        return rows

    def dealt(self, taken: Array) -> list[Array]:
        """Each subject's point in each group, where `taken[cell, option]` members of a cell take an option."""
        cells = np.concatenate([self.cells_of(at)[each.kinds] for at, each in enumerate(self.groups)])
        options = np.empty(len(cells), dtype=np.int64)
        options[np.argsort(cells, kind="stable")] = np.repeat(np.arange(taken.size) % taken.shape[1], taken.ravel())
        by_group = zip(self.groups, np.split(options, len(self.groups)))
        return [self.rows_of(at, each.kinds, chosen) for at, (each, chosen) in enumerate(by_group)]

    def moved(self, taken: Array) -> Array:
        """How far the measures move, in the region's units."""
        cells, options = np.nonzero(taken)
        bound = magnitude(self.moves) * magnitude(taken)
        return total(holding(self.moves[cells, options], bound) * holding(taken[cells, options, None], bound))

    def totals(self, moved: Array) -> list[Fraction]:
        return [offset + unit * each for offset, unit, each in zip(self.region.offsets, self.region.units, moved)]
