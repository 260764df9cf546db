"""The Merkle tree of a history, as a view, and the proofs that come from it."""

from base64 import b64encode
from functools import lru_cache

from msgspec import Struct, field

from upheld.ledger.chain import Event
from upheld.ledger.merkle import TILE, Tree
from upheld.projections.state import Folded
from upheld.replay.history import History


class Tiles(Folded):
    """The roots of whole subtrees, and the hashes of the events after the last of them."""

    levels: list[bytearray] = field(default_factory=list)
    recent: list[bytes] = field(default_factory=list)


class TreeProof(Struct, frozen=True):
    """RFC 6962 hashes in base64: that `event` is among the first `size`, or that those extend the first `since`."""

    size: int
    root: str
    hashes: tuple[str, ...]
    event: int | None = None
    entry: str | None = None
    since: int | None = None

    def __str__(self) -> str:
        shown = f"event {self.event} ({self.entry})" if self.event else f"the first {self.since} events"
        return "\n".join([f"{shown} in the tree of {self.size} events with root {self.root}:", *self.hashes])


def _fold(tiles: Tiles, event: Event) -> None:
    tiles.recent.append(event.hash)
    if len(tiles.recent) == TILE:
        recent, tiles.recent = tiles.recent, []
        Tree(lambda _start, _stop: recent, tiles.levels).grow(event.header.position)


def tree_of(history: History) -> Tree:
    """The tree of the whole log, which also serves any part of it. Hold the history's lock."""
    tiles = history.view("tree", Tiles, _fold).at(history.log.size())
    covered = tiles.position - len(tiles.recent)

    @lru_cache(maxsize=2)
    def tile(start: int) -> list[bytes]:
        return tiles.recent if start == covered else [event.hash for event in history.log.events(start, start + TILE)]

    return Tree(lambda start, stop: tile(start - start % TILE)[start % TILE :][: stop - start], tiles.levels)


def encoded(digest: bytes) -> str:
    return b64encode(digest).decode()
