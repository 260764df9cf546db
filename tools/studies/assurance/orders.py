"""What studies over random orders share: oracles, and intervals for a median."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import comb
from statistics import median
from typing import Any


def row_of(subject: str) -> int:
    """A population with no id column names its subjects row-1, row-2, ..."""
    return int(subject.removeprefix("row-")) - 1


def oracle_of(values: Sequence[Any]) -> Callable[[list[str]], dict[str, Any]]:
    return lambda subjects: {subject: values[row_of(subject)] for subject in subjects}


def median_interval(counts: Sequence[int]) -> tuple[int, int]:
    """The 95% order-statistic interval of appendix G.1. It needs six counts or more."""
    size, ordered = len(counts), sorted(counts)
    rank = sum(40 * ways <= 2**size for ways in accumulate(comb(size, below) for below in range(size)))
    if not rank:
        raise ValueError(f"{size} orders are too few for a 95% interval")
    return ordered[rank - 1], ordered[-rank]


def median_text(counts: Sequence[int]) -> str:
    low, high = median_interval(counts)
    return f"{median(counts):g} [{low},{high}]"
