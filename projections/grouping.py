"""Finding the rows of a table of whole numbers that are alike, in linear time where the values are few."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array


class Groups(NamedTuple):
    """Each row's group, and the first row of each group. Groups are numbered in the order of their values."""

    codes: Array
    samples: Array


def group_rows(columns: Iterable[Array], rows: int) -> Groups:
    codes, radix = np.zeros(rows, dtype=np.int64), 1
    for column in columns if rows > 1 else ():
        low, high = int(column.min()), int(column.max())
        width = high - low + 1
        if width == 1:
            continue
        if width > 1 << 30 or column.dtype == object:
            column = np.unique(column, return_inverse=True)[1]
            low, width = 0, int(column.max()) + 1
        if radix * width > (4 * rows if radix <= 4 * rows and rows > 4096 else 1 << 61):
            codes, radix = _renumber(codes, radix)
        codes *= width
        codes += column
        codes -= low
        radix *= width
    codes, radix = _renumber(codes, radix)
    samples = np.empty(radix, dtype=np.int64)
    samples[codes[::-1]] = np.arange(rows - 1, -1, -1)
    return Groups(codes, samples)


def _renumber(codes: Array, radix: int) -> tuple[Array, int]:
    if radix > 4 * len(codes) + 1024:
        distinct, codes = np.unique(codes, return_inverse=True)
        return codes, len(distinct)
    used = np.zeros(radix, dtype=bool)
    used[codes] = True
    count = int(np.count_nonzero(used))
    return (codes if count == radix else (np.cumsum(used) - 1)[codes]), count


def members(groups: Groups) -> list[Array]:
    """The rows of each group."""
    if len(groups.samples) <= 8:
        return [np.flatnonzero(groups.codes == code) for code in range(len(groups.samples))]
    return np.split(np.argsort(groups.codes, kind="stable"), np.cumsum(np.bincount(groups.codes))[:-1])


def components(size: int, nodes: Array, keys: Array) -> Array:
    """The least node of each node's component, where `nodes[i]` has `keys[i]` and a shared key links two nodes."""
    order = np.argsort(keys, kind="stable")
    nodes, same = nodes[order], np.diff(keys[order]) == 0
    left, right, labels = nodes[:-1][same], nodes[1:][same], np.arange(size)
    while len(left):
        np.minimum.at(labels, np.maximum(left, right), np.minimum(left, right))
        while ((above := labels[labels]) != labels).any():
            labels = above
        left, right = labels[left], labels[right]
        left, right = left[left != right], right[left != right]
    return labels


def spans(starts: Array, counts: Array) -> Array:
    """The indices start, start + 1, ... of each span, one span after another."""
    indices: Array = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    return indices


def firsts(ordered: Array) -> Array:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate([np.ones(min(1, len(ordered)), dtype=bool), ordered[1:] != ordered[:-1]]))


def distinct(values: Array) -> Array:
    ordered = np.sort(values)
    return ordered[firsts(ordered)]


def grown(values: Array, length: int) -> Array:
    """The column with zeros added at its end."""
    if len(values) >= length:
        return values
    longer = np.zeros(length, dtype=values.dtype)
    longer[: len(values)] = values
    return longer
