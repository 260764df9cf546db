"""The native audit methods, and the exact check of an interval that one of them is said to give."""

from collections.abc import Callable

from upheld.projections.audits import betting, looks
from upheld.projections.audits.sample import End, Sample, Side

BETTING = "betting/1"
HOEFFDING = "hoeffding/1"
HYPERGEOMETRIC = "hypergeometric/1"

# Each test is monotone: evidence that rejects a total on one side rejects every total beyond it.
REJECTS: dict[str, Callable[[Side, int, int], bool]] = {
    BETTING: betting.rejects,
    HOEFFDING: looks.hoeffding_rejects,
    HYPERGEOMETRIC: looks.hypergeometric_rejects,
}
METHODS = tuple(REJECTS)


def is_certified(method: str, sample: Sample, low: End, high: End) -> bool:
    """Whether the method rejects every total below `low` and every total above `high`."""
    if method not in REJECTS or (sample.weights is not None and sample.span > 1):
        return False
    return all(_holds(method, side, end) for side, end in zip(sample.sides(), (low, high)))


def _holds(method: str, side: Side, end: End) -> bool:
    if not (0 <= end.total <= side.sample.top and 0 <= end.draws <= len(side.values)):
        return False
    outside = side.turn(end.total) - 1
    return outside < side.floor or (end.draws > 0 and REJECTS[method](side, outside, end.draws))
