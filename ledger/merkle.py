"""The RFC 6962 Merkle tree over event hashes: roots, and proofs of inclusion and consistency (RFC 9162, section 2.1).

Sizes and indices count leaves, from 0. Event n is leaf n - 1.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

TILE = 64


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def _split(size: int) -> int:
    """The largest power of two below size."""
    return 1 << (size - 1).bit_length() - 1


def combine(nodes: Sequence[bytes]) -> bytes:
    """The root over neighbouring subtrees of one size, of which the last may be smaller."""
    while len(nodes) > 1:
        pairs = [sha256(b"\x01" + left + right).digest() for left, right in zip(nodes[::2], nodes[1::2])]
        nodes = [*pairs, nodes[-1]] if len(nodes) % 2 else pairs
    return nodes[0]


def root_of(entries: Sequence[bytes]) -> bytes:
    return combine([sha256(b"\x00" + entry).digest() for entry in entries])


class Frontier:
    """The root of a tree that arrives entry by entry, in logarithmic memory."""

    def __init__(self) -> None:
        self._peaks: list[bytes] = []
        self._tiles = 0
        self._entries: list[bytes] = []

    def append(self, entry: bytes) -> None:
        self._entries.append(entry)
        if len(self._entries) == TILE:
            node, self._entries = root_of(self._entries), []
            self._tiles += 1
            for _ in range((self._tiles & -self._tiles).bit_length() - 1):
                node = node_hash(self._peaks.pop(), node)
            self._peaks.append(node)

    def root(self) -> bytes:
        *peaks, node = [*self._peaks, root_of(self._entries)] if self._entries else self._peaks
        for peak in reversed(peaks):
            node = node_hash(peak, node)
        return node


class Tree:
    """Any root or proof in logarithmic time. It keeps the subtrees of TILE leaves and more, and reads smaller ones."""

    def __init__(self, entries: Callable[[int, int], list[bytes]], levels: list[bytearray]) -> None:
        self._entries = entries
        self.levels = levels

    @property
    def covered(self) -> int:
        return len(self.levels[0]) // 32 * TILE if self.levels else 0

    def grow(self, size: int) -> None:
        for start in range(self.covered, size - TILE + 1, TILE):
            node = root_of(self._entries(start, start + TILE))
            for level in self.levels:
                level += node
                if len(level) % 64:
                    break
                node = node_hash(bytes(level[-64:-32]), node)
            else:
                self.levels.append(bytearray(node))

    def root(self, stop: int, start: int = 0) -> bytes:
        size = stop - start
        if size < TILE or (size == TILE and stop > self.covered):
            return root_of(self._entries(start, stop))
        if size & (size - 1) == 0 and stop <= self.covered:
            at = start // size * 32
            return bytes(self.levels[(size // TILE).bit_length() - 1][at : at + 32])
        middle = start + _split(size)
        return node_hash(self.root(middle, start), self.root(stop, middle))

    def prove_inclusion(self, index: int, size: int) -> list[bytes]:
        return [self.root(stop, start) for start, stop in _siblings(index, size, None)[0]]

    def prove_consistency(self, old: int, size: int) -> list[bytes]:
        siblings, reached = _siblings(old - 1, size, old)
        return [self.root(stop, start) for start, stop in ([reached] if reached else []) + siblings]


def _siblings(index: int, size: int, edge: int | None) -> tuple[list[tuple[int, int]], tuple[int, int] | None]:
    """The subtrees beside the path to a leaf, lowest first. With an edge, the path stops at a subtree ending there.

    That subtree is returned too, unless it is the whole old tree, whose root the checker has.
    """
    start, stop, siblings = 0, size, []
    while stop - start > 1 and stop != edge:
        middle = start + _split(stop - start)
        if index < middle:
            siblings.append((middle, stop))
            stop = middle
        else:
            siblings.append((start, middle))
            start = middle
    return siblings[::-1], (start, stop) if start else None


def check_inclusion(entry: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 <= index < size:
        return False
    siblings, node = _siblings(index, size, None)[0], leaf_hash(entry)
    for (start, _), sibling in zip(siblings, proof):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    return len(proof) == len(siblings) and node == root


def check_consistency(old: int, old_root: bytes, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 < old <= size:
        return False
    siblings, reached = _siblings(old - 1, size, old)
    nodes = list(proof) if reached else [old_root, *proof]
    if len(nodes) != len(siblings) + 1:
        return False
    before = after = nodes[0]
    for (start, _), sibling in zip(siblings, nodes[1:]):
        if start >= old:
            after = node_hash(after, sibling)
        else:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
    return before == old_root and after == root
