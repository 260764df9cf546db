"""Progress of long work: a bar on a terminal after the first second, and nothing in a pipe."""

import sys
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], total: int | None, doing: str, unit: str) -> Iterable[T]:
    if total == 1 or sys.stderr is None or not sys.stderr.isatty():
        return items
    return _with_bar(iter(items), total, doing, unit)


def _with_bar(items: Iterator[T], total: int | None, doing: str, unit: str) -> Iterator[T]:
    late = monotonic() + 1
    for done, item in enumerate(items, 1):
        yield item
        if monotonic() > late:
            from tqdm import tqdm

            yield from tqdm(items, doing, total, leave=False, unit=f" {unit}", initial=done)
