"""The bettors of `betting/1` in floats: where their wealth meets its bar, and how fast it is likely to grow."""

import math

import numpy as np

from upheld.ledger.columns import Array
from upheld.projections.audits import betting
from upheld.projections.audits.sample import End, Side

TOLERANCE_BITS = 21
FORECAST_STEPS = 200


class Bettors:
    """Log wealth on one side. Totals are floats here: their excess over the side's floor, in spans."""

    def __init__(self, side: Side) -> None:
        self.side = side
        remaining, gain, base, slope = betting.odds(side, np.asarray(side.values / side.sample.span, dtype=float))
        self.gain: Array = gain / slope
        self.base: Array = base / slope
        purses = betting.purses(side.sample.size)
        self.purses = np.array(purses) / sum(purses)
        self.stakes = self.stakes_at(remaining)
        self.kept = 1 - self.stakes

    def stakes_at(self, remaining: Array) -> Array:
        halved = np.array([15 / 16 * self.side.sample.size / 2**bettor for bettor in range(len(self.purses))])
        stakes: Array = np.minimum(15 / 16, halved[:, None] / remaining)
        return stakes

    def excess(self, total: int) -> float:
        return (total - self.side.floor) / self.side.sample.span

    def total(self, excess: float) -> int:
        numerator, denominator = excess.as_integer_ratio()
        return self.side.floor + numerator * self.side.sample.span // denominator

    def bar(self, total: int) -> float:
        risk = self.side.sample.risk
        return math.log(10 * risk.denominator) - math.log(betting.tenths(self.side, total) * risk.numerator)

    def factors(self, excess: float) -> tuple[Array, Array]:
        """What each draw multiplies each bettor's wealth by, and each draw's price."""
        # Zero over zero comes out as a loss, not as 1. Only losses follow it, so the peak is the same.
        price = self.base + max(excess, 1e-300)
        return self.kept + self.stakes * (self.gain / price), price

    def peak(self, excess: float) -> tuple[float, float, int]:
        """The greatest log wealth over all draws, how fast it falls as the total rises, and the draws it took."""
        factors, price = self.factors(excess)
        logs = np.log(factors).cumsum(axis=1)
        scale = logs.max()
        held = np.exp(np.maximum(logs - scale, -100.0))
        mixed = self.purses @ held
        last = int(mixed.argmax())
        upto = slice(last + 1)
        falls = (1 - self.kept[:, upto] / factors[:, upto]) @ (1 / price[upto])
        wealth = float(mixed[last])
        return float(scale) + math.log(wealth), float(self.purses * held[:, last] @ falls) / wealth, last + 1

    def first_guess(self) -> float:
        """A normal approximation of the end, which only saves steps."""
        count, bar = len(self.gain), self.bar(self.side.floor) + 1.5
        mean = float(self.gain.sum()) / count
        spread = max(0.0, float(self.gain @ self.gain) / count / mean / mean - 1)
        drop = max(math.sqrt(2 * bar * spread / count), bar / count)
        return mean * math.exp(-drop) - float(self.base.sum()) / count


def betting_end(side: Side, ceiling: int) -> End:
    """The least total that is not rejected, up to the ceiling.

    Log wealth after a given draw is convex in the total, so every tangent lies under it: wherever a tangent clears the
    bar, the total is rejected. Newton's steps thus prove their own result, and the first total that stands ends them.
    """
    sample, best = side.sample, End(side.floor, 0)
    if not side.floor and sample.weights is None:
        return best
    bettors = Bettors(side)
    if not bettors.gain.sum() > 0:
        return best
    margin = 1e-15 * (len(side.values) + 100) ** 2
    step = max(1, min(sample.span, sample.top >> TOLERANCE_BITS))
    near_bar, far_bar = bettors.bar(side.pivot), bettors.bar(side.pivot + 1)
    probe, standing = min(ceiling - 1, max(side.floor, bettors.total(bettors.first_guess()))), ceiling
    while True:
        excess = bettors.excess(probe)
        height, fall, draws = bettors.peak(excess)
        clearance = height - (near_bar if probe <= side.pivot else far_bar)
        if clearance > margin or (clearance > -margin and betting.rejects(side, probe, draws)):
            best = End(probe + 1, draws)
        else:
            standing = probe
        if fall > 1e-200:
            near, far = (bettors.total(excess + (height - bar - margin) / fall) for bar in (near_bar, far_bar))
            reach = min(standing, max(min(near, side.pivot), far) + 1)
            best = End(reach, draws) if reach > best.total else best
        probe = min(total for total in (best.total + step - 1, side.pivot, side.pivot + 1) if total >= best.total)
        if probe >= standing:
            return best


def betting_forecast(side: Side, guess: int, threshold: int) -> int:
    """Further draws until expected log wealth rejects the threshold, which lies from the floor to under the guess."""
    bettors, undrawn = Bettors(side), side.sample.size - len(side.values)
    level = min(1.0, bettors.excess(guess) / undrawn)
    outcomes = _likely_draw(side, level)
    slack = sum(chance * value for chance, value in outcomes) - level
    further = np.unique(np.geomspace(1, undrawn, FORECAST_STEPS).round())
    steps = np.diff(further, prepend=0)
    remaining = undrawn - further + (steps + 1) / 2
    price = np.maximum(bettors.excess(threshold) - level * (undrawn - remaining) + slack * remaining, 1e-9)
    stakes = bettors.stakes_at(remaining)
    growth = sum(chance * np.log(1 - stakes + stakes * value * remaining / price) for chance, value in outcomes)
    start = np.log(bettors.purses) + np.log(bettors.factors(bettors.excess(threshold))[0]).sum(axis=1)
    # A threshold one unit past the pivot still means the claim's own. Wealth need touch the bar only once, which it
    # typically does with its trend about one unit short.
    enough = np.logaddexp.reduce(start[:, None] + (growth * steps).cumsum(axis=1)) >= bettors.bar(threshold - 1) - 1
    return int(further[enough.argmax()]) if enough.any() else undrawn


def _likely_draw(side: Side, level: float) -> list[tuple[float, float]]:
    """Chances and values of a two-point model of the next draw, with this mean contribution and the spread so far."""
    span, weights, drawn = side.sample.span, side.sample.weights, len(side.values)
    values = np.asarray(side.values / span, dtype=float)
    if weights is None:
        # Two imagined 0/1 draws keep a short sample from looking certain.
        spread = float(values.var()) * drawn if drawn else 0.0
        win = 1.0 if span == 1 else level + (spread / level + 2 * (1 - level)) / (drawn + 2)
        return [(level / win, win), (1 - level / win, 0.0)]
    mean_weight = weights.total / side.sample.size
    losses, rate = (1 - values, 1 - level) if side.mirrored else (values, level)
    scaled = losses * mean_weight / weights.drawn
    loss = max(rate, float(scaled @ scaled + 1) / float(scaled.sum() + 1))
    cap = mean_weight / weights.least
    return list(zip((rate / loss, 1 - rate / loss), (cap - loss, cap) if side.mirrored else (loss, 0.0)))
