"""The RFC 6962 Merkle tree over event hashes: roots, and proofs of inclusion and consistency (RFC 9162, section 2.1).

Sizes and indices count leaves, from 0. Event n is leaf n - 1.
"""

from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct, field

TILE = 64


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def _split(size: int) -> int:
    """The largest power of two below size."""
    return 1 << (size - 1).bit_length() - 1


def root_of(entries: Sequence[bytes]) -> bytes:
    nodes = list(map(leaf_hash, entries))
    while len(nodes) > 1:
        nodes = [*map(node_hash, nodes[::2], nodes[1::2]), *nodes[len(nodes) // 2 * 2 :]]
    return nodes[0]


class Frontier(Struct):
    """The root of a tree that arrives entry by entry, in logarithmic memory. `recent` follow the last whole tile."""

    peaks: list[bytes] = field(default_factory=list)
    tiles: int = 0
    recent: list[bytes] = field(default_factory=list)

    def append(self, entry: bytes) -> None:
        self.recent.append(entry)
        if len(self.recent) == TILE:
            node, self.recent = root_of(self.recent), []
            self.tiles += 1
            for _ in range((self.tiles & -self.tiles).bit_length() - 1):
                node = node_hash(self.peaks.pop(), node)
            self.peaks.append(node)

    def root(self) -> bytes:
        *peaks, node = [*self.peaks, root_of(self.recent)] if self.recent else self.peaks
        for peak in reversed(peaks):
            node = node_hash(peak, node)
        return node


class Tree(Struct, dict=True):
    """Any root or proof in logarithmic time. Level 0 holds the entries, and level k the roots of 2**k whole leaves."""

    levels: list[bytearray] = field(default_factory=lambda: [bytearray()])

    def __post_init__(self) -> None:
        self._edges: dict[tuple[int, int], bytes] = {}

    def append(self, entry: bytes) -> None:
        self.levels[0] += entry
        size = len(self.levels[0]) // 32
        for height in range(1, (size & -size).bit_length()):
            if height == len(self.levels):
                self.levels.append(bytearray())
            half = 1 << height - 1
            self.levels[height] += node_hash(self.root(size - half, size - 2 * half), self.root(size, size - half))

    def entry(self, index: int) -> bytes:
        return bytes(self.levels[0][32 * index : 32 * index + 32])

    def root(self, stop: int, start: int = 0) -> bytes:
        """Subtrees on the right edge are not whole. Every proof in a tree of one size needs them, so some are kept."""
        size = stop - start
        if size == 1:
            return leaf_hash(self.entry(start))
        if not size & (size - 1):
            at = start // size * 32
            return bytes(self.levels[size.bit_length() - 1][at : at + 32])
        if (start, stop) not in self._edges:
            if len(self._edges) >= 1024:
                self._edges.clear()
            middle = start + _split(size)
            self._edges[start, stop] = node_hash(self.root(middle, start), self.root(stop, middle))
        return self._edges[start, stop]

    def prove_inclusion(self, index: int, size: int) -> list[bytes]:
        proof = []
        for height, level in enumerate(self.levels):
            sibling = index >> height ^ 1
            if height and sibling < size >> height:
                proof.append(bytes(level[32 * sibling : 32 * sibling + 32]))
            elif sibling << height < size:
                proof.append(self.root(min(size, sibling + 1 << height), sibling << height))
        return proof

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
