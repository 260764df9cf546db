"""Timing two things in turn, so that a noisy machine slows both alike."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Ratio(NamedTuple):
    """With `at_most` the target bounds ours/theirs; else theirs/ours must reach it."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float
    at_most: bool = False
    unit: str = "s"

    @property
    def value(self) -> float:
        return self.ours / self.theirs if self.at_most else self.theirs / self.ours

    def __str__(self) -> str:
        met = self.value <= self.target if self.at_most else self.value >= self.target
        goal = f"{'at most ' * self.at_most}{self.target:g}x"
        figures = f"{self.ours:.3g} {self.unit} | {self.theirs:.3g} {self.unit}"
        return f"| {self.work} | {self.against} | {figures} | {self.value:,.1f}x | {goal}{'' if met else ', MISSED'} |"


HEADER = "| Work | Against | Ours | Theirs | Ratio | Target |\n|---|---|---|---|---|---|"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def quick(work: Callable[[], object], calls: int = 25) -> Callable[[], float]:
    """A measure of work that takes too little time to be timed once."""
    return lambda: seconds(lambda: [work() for _ in range(calls)]) / calls


def in_turn(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure, taken in rounds of one each."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*taken)]
