"""Opinions as arrays, and the long table and gate that hand them to a ledger."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import upheld


class Opinions(NamedTuple):
    """Arrays by case, source and action. `origins` lists the sources that count once; `groups` are resampled whole."""

    sources: Sequence[str]
    origins: Sequence[Sequence[int]]
    p: Any
    quality: Any
    conflict: Any
    missing: Any
    stale: Any
    truth: Any
    groups: Any

    @property
    def valid(self) -> Any:
        return ~self.missing & (np.abs(self.p.sum(axis=2) - 1) < 1e-6)

    @property
    def reliability(self) -> Any:
        return self.quality * (1 - self.conflict) * self.valid

    def take(self, cases: Any) -> "Opinions":
        return Opinions(self.sources, self.origins, *(each[cases] for each in self[2:]))

    def gate(self, origins: Sequence[Sequence[int]] | None = None, **settings: Any) -> dict[str, Any]:
        """With no threshold, so that the rules alone withhold."""
        parts = enumerate(origins or self.origins)
        sources = {self.sources[each]: {"parents": [f"origin-{at}"]} for at, part in parts for each in part}
        return {"actions": list(range(self.p.shape[2])), "threshold": 0, "sources": sources, **settings}

    def table(self, copied: Sequence[int] = ()) -> dict[str, Any]:
        """The sources in `copied` each give their opinion once more."""
        order, cases = [*range(len(self.sources)), *copied], len(self.truth)
        columns = {"quality": self.quality, "conflict": self.conflict, "missing": self.missing.astype(int)}
        columns |= {f"p.{action}": self.p[:, :, action] for action in range(self.p.shape[2])}
        columns |= {"context.stale": self.stale.astype(int)} if self.stale.any() else {}
        return {
            "case": np.repeat(np.arange(cases), len(order)),
            "source": [self.sources[each] for each in order] * cases,
            **{name: each[:, order].ravel() for name, each in columns.items()},
        }

    def evaluate(self, book: upheld.Ledger, gate: str, cases: Any = slice(None), **options: Any) -> Any:
        truth = {"case": np.arange(len(self.truth))[cases], "truth": self.truth[cases], "group": self.groups[cases]}
        return book.evaluate(gate, truth=truth, group="group", **{"draws": 0, **options})


def column(responses: Sequence[Any], name: str) -> Any:
    """One field of every response. A budget or a posterior gives a row."""
    values = [getattr(each, name) for each in responses]
    return np.array([list(each.values()) for each in values] if isinstance(values[0], dict) else values)
