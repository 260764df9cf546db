"""The best certificate for one end of a range.

Audits that share no undecided subject are solved apart. Where cells are many, they are solved in coarse groups that
must choose alike, and a group is split by best vertex at the current prices until no member would choose otherwise.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.receipts import Certificate, Multiplier
from upheld.projections.exact import total, totals_by, whole
from upheld.projections.grouping import components, group_rows
from upheld.projections.regions.region import Region, scores
from upheld.projections.search.floats import rough_scores
from upheld.projections.search.highs import Proposal, is_large, propose
from upheld.projections.search.simplex import Program, Solution, solve
from upheld.projections.search.smoothing import Smoothed

TIES_A_ROW = 10
MAX_ROUNDS = 200


class Cluster(NamedTuple):
    """Intervals, by their place in the proof, that overlap; their measures, cells, and limits in the region's units."""

    places: list[int]
    measures: list[int]
    cells: Array
    lows: list[Fraction]
    highs: list[Fraction]


def clusters_of(region: Region, measures: Sequence[int], limits: Sequence[tuple[Fraction, Fraction]]) -> list[Cluster]:
    if not measures:
        return []
    varies, found = region.varies.T.take(measures, axis=0), []
    bits = np.packbits(varies, axis=1)
    overlaps = [(bits & own).any(axis=1) for own in bits]
    labels = components(len(measures), *np.nonzero(overlaps))
    for label in dict.fromkeys(labels.tolist()):
        found.append((np.flatnonzero(labels == label).tolist(), varies[labels == label].any(axis=0)))
    ends = [[(end - region.offsets[at]) / region.units[at] for end in each] for at, each in zip(measures, limits)]
    return [
        Cluster(
            places,
            [measures[at] for at in places],
            np.flatnonzero(cells),
            *([ends[at][side] for at in places] for side in (0, 1)),
        )
        for places, cells in found
    ]


def certificate_of(region: Region, cluster: Cluster, solution: Solution, scale: int = 1) -> Certificate:
    multipliers = []
    for place, measure, price in zip(cluster.places, cluster.measures, solution.prices):
        value = Fraction(price, solution.denominator * scale) / region.units[measure]
        if value:
            multipliers.append(Multiplier(place, max(value, Fraction(0)), max(-value, Fraction(0))))
    return tuple(multipliers)


def maximise(
    region: Region, clusters: Sequence[Cluster], objective: dict[int, Fraction]
) -> tuple[Certificate, list[Fraction] | None]:
    """A certificate for the greatest weighted sum of measures, and their totals where it is reached, if found."""
    aims = list(objective)
    gains, scale = whole([weight * region.units[measure] for measure, weight in objective.items()])
    free = np.asarray(region.varies[:, aims].any(axis=1))
    certificate: list[Multiplier] = []
    reached: Array | None = np.zeros(len(aims), dtype=object)
    for cluster in clusters:
        if not free[cluster.cells].any():
            continue
        free[cluster.cells] = False
        solution, sums, _ = optimise(region.values_at(cluster.cells, aims + cluster.measures), gains, cluster)
        certificate += certificate_of(region, cluster, solution, scale) if solution.feasible else ()
        if solution.weights is None or reached is None:
            reached = None
        else:
            reached += (solution.weights[:, :, None] * sums[:, :, : len(aims)]).sum(axis=(0, 1)) * Fraction(
                1, solution.mass
            )
    if reached is None:
        return tuple(certificate), None
    values = region.values_at(np.flatnonzero(free), aims)
    reached += total(values[np.arange(len(values)), scores(values, gains).argmax(axis=1)])
    return tuple(certificate), [region.offsets[aim] + region.units[aim] * each for aim, each in zip(aims, reached)]


def optimise(values: Array, gains: list[int], cluster: Cluster) -> tuple[Solution, Array, Array]:
    """The columns of `values` are the objective's measures, then the cluster's. Also gives groups' sums and codes."""
    groups = _first_groups(values, gains, cluster)
    is_split = len(groups.sums) == len(values)
    for rounds in range(MAX_ROUNDS):
        program, codes = groups.program(gains, cluster), groups.codes
        sums, proposal = groups.sums, propose(program) if is_large(program) else None
        # The first groups mostly do. Where they did not, exact solving waits until floats find nothing to split.
        if rounds and proposal and groups.split_roughly(_fetching(gains, proposal)):
            continue
        solution = solve(program, proposal.basic if proposal else None)
        prices = [
            *(gain * solution.denominator * solution.feasible for gain in gains),
            *(-each for each in solution.prices),
        ]
        if is_split or not groups.split(prices):
            return solution, sums, codes
    return solve(program, proposal.basic if proposal else None)._replace(weights=None), sums, codes


def _fetching(gains: list[int], proposal: Proposal) -> list[Fraction | int]:
    return [*(gain * proposal.feasible for gain in gains), *(-price for price in proposal.prices)]


def _first_groups(values: Array, gains: list[int], cluster: Cluster) -> "_Groups":
    """Cells near a tie stand alone. The others go by their best vertex, in bands that double in size."""
    ties = TIES_A_ROW * len(cluster.places)
    if len(values) <= 3 * ties:
        return _Groups(values, np.arange(len(values)))
    chosen, leads = Smoothed(values, gains, cluster.lows, cluster.highs).choices(ties)
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[np.argsort(leads)] = np.arange(len(values))
    bands = np.minimum(ranks, ties + np.frexp(ranks // ties)[1])
    return _Groups(values, group_rows([bands, chosen], len(values)).codes)


class _Groups:
    def __init__(self, values: Array, codes: Array) -> None:
        self._values, self.codes = values, codes
        self.sums = totals_by(codes, int(codes.max(initial=-1)) + 1, values)

    def program(self, gains: list[int], cluster: Cluster) -> Program:
        aims = len(gains)
        return Program(scores(self.sums[:, :, :aims], gains), self.sums[:, :, aims:], cluster.lows, cluster.highs)

    def split_roughly(self, prices: Sequence[Fraction | int]) -> bool:
        fetched = rough_scores(self._values, prices)
        return self._split(fetched, rough_scores(self.sums, prices), 1e-9 * float(np.abs(fetched).max()))

    def split(self, prices: list[int]) -> bool:
        return self._split(scores(self._values, prices), scores(self.sums, prices), 0)

    def _split(self, fetched: Array, by_group: Array, tolerance: float) -> bool:
        """Move out the cells that have a better vertex than their group's. False if that parts no group."""
        own = fetched[np.arange(len(fetched)), by_group.argmax(axis=1)[self.codes]]
        moved = np.flatnonzero((fetched > (own + tolerance)[:, None]).any(axis=1))
        codes, samples = group_rows([self.codes[moved], fetched[moved].argmax(axis=1)], len(moved))
        sources, count = self.codes[moved[samples]], len(self.sums)
        if not (np.bincount(codes, minlength=len(samples)) < np.bincount(self.codes, minlength=count)[sources]).any():
            return False
        parted = totals_by(codes, len(samples), self._values[moved])
        self.sums = np.concatenate([self.sums - totals_by(sources, count, parted), parted])
        self.codes[moved] = count + codes
        return True
