"""Columns of whole numbers, as events store them.

A short column is a plain list. A long one is bytes: the width (1, 2, 4 or 8), then signed little-endian integers.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from upheld.ledger.errors import Refused

Array: TypeAlias = NDArray[Any]
SHORT = 16
_Whole: TypeAlias = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
Column: TypeAlias = Annotated[tuple[_Whole, ...], Meta(max_length=SHORT)] | bytes

BLOCK_ROWS = 1 << 20


def narrowest(values: Array) -> Array:
    """The same whole numbers in the smallest signed little-endian type that holds them."""
    size = max(-int(values.min()) - 1, int(values.max())) if values.size else 0
    width = next(width for width in (1, 2, 4, 8) if size < 1 << (8 * width - 1))
    return values.astype(f"<i{width}", copy=False)


def pack(values: Array | Sequence[int]) -> Column:
    if len(values) <= SHORT:
        return tuple(map(int, values))
    narrow = narrowest(np.asarray(values))
    return bytes([narrow.itemsize]) + narrow.tobytes()


def view(column: Column) -> Array:
    """The column at its stored width, without a copy. Arithmetic on it can wrap: use `unpack` for that."""
    if not isinstance(column, bytes):
        return np.array(column, dtype=np.int64)
    if not column or column[0] not in (1, 2, 4, 8) or (len(column) - 1) % column[0]:
        raise Refused("a column's bytes do not match its width")
    return np.frombuffer(column, dtype=f"<i{column[0]}", offset=1)


def unpack(column: Column) -> Array:
    return view(column).astype(np.int64, copy=False)


def checked_length(column: Column, low: int, high: int, what: str) -> int:
    """The column's length, once every entry is known to lie between low and high."""
    if isinstance(column, bytes):
        values = view(column)
        length, fits = len(values), not len(values) or (low <= int(values.min()) and int(values.max()) <= high)
    else:
        length, fits = len(column), not column or (low <= min(column) and max(column) <= high)
    if not fits:
        raise Refused(f"{what} lies outside {low} to {high}")
    return length


def blocks(rows: int, size: int = BLOCK_ROWS) -> list[slice]:
    """Cut bulk data into the pieces that go in one event each."""
    return [slice(start, min(rows, start + size)) for start in range(0, rows, size)]
