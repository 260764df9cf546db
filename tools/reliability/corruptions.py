"""Damage a ledger or a bundle at random. Each answer must then be the clean one, or a report of damage."""

import random
import shutil
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import zstandard
from blake3 import blake3

import upheld
from tools.golden import write_history
from tools.reliability.processes import child, messages
from upheld.replay.bundle import MAGIC

PAGE = 4096


def _damaged(content: bytes, chance: random.Random) -> bytes:
    """Half of the faults fall on the start of a page, where LMDB keeps its own structure."""
    changed, at = bytearray(content), chance.randrange(len(content))
    if chance.random() < 0.5:
        at = min(len(content) - 1, chance.choice([0, PAGE, at - at % PAGE, at - at % PAGE]) + chance.randrange(160))
    length = min(len(content) - at, chance.choice([1, 8, 512, PAGE]))
    match chance.choice(["flip"] * 5 + ["zero", "noise", "cut", "copy"]):
        case "flip":
            changed[at] ^= 1 << chance.randrange(8)
        case "zero":
            changed[at : at + length] = bytes(length)
        case "noise":
            changed[at : at + length] = chance.randbytes(length)
        case "cut":
            del changed[chance.choice([at, at - at % PAGE]) :]
        case "copy":
            source, at = (each - each % PAGE for each in (chance.randrange(len(content)), at))
            changed[at : at + PAGE] = content[source : source + PAGE]
    return bytes(changed) if changed != content else _damaged(content, chance)


def _damaged_inside(bundle: bytes, chance: random.Random) -> bytes:
    """Damage under the compression and the file's checksum, so that the chain itself must show it."""
    start = len(MAGIC) + 4
    end = start + int.from_bytes(bundle[len(MAGIC) : start])
    frame = zstandard.compress(_damaged(zstandard.decompress(bundle[start:end]), chance))
    rebuilt = MAGIC + len(frame).to_bytes(4) + frame + bundle[end:-32]
    return rebuilt + blake3(rebuilt).digest()


def _written(book: upheld.Ledger) -> object:
    return book.revoke("apart", reason="after the fault"), book.status().premises


QUESTIONS: list[Callable[[upheld.Ledger], object]] = [
    lambda book: book.status(),
    lambda book: book.check("error"),
    lambda book: book.as_of(60).view("observations"),
    lambda book: book.log(),
    lambda book: book.prove(event=9),
]


def _answers(path: Path, key: str) -> list[object]:
    """None stands for a report of damage."""

    def answer(question: Callable[[upheld.Ledger], object]) -> object:
        try:
            with upheld.open(path, actor="inspector") as book:
                return question(book)
        except upheld.Damaged:
            return None

    found = list(map(answer, QUESTIONS))
    if path.is_dir():
        return [*found, answer(_written), answer(lambda book: book.log(actor="operator"))]
    return [*found, upheld.verify([path], key=key)[0].ok or None]


def _corrupt(pipe: Connection, folder: Path, key: str, count: int, seed: int) -> None:
    chance, ledger, bundle = random.Random(seed), folder / "copy.ledger", folder / "copy.upheld"

    def restore() -> None:
        shutil.rmtree(ledger, ignore_errors=True)
        shutil.copytree(folder / "clean.ledger", ledger)
        shutil.copy(folder / "clean.upheld", bundle)

    restore()
    snapshots = sorted(ledger.glob("views/*/*"))
    assert snapshots
    clean = {path: _answers(path, key) for path in (ledger, bundle)}
    targets = {
        "data file": [ledger / "data.mdb"],
        "head or lock file": [ledger / "head", ledger / "lock.mdb"],
        "snapshot": snapshots,
        "bundle": [bundle],
        "bundle, checksum mended": [bundle],
    }
    for _ in range(count):
        restore()
        (name,) = chance.choices(list(targets), [12, 1, 1, 2, 4])
        file = chance.choice(targets[name])
        file.write_bytes((_damaged_inside if "mended" in name else _damaged)(file.read_bytes(), chance))
        path = bundle if file == bundle else ledger
        found = _answers(path, key)
        assert all(each is None or each == right for each, right in zip(found, clean[path])), f"misread: {name}"
        assert name != "snapshot" or found == clean[path], "a snapshot was not rebuilt"
        assert file != bundle or found[-1] is None, "a damaged bundle verified"
        pipe.send(f"{name}: {'harmless' if found == clean[path] else 'reported'}")


def corruptions(folder: Path, count: int, seed: int) -> Counter[str]:
    with write_history(folder / "clean.ledger") as book:
        book.declare({"premises": {f"filler-{at}": "so that snapshots are taken" for at in range(200)}})
        book.rebuild()
        book.prove(event=1)
        book.export(folder / "clean.upheld")
        key = book.key()
    with child(_corrupt, folder, key, count, seed) as (process, pipe):
        tally = Counter(messages(pipe))
        process.join()
        assert process.exitcode == 0, f"fault {tally.total() + 1} of seed {seed} ended with {process.exitcode}"
    return tally
