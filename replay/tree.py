"""The Merkle tree of a history, as a view, and the proofs that come from it."""

from base64 import b64encode

from msgspec import Struct, field

from upheld.ledger.merkle import Frontier, Tree
from upheld.projections.state import Folded
from upheld.replay.history import History
from upheld.replay.wording import Readable


class _Whole(Folded):
    tree: Tree = field(default_factory=Tree)


class _Edge(Folded):
    frontier: Frontier = field(default_factory=Frontier)


class TreeProof(Struct, Readable, frozen=True):
    """RFC 6962 hashes: that `event` is among the first `size`, or that those extend the first `since`.

    Text and JSON give them in base64.
    """

    size: int
    root: bytes
    hashes: list[bytes]
    event: int | None = None
    entry: bytes | None = None
    since: int | None = None

    def __str__(self) -> str:
        root, entry, *hashes = (b64encode(each).decode() for each in (self.root, self.entry or b"", *self.hashes))
        shown = f"event {self.event} ({entry})" if self.event else f"the first {self.since} events"
        return "\n".join([f"{shown} in the tree of {self.size} events with root {root}:", *hashes])


def tree_of(history: History, size: int) -> Tree:
    """A tree of at least that size, at 64 bytes an event. Hold the history's lock."""
    return history.view("tree", _Whole, lambda view, event: view.tree.append(event.hash)).reaching(size).tree


def root_at(history: History, size: int) -> bytes:
    """A checkpoint needs only the tree's edge, so its cost does not grow with history. Hold the history's lock."""
    return history.view("edge", _Edge, lambda view, event: view.frontier.append(event.hash)).at(size).frontier.root()
