"""What a recorded decision stores: enough to check its range with no solver, and nothing that the log already holds."""

from fractions import Fraction
from typing import Literal, TypeAlias

from upheld.ledger.record import Record

Verdict: TypeAlias = Literal["ADMIT", "REFUTE", "OPEN"]
Reason: TypeAlias = Literal["undecided", "conflict", "unqualified", "empty", "no-budget", "no-access"]


class Interval(Record, frozen=True, array_like=True):
    """Bounds on the total of one audited statistic, in its units.

    Each end names the number of draws after which the next total outward is rejected, or 0 if the labels alone give it.
    """

    audit: str
    statistic: int
    low: Fraction
    low_draws: int
    high: Fraction
    high_draws: int


class Multiplier(Record, frozen=True, array_like=True):
    """Prices, never negative, on the upper and the lower end of the interval at this place in the proof."""

    interval: int
    up: Fraction
    down: Fraction


Certificate: TypeAlias = tuple[Multiplier, ...]


class Bound(Record, frozen=True, array_like=True):
    """Certifies an upper bound on `sum(numerator) - ratio * sum(denominator)`, or on its negative for a lower end."""

    ratio: Fraction
    certificate: Certificate


class Share(Record, frozen=True, array_like=True):
    """The world where each subject takes the values whose audited statistics fetch most at these prices a unit."""

    weight: Fraction
    prices: tuple[Fraction, ...]


class Mixture(Record, frozen=True, array_like=True):
    """Part of a witness: a weighted average of worlds that fits the intervals at these places in the proof."""

    intervals: tuple[int, ...]
    shares: tuple[Share, ...]


class Proof(Record, frozen=True):
    intervals: tuple[Interval, ...]
    bounds: tuple[Bound, ...]
    witness: tuple[Mixture, ...]
    contradiction: Certificate | None


class Receipt(Record, frozen=True):
    """The body of a `decision` event."""

    claim: str
    revision: int
    position: int
    head: bytes
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    reasons: tuple[Reason, ...]
    premises: tuple[str, ...]
    audits: tuple[str, ...]
    forks: tuple[int, ...]
    method: str
    proof: Proof
