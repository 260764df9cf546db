"""The corners of what each subject could still be. This listing is trusted: a missed vertex could permit a wrong ADMIT.

A branch is a level for every unknown category together with one piece of every relation. It leaves a polytope in the
unknown number channels. Each choice of as many constraints as there are unknowns gives a point, and the points that
meet all the constraints are the vertices.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from itertools import product as choices
from math import comb, gcd, lcm, prod
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import Number
from upheld.projections.channels import step
from upheld.projections.evaluation import Rows
from upheld.projections.exact import Exact, added, aligned, holding, inverse, magnitude, product
from upheld.projections.grouping import group_rows, members, spans
from upheld.projections.regions.links import Linked
from upheld.projections.regions.pieces import Constraint, joined, require_few

MAX_BASES = 50_000
_CHUNK = 1 << 21


class Cells(NamedTuple):
    """Sets of subjects that act alike: one member, their number, and by channel whether it is known, the member's
    value, and the sum of all their values."""

    subjects: Array
    counts: Array
    known: Mapping[str, Array]
    values: Mapping[str, Array]
    sums: Mapping[str, Array]


class Vertices(NamedTuple):
    """A row a vertex, ordered by cell. A number is the total over the cell, in steps of its grid."""

    cells: Array
    levels: dict[str, Array]
    numbers: dict[str, Exact]


class _Bases(NamedTuple):
    """With the limits as a row, `limits @ points` gives every point, and `limits @ slacks` what each leaves of them."""

    points: Array
    slacks: Array
    denominator: int
    choices: int


class Branch(NamedTuple):
    """Rows of the expansion by level that share their constraints, and which of the points each one allows."""

    rows: Array
    unknown: list[str]
    limits: Array
    known_part: Array
    bases: _Bases
    feasible: Array


@lru_cache(maxsize=1024)
def _bases(normals: tuple[tuple[int, ...], ...]) -> _Bases:
    size, unknowns = len(normals), len(normals[0]) if normals else 0
    parallel: dict[tuple[int, ...], list[tuple[int, int]]] = {}
    for index, normal in enumerate(normals):
        if any(normal):
            factor = gcd(*normal) * (1 if next(filter(None, normal)) > 0 else -1)
            parallel.setdefault(tuple(entry // factor for entry in normal), []).append((index, factor))
    found: list[tuple[list[list[int]], int, tuple[tuple[int, int], ...]]] = []
    for directions in combinations(parallel, unknowns) if comb(len(parallel), unknowns) <= MAX_BASES else ():
        if len(found) <= MAX_BASES and (inverted := inverse(directions)):
            found += [(*inverted, chosen) for chosen in choices(*(parallel[each] for each in directions))]
    if not 0 < len(found) <= MAX_BASES:
        raise Refused("the relations among these channels have too many constraints to list; use fewer")
    denominator = lcm(*(below * factor for _, below, chosen in found for _, factor in chosen))
    points = np.zeros((size, len(found), unknowns), dtype=object)
    for basis, (matrix, below, chosen) in enumerate(found):
        for place, (index, factor) in enumerate(chosen):
            points[index, basis] = [row[place] * denominator // (below * factor) for row in matrix]
    points = holding(points, magnitude(points))
    used = product(points, np.array(normals, dtype=object).reshape(size, unknowns).T)
    slacks = holding(np.eye(size, dtype=np.int64), 2 * denominator)[:, None, :] * denominator - used
    return _Bases(
        points.reshape(size, len(found) * unknowns), slacks.reshape(size, len(found) * size), denominator, len(found)
    )


def expand_levels(linked: Linked, cells: Cells) -> tuple[Array, dict[str, Array]]:
    """A row for each cell and each way that its unknown categories could act: the cell, and the levels."""
    rows, levels = np.arange(len(cells.subjects)), dict[str, Array]()
    for name, named in linked.named.items():
        channel, known = linked.channels[name], cells.known[name][rows]
        options = len(channel.levels) if named is None else len(named) + 1
        counts = np.where(known, 1, options)
        option, earlier = spans(np.zeros_like(counts), counts), np.repeat(np.arange(len(rows)), counts)
        rows, levels = rows[earlier], {other: values[earlier] for other, values in levels.items()}
        if named:
            at = Rows(linked.state, linked.population, cells.subjects)
            table = np.zeros((options, len(cells.subjects)), dtype=np.int64)
            for index, node in enumerate(named):
                table[index] = np.maximum(at.named_levels(channel, node), 0)
            while (taken := (table[:-1] == table[-1]).any(axis=0)).any():  # the first level that no test names
                table[-1] += taken
            option = table[option, rows]
        levels[name] = np.where(known[earlier], cells.values[name][rows], option)
    return rows, levels


def branches(linked: Linked, cells: Cells, owners: Array, levels: dict[str, Array]) -> Iterator[Branch]:
    at = Rows(linked.state, linked.population, cells.subjects[owners], levels)
    truths = {condition: at.truth(condition) for condition in linked.conditions}
    known = {name: cells.known[name][owners] for name in linked.numbers}
    box = [
        Constraint(((name, sign),), Number(sign * end), False)  # type: ignore[arg-type]
        for name in linked.numbers
        for sign, end in ((1, linked.channels[name].high), (-1, linked.channels[name].low))
    ]
    for rows in members(group_rows([*truths.values(), *known.values()], len(owners))):
        unknown = [name for name in linked.numbers if not known[name][rows[0]]]
        given = [name for name in linked.numbers if name not in unknown]
        values = _matrix([cells.values[name][owners[rows]] for name in given], len(rows))
        allowed = [
            [each for each in pieces if all(truths[test][rows[0]] for test in each.conditions)]
            for pieces in linked.pieces
        ]
        require_few(prod(map(len, allowed)))
        for chosen in choices(*allowed):
            constraints = [*joined(chosen).constraints, *(each for each in box if each.coefficients[0][0] in unknown)]
            slopes = [dict(constraint.coefficients) for constraint in constraints]
            bases = _bases(tuple(tuple(each.get(name, 0) for name in unknown) for each in slopes))
            limits = _limits(at, constraints, rows)
            known_part = np.array([[each.get(name, 0) for each in slopes] for name in given], dtype=object)
            known_part = known_part.reshape(len(given), len(slopes))
            feasible = np.empty((len(rows), bases.choices), dtype=bool)
            size = max(1, _CHUNK // max(1, bases.slacks.shape[1]))
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                left = (limits if len(limits) == 1 else limits[part]) - product(values[part], known_part)
                slacks = product(left, bases.slacks).reshape(len(left), bases.choices, len(slopes))
                feasible[part] = (slacks >= 0).all(axis=2)
            yield Branch(rows, unknown, limits, known_part, bases, feasible)


def _matrix(columns: list[Array], rows: int) -> Array:
    return np.stack(columns, axis=1) if columns else np.zeros((rows, 0), dtype=np.int64)


def _limits(at: Rows, constraints: list[Constraint], rows: Array) -> Array:
    """Each constraint's limit as a whole number, in one row if all rows agree."""
    limits = []
    for constraint in constraints:
        limit = at.value(constraint.limit)
        limit = limit if len(limit.numerators) == 1 else limit.at(rows)
        limits.append(
            limit.scaled(-1).floor().scaled(-1).plus(Exact.constant(-1)) if constraint.strict else limit.floor()
        )
    length = max((len(limit.numerators) for limit in limits), default=1)
    return _matrix([limit.column(length) for limit in limits], length)


def list_vertices(linked: Linked, cells: Cells) -> Vertices:
    """A cell with no vertex holds subjects whose evidence cannot all be true."""
    owners, levels = expand_levels(linked, cells)
    if not linked.numbers and not linked.relations:
        return Vertices(owners, levels, {})
    found, numbers = [np.zeros(0, dtype=np.int64)], {name: list[Exact]() for name in linked.numbers}
    for branch in branches(linked, cells, owners, levels):
        row, basis = np.nonzero(branch.feasible)
        if not len(row):
            continue
        own = owners[branch.rows]
        given = [name for name in linked.numbers if name not in branch.unknown]
        bound = magnitude(branch.limits) * magnitude(cells.counts)
        left = holding(branch.limits, bound) * holding(cells.counts[own, None], bound)
        left = left - product(_matrix([cells.sums[name][own] for name in given], len(own)), branch.known_part)
        points = product(left, branch.bases.points).reshape(len(own), branch.bases.choices, len(branch.unknown))
        points = points[row, basis]
        found.append(branch.rows[row])
        for name in given:
            numbers[name].append(Exact.of(cells.sums[name][own[row]]))
        for index, name in enumerate(branch.unknown):
            numbers[name].append(Exact.of(points[:, index], branch.bases.denominator))
    rows = np.concatenate(found)
    order = np.argsort(rows, kind="stable")
    ordered = {name: _concatenated(columns, order) for name, columns in numbers.items()}
    return Vertices(owners[rows[order]], {name: values[rows[order]] for name, values in levels.items()}, ordered)


def _concatenated(columns: list[Exact], order: Array) -> Exact:
    columns = aligned(columns or [Exact.of(order)])
    return Exact.of(np.concatenate([column.numerators for column in columns])[order], columns[0].denominator)


def coefficients(linked: Linked, cells: Cells, vertices: Vertices) -> Iterator[list[tuple[Exact, str | None]]]:
    """For each measure, what its monomials multiply at each vertex: the cell's count, or a number channel's total."""
    subjects = cells.subjects[vertices.cells]
    at = Rows(linked.state, linked.population, subjects, vertices.levels)
    for measure, monomials in zip(linked.measures, linked.monomials):
        inside = Exact.constant(1)
        if measure.audit is not None and monomials:
            inside = Exact.of(linked.state.audits[measure.audit].covers(subjects))
        terms = []
        for coefficient, factors, number in monomials:
            value = inside
            for factor in factors:
                value = value.times(at.value(factor))
            terms.append((value.scaled(coefficient * step(linked.channels[number]) if number else coefficient), number))
        yield terms


def totals(terms: list[tuple[Exact, str | None]], cells: Cells, vertices: Vertices) -> Exact:
    """A measure's total over the cell, at each vertex."""
    counts = Exact.of(cells.counts[vertices.cells])
    return added(value.times(vertices.numbers[number] if number else counts) for value, number in terms)


def shapes(linked: Linked, cells: Cells) -> list[Array]:
    """Columns on which subjects, otherwise alike, must agree for n of them to act as n copies of their mean.

    That holds where one branch is possible and the same points are its vertices, since each point is then affine in
    the known values. The hull of several branches can turn as those values move, so there the values must be equal.
    """
    owners, levels = expand_levels(linked, cells)
    possible, codes = np.zeros((2, len(cells.subjects)), dtype=np.int64)
    taken = 1
    for branch in branches(linked, cells, owners, levels):
        kinds = group_rows([*branch.feasible.T, *(each[branch.rows] for each in levels.values())], len(branch.rows))
        open_rows = branch.feasible.any(axis=1)
        own = owners[branch.rows[open_rows]]
        np.add.at(possible, own, 1)
        codes[own] = taken + kinds.codes[open_rows]
        taken += len(kinds.samples)
    several = possible > 1
    return [np.where(several, -1, codes), *(cells.values[name] * several for name in linked.numbers)]
