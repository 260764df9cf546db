"""The pages of an LMDB 0.9 data file, read with `pread`.

The engine follows whatever a mapped page says, so one flipped bit in a length or a flag can end the process with
SIGBUS or an assertion. Here a bad page is an exception. Values are found by walking the tree, and the few pages that
an append will touch are checked before the engine sees them. Neither costs more as history grows.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

_META = struct.Struct("=16xII16xIHH5Q4xHH5QQQ")
_PAGE = struct.Struct("=Q2xHHH")
_NODE = struct.Struct("=IHH8s")
_WORD = struct.Struct("=Q")
_BRANCH, _LEAF, _OVERFLOW = 1, 2, 4
_MAGIC, _INTEGER_KEYS, _MAX_DEPTH = 0xBEEFC0DE, 8, 32


class BadPage(Exception):
    """The file is not as LMDB left it."""


class Tree(NamedTuple):
    flags: int
    depth: int
    branch_pages: int
    leaf_pages: int
    overflow_pages: int
    entries: int
    root: int


class Node(NamedTuple):
    """In a leaf, `size` bytes of value are at `start`, or with a flag, on the page named there. In a branch, `size` is
    the child's page."""

    size: int
    flags: int
    key: bytes
    start: int


class Pages:
    """One commit's pages. A transaction must be open, so that no writer reuses them."""

    def __init__(self, descriptor: int, page_bytes: int, commit: int) -> None:
        self._descriptor, self._page_bytes = descriptor, page_bytes
        fields = _META.unpack(self._read(commit % 2 * page_bytes, _META.size))
        self._free, self._main = Tree(*fields[3:10]), Tree(*fields[10:17])
        self._count, self._commit = fields[17] + 1, fields[18]

    def _read(self, offset: int, size: int) -> bytes:
        content = os.pread(self._descriptor, size, offset) if offset < 1 << 62 else b""
        if len(content) != size:
            raise BadPage("data.mdb is shorter than its contents")
        return content

    def _page(self, number: int, depth: int) -> tuple[bytes, bool, memoryview]:
        """The page, whether it is a leaf, and where its nodes start."""
        page = self._read(number * self._page_bytes, self._page_bytes)
        own, flags, lower, upper = _PAGE.unpack_from(page)
        _require(own == number and flags in (_BRANCH, _LEAF) and depth <= _MAX_DEPTH, number)
        _require(_PAGE.size < lower <= upper < len(page) and lower % 2 == 0, number)
        starts = memoryview(page)[_PAGE.size : lower].cast("H")
        return page + bytes(_NODE.size + _WORD.size), flags == _LEAF, starts

    def _overflow(self, page: bytes, start: int, size: int) -> bytes:
        return self._read(_WORD.unpack_from(page, start)[0] * self._page_bytes + _PAGE.size, size)

    def values(self, first: bytes, most_bytes: int) -> Iterator[bytes]:
        """The values in order, from the last key that is not after `first`."""
        try:
            yield from self._values(self._main.root, first, most_bytes, 1)
        except struct.error:
            raise BadPage("a page points outside itself") from None

    def _values(self, number: int, first: bytes, most_bytes: int, depth: int) -> Iterator[bytes]:
        page, is_leaf, starts = self._page(number, depth)
        for start in starts[bisect_right(starts, first, 1, key=lambda at: page[at + 8 : at + 16]) - 1 :]:
            size, flags, _, _ = _NODE.unpack_from(page, start)
            if not is_leaf:
                yield from self._values(size | flags << 32, first, most_bytes, depth + 1)
            elif flags:
                _require(size <= most_bytes, number)
                yield self._overflow(page, start + _NODE.size, size)
            else:
                yield page[start + _NODE.size : start + _NODE.size + size]

    def _nodes(self, number: int, depth: int, tree: Tree) -> tuple[bytes, list[Node]]:
        """A page's nodes, which must fill its end with no gap and no overlap."""
        page, is_leaf, starts = self._page(number, depth)
        _require(is_leaf == (depth == tree.depth) and (is_leaf or len(starts) > (tree is self._main)), number)
        nodes, end = {}, _PAGE.unpack_from(page)[3]
        for start in sorted(starts):
            _require(start == end < self._page_bytes, number)
            size, flags, key_bytes, key = _NODE.unpack_from(page, start)
            _require(flags <= is_leaf and (key_bytes == 8 or (start, key_bytes, is_leaf) == (starts[0], 0, 0)), number)
            nodes[start] = Node(size, flags, key, end := start + 8 + key_bytes)
            end += (8 if flags else size + size % 2) * is_leaf
        _require(end == self._page_bytes, number)
        return page, [nodes[start] for start in starts]

    def check_for_append(self) -> None:
        """Check the path to the last key and the list of free pages, and that together they account for the file."""
        taken, number, floor = [], self._main.root, b""
        for depth in range(1, self._main.depth + 1):
            taken.append(number)
            nodes = self._nodes(number, depth, self._main)[1]
            keys = [floor, *(node.key for node in nodes[depth < self._main.depth :])]
            _require(keys == sorted(keys), number)
            number, floor = nodes[-1].size, keys[-1]
        _require(int.from_bytes(floor) == self._main.entries, self._main.root)
        commits: list[int] = []
        free = list(self._free_pages(self._free.root, 1, commits)) if self._free.depth else []
        _require(self._free.depth > 0 or self._free.root == (1 << 64) - 1, 0)
        main = self._main.branch_pages + self._main.leaf_pages + self._main.overflow_pages
        if (
            2 + main + len(free) != self._count
            or len({*free, *taken}) != len(free) + len(taken)
            or not all(1 < each < self._count for each in (*free, *taken))
            or len(commits) != self._free.entries
            or commits != sorted({each for each in commits if 0 < each <= self._commit})
        ):
            raise BadPage("its list of free pages does not add up")

    def _free_pages(self, number: int, depth: int, commits: list[int]) -> Iterator[int]:
        """The pages that this part of the free list lists or lies on. Adds the commits that freed them to `commits`."""
        page, nodes = self._nodes(number, depth, self._free)
        yield number
        for node in nodes:
            if depth < self._free.depth:
                before = len(commits)
                yield from self._free_pages(node.size, depth + 1, commits)
                edge = _WORD.unpack(node.key)[0]
                _require(node is nodes[0] or commits[before - 1] < edge <= commits[before], number)
                continue
            commits += _WORD.unpack(node.key)
            _require(8 <= node.size <= 16 * self._count + self._page_bytes and node.size % 8 == 0, number)
            value = page[node.start : node.start + node.size]
            if node.flags:
                first, value = _WORD.unpack_from(page, node.start)[0], self._overflow(page, node.start, node.size)
                own, flags, span = struct.unpack("=Q2xHI", self._read(first * self._page_bytes, _PAGE.size))
                _require((own, flags) == (first, _OVERFLOW) and span < self._count, first)
                yield from range(first, first + span)
            count, *listed = memoryview(value).cast("Q")
            _require(count <= len(listed) and listed[:count] == sorted(listed[:count], reverse=True), number)
            yield from listed[:count]


def _require(condition: bool, page: int) -> None:
    if not condition:
        raise BadPage(f"page {page} of data.mdb is malformed")


def checked_page_bytes(descriptor: int) -> int:
    """The size of a page, once both meta pages are fit for the engine to open."""
    page_bytes = 0
    for number in range(2):
        stored = os.pread(descriptor, _META.size, number * page_bytes)
        _require(len(stored) == _META.size, number)
        magic, version, stated, free_flags, *_, main_flags = (fields := _META.unpack(stored))[:11]
        page_bytes = page_bytes or stated
        _require((magic, version, stated, free_flags, main_flags) == (_MAGIC, 1, page_bytes, _INTEGER_KEYS, 0), number)
        _require(page_bytes in (1 << 12, 1 << 13, 1 << 14, 1 << 15), number)
        # Pages that a commit takes and frees again are counted but never written, so the file may be a little short.
        _require(fields[17] * page_bytes < 2 * os.fstat(descriptor).st_size + (1 << 20), number)
    return page_bytes
