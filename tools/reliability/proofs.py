"""Every inclusion and consistency proof up to a size: each must check, and fail once any one bit of it is flipped."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from upheld.ledger.merkle import Tree, check_consistency, check_inclusion


def _flipped(hashes: list[bytes], bits: Callable[[], list[int]]) -> Iterator[list[bytes]]:
    for at, each in enumerate(hashes):
        for bit in bits():
            yield [*hashes[:at], (int.from_bytes(each) ^ 1 << bit).to_bytes(32), *hashes[at + 1 :]]


def proofs(_folder: Path, count: int, seed: int, bits_a_hash: int = 256) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    entries = [chance.randbytes(32) for _ in range(count)]
    tree = Tree()
    for entry in entries:
        tree.append(entry)

    def included(index: int, size: int, hashes: list[bytes]) -> bool:
        return check_inclusion(hashes[0], index, size, hashes[2:], hashes[1])

    def extended(index: int, size: int, hashes: list[bytes]) -> bool:
        return check_consistency(index + 1, hashes[0], size, hashes[2:], hashes[1])

    for size in range(1, count + 1):
        for index in range(size):
            for check, hashes in (
                (included, [entries[index], tree.root(size), *tree.prove_inclusion(index, size)]),
                (extended, [tree.root(index + 1), tree.root(size), *tree.prove_consistency(index + 1, size)]),
            ):
                assert check(index, size, hashes) and not check(index, size, [*hashes, hashes[0]]), (index, size)
                tally["proofs checked"] += 1
                for wrong in _flipped(hashes, lambda: chance.sample(range(256), bits_a_hash)):
                    assert not check(index, size, wrong), (index, size)
                    tally["flipped bits rejected"] += 1
    return tally
