"""The region as a cvxpy model, for an analyst's own questions. Its answers are floats, and decide nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

import cvxpy
import numpy as np

from upheld.ledger.errors import Refused
from upheld.ledger.events import Claim
from upheld.projections.regions.parts import Part, parts_of
from upheld.projections.search.floats import clipped, reduced
from upheld.projections.search.worlds import WholeScope
from upheld.projections.state import State


class Model(Mapping[str, Any]):
    """Each statistic as a cvxpy expression. Under `constraints`, they take the values that the evidence allows."""

    def __init__(self, state: State, statistics: Mapping[str, Claim]) -> None:
        populations = {each.population for each in statistics.values()}
        if len(populations) != 1:
            raise Refused(
                "a model takes claims or statistics of one population; name at least one, or make one for each"
            )
        parts = {name: _parts(state, name, claim) for name, claim in statistics.items()}
        scope = WholeScope(state, populations.pop(), [part for each in parts.values() for part in each])
        region = scope.region()
        if region.conflicted:
            raise Refused("the evidence on these channels is in conflict; `upheld explain` names it")
        cells, width, measures = region.values.shape
        shares = cvxpy.Variable((max(1, cells), width), "shares", nonneg=True)
        numbers, divisors = reduced(region.values.reshape(-1, measures) if cells else np.zeros((width, measures)))
        loads = numbers * np.array([clipped(unit * divisor) for unit, divisor in zip(region.units, divisors)])
        flat, offsets = cvxpy.vec(shares, order="C"), list(map(clipped, region.offsets))
        totals = [loads[:, at] @ flat + offsets[at] for at in range(measures)]
        self.constraints: list[Any] = [cvxpy.sum(shares, axis=1) == 1]
        for at, (low, high) in scope.limits.items():
            self.constraints += [totals[at] >= clipped(low), totals[at] <= clipped(high)]
        remaining = iter(totals)
        self._expressions = {
            name: sum((_expression(part, remaining) for part in parts[name]), clipped(claim.constant))
            for name, claim in statistics.items()
        }

    def __getitem__(self, name: str) -> Any:
        return self._expressions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._expressions)

    def __len__(self) -> int:
        return len(self._expressions)

    def __repr__(self) -> str:
        return f"<upheld model of {list(self)!r}>"


def _parts(state: State, name: str, claim: Claim) -> list[Part]:
    parts = parts_of(state, claim)
    if parts is None:
        raise Refused(f"{name!r} takes a mean over no subjects")
    return parts


def _expression(part: Part, totals: Iterator[Any]) -> Any:
    ratio = next(totals) if part.denominator is None else next(totals) / next(totals)
    return ratio if part.square is None else clipped(part.square) * cvxpy.square(ratio)
