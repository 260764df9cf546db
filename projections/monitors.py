"""`monitor/1`: a sequential test on a stream of 0/1 outcomes, whose prior may be switched at a price.

Evidence depends on the stream only through its counts of ones and zeros, so a view keeps no rows. Floats pass over
the rows that are clearly under the boundary; decimals with directed rounding decide the rest. docs/methods.md has
the rule.
"""

import math
from collections.abc import Iterable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import reduce

import msgspec
import numpy as np

from upheld.ledger import columns
from upheld.ledger.errors import NewerRelease, Refused
from upheld.ledger.events import Alternative, Monitor, Outcomes, Switch

METHOD = "monitor/1"
MOST_ALTERNATIVES = 1000
RATE_DIGITS = 30
EXACT_ROWS = 10_000

_DOWN = Context(prec=60, rounding=ROUND_FLOOR, Emin=MIN_EMIN, Emax=MAX_EMAX)
_UP = Context(prec=60, rounding=ROUND_CEILING, Emin=MIN_EMIN, Emax=MAX_EMAX)
_SHOWN = Context(prec=17, rounding=ROUND_FLOOR, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Firing(msgspec.Struct, frozen=True):
    """The first row, counted from 1, at which the evidence reached the boundary; its event's position; its phase."""

    row: int
    position: int
    phase: int


class Phase(msgspec.Struct, frozen=True):
    """A prior and the counts at its birth.

    For the float filter, `lines` holds each alternative's log share of evidence over boundary: at birth, and what a
    one and a zero add to it.
    """

    index: int
    prior: tuple[Alternative, ...]
    rebase: bool
    ones: int
    zeros: int
    lines: tuple[tuple[float, float, float], ...] = ()


class MonitorView(msgspec.Struct):
    """`last_fed` is the position of the latest `Outcomes` event, from which the earlier ones can be followed back."""

    definition: Monitor
    phase: Phase
    rows: int = 0
    ones: int = 0
    last_fed: int = 0
    firing: Firing | None = None

    @property
    def fired(self) -> bool:
        return self.firing is not None

    @property
    def boundary(self) -> Fraction:
        return _boundary(self.definition, self.phase)

    @property
    def evidence(self) -> Decimal:
        """The current phase's evidence at the latest row, cut to 17 digits. It may lie far outside a float's range."""
        # Cutting the upper bound, not the lower, lets a round value such as 1 show as itself.
        shown = _SHOWN.normalize(_evidence(self, self.ones, self.rows - self.ones, _UP, _DOWN))
        return Decimal(int(shown)) if 0 < shown.adjusted() < _SHOWN.prec and shown == int(shown) else shown


def start_monitor(body: Monitor) -> MonitorView:
    if body.method != METHOD:
        raise NewerRelease(f"monitor {body.name!r} uses the method {body.method!r}: upgrade upheld to read it")
    if not 0 < body.risk < 1:
        raise Refused(f"monitor {body.name!r}: the risk must lie strictly between 0 and 1")
    _check_rate(body, body.rate, "the null's rate")
    return MonitorView(body, _born(body, Phase(0, body.prior, False, 0, 0)))


def switch(view: MonitorView, body: Switch) -> None:
    """Begin the next phase, before the next row. Its evidence starts at 1, and a monitor that has fired stays so."""
    phase = Phase(view.phase.index + 1, body.prior, body.rebase, view.ones, view.rows - view.ones)
    view.phase = _born(view.definition, phase)


def feed(view: MonitorView, body: Outcomes, position: int) -> None:
    if body.previous != view.last_fed:
        raise Refused(f"monitor {body.monitor!r} was last fed at position {view.last_fed}, not {body.previous}")
    values = body.values
    rows = columns.checked_length(values, 0, 1, "a monitor's outcome")
    packed = isinstance(values, bytes)
    if view.firing is None:
        for row, ones in _near_in_bulk(view, columns.view(values)) if packed else _near(view, values):
            if _reaches(view, ones, row - ones):
                view.firing = Firing(row, position, view.phase.index)
                break
    view.last_fed = position
    view.rows += rows
    view.ones += int(np.count_nonzero(columns.view(values))) if packed else sum(values)


def _check_rate(monitor: Monitor, rate: Fraction, what: str) -> None:
    if not 0 < rate < 1:
        raise Refused(f"monitor {monitor.name!r}: {what} must lie strictly between 0 and 1, as 0.05 does")
    if rate.denominator > 10**RATE_DIGITS:
        raise Refused(f"monitor {monitor.name!r}: {what} has more than {RATE_DIGITS} decimals: round it")


def _check_prior(monitor: Monitor, prior: tuple[Alternative, ...]) -> None:
    place = f"monitor {monitor.name!r}"
    if not 1 <= len(prior) <= MOST_ALTERNATIVES:
        raise Refused(f"{place}: a prior needs from 1 to {MOST_ALTERNATIVES} rates, each with a weight")
    if len({alternative.rate for alternative in prior}) < len(prior):
        raise Refused(f"{place}: the prior names a rate twice: give each rate one weight")
    for alternative in prior:
        rate = alternative.rate
        _check_rate(monitor, rate, "each rate of the prior")
        if alternative.weight <= 0:
            raise Refused(f"{place}: the weight of rate {float(rate)} must be above 0: raise it or leave the rate out")
        # A likelihood ratio is a supermartingale over a one-sided null only for rates on the other side.
        if rate == monitor.rate or monitor.operator == (">=" if rate > monitor.rate else "<="):
            wanted = {"<=": "above", ">=": "below", "==": "other than"}[monitor.operator]
            raise Refused(
                f"{place}: the rate {float(rate)} lies inside the null: use rates {wanted} {float(monitor.rate)}"
            )


def _born(monitor: Monitor, phase: Phase) -> Phase:
    _check_prior(monitor, phase.prior)
    terms = _terms(monitor, phase, phase.ones, phase.zeros, _DOWN)
    scale = _DOWN.multiply(reduce(_DOWN.add, terms), _rounded(_boundary(monitor, phase), _DOWN))
    steps = (map(math.log, _ratios(monitor, alternative)) for alternative in phase.prior)
    lines = tuple((float(_SHOWN.ln(_DOWN.divide(term, scale))), one, zero) for term, (one, zero) in zip(terms, steps))
    return msgspec.structs.replace(phase, lines=lines)


def _boundary(monitor: Monitor, phase: Phase) -> Fraction:
    return (phase.index + 1) * (phase.index + 2) / monitor.risk


def _ratios(monitor: Monitor, alternative: Alternative) -> tuple[Fraction, Fraction]:
    """The likelihood ratios of a one and of a zero."""
    return alternative.rate / monitor.rate, (1 - alternative.rate) / (1 - monitor.rate)


def _cutoff(rows: int) -> float:
    """Floats under this are surely under 1: no row adds more than 70 to a log, nor 1e-13 to its error."""
    return 1 - 1e-12 * (rows + 1000)


def _near(view: MonitorView, values: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The rows whose evidence may reach the boundary, each with the count of ones up to it."""
    phase, row, ones = view.phase, view.rows, view.ones
    for value in values:
        row, ones, share = row + 1, ones + value, 0.0
        for start, one, zero in phase.lines:
            log = start + (ones - phase.ones) * one + (row - ones - phase.zeros) * zero
            share += math.exp(log) if log < 0 else 1.0
        if share >= _cutoff(row):
            yield row, ones


def _near_in_bulk(view: MonitorView, values: columns.Array) -> Iterator[tuple[int, int]]:
    phase, counts = view.phase, view.ones + values.cumsum(dtype=np.int64)
    for block in columns.blocks(len(values), 1 << 14):
        rows = np.arange(view.rows + block.start + 1, view.rows + block.stop + 1)
        ones, zeros = (counts[block] - phase.ones).astype(float), (rows - counts[block] - phase.zeros).astype(float)
        share = sum(np.exp((start + ones * one + zeros * zero).clip(-100, 0)) for start, one, zero in phase.lines)
        for index in np.flatnonzero(share >= _cutoff(int(rows[-1]))):
            yield int(rows[index]), int(counts[block][index])


def _reaches(view: MonitorView, ones: int, zeros: int) -> bool:
    """Exact, except that past `EXACT_ROWS` evidence within 1e-40 of the boundary may count as under it."""
    monitor, phase = view.definition, view.phase
    if _evidence(view, ones, zeros, _DOWN, _UP) >= _rounded(view.boundary, _UP):
        return True
    if ones + zeros > EXACT_ROWS or _evidence(view, ones, zeros, _UP, _DOWN) < _rounded(view.boundary, _DOWN):
        return False
    surplus = Fraction(0)
    for alternative in phase.prior:
        one, zero = _ratios(monitor, alternative)
        start = alternative.weight * (1 if phase.rebase else one**phase.ones * zero**phase.zeros)
        surplus += start * (one ** (ones - phase.ones) * zero ** (zeros - phase.zeros) - view.boundary)
    return surplus >= 0


def _evidence(view: MonitorView, ones: int, zeros: int, toward: Context, against: Context) -> Decimal:
    """The mixture at these counts over the mixture at the phase's birth, bounded in the direction of `toward`."""
    monitor, phase = view.definition, view.phase
    start = reduce(against.add, _terms(monitor, phase, phase.ones, phase.zeros, against))
    return toward.divide(reduce(toward.add, _terms(monitor, phase, ones, zeros, toward)), start)


def _terms(monitor: Monitor, phase: Phase, ones: int, zeros: int, context: Context) -> list[Decimal]:
    """Each alternative's weight times its likelihood ratio, with every step rounded the context's way."""
    counts = (ones - phase.ones, zeros - phase.zeros) if phase.rebase else (ones, zeros)
    terms = []
    for alternative in phase.prior:
        term = _rounded(alternative.weight, context)
        for ratio, count in zip(_ratios(monitor, alternative), counts):
            # The library's own power does not promise to round in the direction asked.
            square = _rounded(ratio, context)
            while count:
                term = context.multiply(term, square) if count & 1 else term
                square, count = context.multiply(square, square), count >> 1
        terms.append(term)
    return terms


def _rounded(value: Fraction, context: Context) -> Decimal:
    return context.divide(value.numerator, value.denominator)
