"""A mixture of worlds that fits overlapping intervals, or a certificate that nothing does.

While no mixture of the worlds found so far fits, the prices that show it name the next world to add.
"""

from collections.abc import Mapping
from fractions import Fraction
from math import gcd

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.receipts import Certificate, Mixture, Multiplier, Share
from upheld.projections.audits.evidence import Row
from upheld.projections.exact import total
from upheld.projections.regions.judge import world_of
from upheld.projections.regions.region import Region, scores
from upheld.projections.search.bounds import Cluster, certificate_of
from upheld.projections.search.floats import rough_scores
from upheld.projections.search.highs import is_large, propose
from upheld.projections.search.simplex import Program, solve

MAX_WORLDS = 600


class _Worlds:
    def __init__(self, region: Region, rows: Mapping[int, Row], cluster: Cluster) -> None:
        self._region, self._rows, self._cluster = region, {at: rows[at] for at in cluster.measures}, cluster
        self.values = region.values_at(cluster.cells, cluster.measures)
        self.prices: list[tuple[Fraction, ...]] = []
        self.sums: list[Array] = []

    def add(self, prices: tuple[Fraction, ...]) -> None:
        self.prices.append(prices)
        self.sums.append(world_of(self._region, self._rows, self.values, prices))

    def program(self) -> Program:
        first, cluster = self.sums[0], self._cluster
        loads = (np.array(self.sums) - first)[None]
        lows, highs = ([end - each for end, each in zip(ends, first)] for ends in (cluster.lows, cluster.highs))
        return Program(np.zeros(loads.shape[:2], dtype=np.int64), loads, lows, highs)

    def add_cheaper(self, costs: list[Fraction], briefly: bool) -> bool:
        """Add the world that costs least, if it is cheaper than all so far. Short prices keep receipts small."""
        prices = [-cost * row.unit / self._region.units[at] for cost, (at, row) in zip(costs, self._rows.items())]
        if briefly:
            largest = max(map(abs, prices)) or 1
            prices = [Fraction(round(price / largest * 127)) for price in prices]
        self.add(tuple(prices))
        spent = rough_scores(np.array(self.sums), costs) if briefly else np.array(self.sums) @ costs
        if spent[-1] < spent[:-1].min() - (1e-9 * np.abs(spent).max() if briefly else 0):
            return True
        del self.prices[-1], self.sums[-1]
        return False


def find_witness(region: Region, rows: Mapping[int, Row], cluster: Cluster) -> Mixture | Certificate | None:
    """None if the search gave up."""
    for place, low, high in zip(cluster.places, cluster.lows, cluster.highs):
        if low > high:
            return (Multiplier(place, Fraction(1), Fraction(1)),)
    worlds = _Worlds(region, rows, cluster)
    for price in (-1, 1):
        worlds.add((Fraction(price),) * len(cluster.places))
    while len(worlds.sums) < MAX_WORLDS:
        program = worlds.program()
        proposal = propose(program) if is_large(program) else None
        if proposal and not proposal.feasible and worlds.add_cheaper(proposal.prices, True):
            continue
        solution = solve(program, proposal.basic if proposal else None)
        if solution.feasible:
            return None if solution.weights is None else _mixture(cluster, worlds, solution.weights[0].tolist())
        room = sum(
            price * (high if price > 0 else low)
            for price, low, high in zip(solution.prices, cluster.lows, cluster.highs)
        )
        if room < int(total(scores(worlds.values, solution.prices).min(axis=1))):
            return certificate_of(region, cluster, solution)
        costs = [Fraction(price, max(map(abs, solution.prices))) for price in solution.prices]
        if not (worlds.add_cheaper(costs, True) or worlds.add_cheaper(costs, False)):
            break
    return None


def _mixture(cluster: Cluster, worlds: _Worlds, weights: list[int]) -> Mixture:
    divisor = gcd(*weights)
    shares = [Share(Fraction(weight // divisor), prices) for weight, prices in zip(weights, worlds.prices) if weight]
    return Mixture(tuple(cluster.places), tuple(shares))
