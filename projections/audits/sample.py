"""What an audit has seen, in whole numbers, and the view of it from one end of the interval."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from upheld.ledger.columns import Array


class Weights(NamedTuple):
    """The drawn subjects' weights in draw order, then the sum and the minimum over the whole frame."""

    drawn: Array
    total: int
    least: int


class End(NamedTuple):
    """An end of the interval. The next total outward is rejected after `draws` draws, or by the labels alone if 0."""

    total: int
    draws: int


@dataclass(frozen=True)
class Sample:
    """A frame of `size` subjects, each contributing 0 to `span`, and bounds on the drawn ones in draw order.

    Totals up to `pivot` are on the threshold's lower side. The arrays hold Python ints where `span` passes int64.
    """

    size: int
    span: int
    pivot: int
    risk: Fraction
    looks: tuple[int, ...]
    lows: Array
    highs: Array
    weights: Weights | None

    @property
    def top(self) -> int:
        """The greatest total that the frame could have."""
        return self.size * self.span

    def sides(self) -> tuple["Side", "Side"]:
        """The lower end's problem and the upper end's, which is the same for what each subject lacks of `span`."""
        lacking = self.span - self.highs
        return (
            Side(self, self.lows, exact_sum(self.lows, self.span), self.pivot, False),
            Side(self, lacking, exact_sum(lacking, self.span), self.top - self.pivot - 1, True),
        )


class Side(NamedTuple):
    """The task of rejecting totals that are too small. `values` are worst case, and `floor` is their sum."""

    sample: Sample
    values: Array
    floor: int
    pivot: int
    mirrored: bool

    def turn(self, total: int) -> int:
        """Carry a total from the frame's scale to this side's, or back."""
        return self.sample.top - total if self.mirrored else total


def exact_sum(values: Array, span: int) -> int:
    return int(values.sum()) if len(values) * span < 1 << 63 else sum(values.tolist())
