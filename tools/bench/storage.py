"""Appending, replaying and proving, beside the `eventsourcing` library and pymerkle, each on a SQLite file."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from pymerkle import SqliteTree

import upheld
from tools.bench.timing import Ratio, in_turn, quick, seconds
from upheld.ledger import events
from upheld.replay.history import open_history

MILLION = 10**6
PLAN = {"premises": dict.fromkeys("abc", "holds"), "channels": {"loss": {"type": "binary"}}}


class Labels(Aggregate):
    def __init__(self) -> None:
        self.values: dict[str, int] = {}

    @event("Observed")
    def observe(self, subject: str, value: int) -> None:
        self.values[subject] = value


def _peer(path: Path) -> Application:
    return Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)})


def labelled_ledger(path: Path, ids: list[str]) -> upheld.Ledger:
    book = upheld.create(path)
    claims = {"claim": {"that": "mean(loss) <= 0.2"}}
    book.declare({**PLAN, "populations": {"all": {"file": {"id": ids}, "id": "id"}}, "claims": claims})
    return book


def one_observation(folder: Path) -> Ratio:
    peer, labels, steps = _peer(folder / "one.sqlite"), Labels(), count()
    with labelled_ledger(folder / "one", [f"s{at}" for at in range(10**4)]) as book:

        def theirs() -> None:
            labels.observe(f"s{next(steps)}", 1)
            peer.save(labels)

        def ours() -> None:
            book.observe({f"s{next(steps)}": 1}, channel="loss", premises="a")

        times = in_turn(40, quick(ours), quick(theirs))
    return Ratio("One durable observation", "eventsourcing, one event a save", *times, 1)


def bulk(folder: Path) -> Iterator[Ratio]:
    """The file's rows are in another order than the population's, so every id is really looked up."""
    random = np.random.default_rng(0)
    ids = [f"image-{number:012x}" for number in random.choice(1 << 48, MILLION, replace=False).tolist()]
    table = pl.DataFrame({"id": ids, "loss": (random.random(MILLION) < 0.1).astype(int)}).sample(
        fraction=1, shuffle=True, seed=0
    )
    table.write_csv(folder / "labels.csv")
    peer, labels, rounds = _peer(folder / "bulk.sqlite"), Labels(), count()

    def ours() -> float:
        labelled_ledger(path := folder / f"bulk-{next(rounds)}", ids).close()
        with upheld.open(path) as book:
            return seconds(lambda: book.observe(folder / "labels.csv", channel="loss", premises="a"))

    def theirs() -> None:
        for row, (subject, value) in enumerate(table.iter_rows(), 1):
            labels.observe(subject, value)
            if row % 1000 == 0:
                peer.save(labels)

    yield Ratio(
        "A million observations from a CSV", "eventsourcing, 1,000 a save", *in_turn(3, ours), seconds(theirs), 30
    )
    replay = seconds(lambda: peer.repository.get(labels.id))
    for name, work, target in (
        ("bulk-0", "The same, verified from a bundle", 100),
        ("small-1000000", "A million small events, verified", 2),
    ):
        with upheld.open(folder / name) as book:
            book.export(bundle := folder / f"{name}.upheld")
            (taken,) = in_turn(3, partial(seconds, partial(upheld.verify, bundle, key=book.key())))
        yield Ratio(work, "eventsourcing's unverified replay", taken, replay, target)


def small_events(path: Path, total: int, subjects: int = 10**4) -> None:
    """Single observations, retractions, revocations and restorations, each a command, but written with few syncs."""
    labelled_ledger(path, [f"s{at}" for at in range(subjects)]).close()
    random, history = np.random.default_rng(total), open_history(path)
    assert history.store is not None
    while (left := total - history.log.size()) > 0:
        with history.command("bench") as command:
            for kind, subject in random.integers(0, [20, subjects], (min(left, 20_000), 2)).tolist():
                if kind < 16:
                    command.add(events.Observe("loss", ("ab"[kind % 2],), (subject,), (int(subject % 10 == 0),), None))
                elif kind < 19:
                    command.add(events.Retract("loss", (subject,), None, False, "relabelled"))
                else:
                    command.add((events.Restore if "c" in command.state.revoked else events.Revoke)("c", "reviewed"))
                command.finish()
    history.close()


def _as_of(path: Path) -> "Iterator[float]":
    """Each query opens the ledger anew, at a position that no earlier one used."""
    random = np.random.default_rng(0)
    while True:
        with upheld.open(path) as book:
            position = int(random.integers(100, book.position))
            yield seconds(lambda: book.as_of(position).check("claim"))  # noqa: B023


def history(folder: Path) -> Iterator[Ratio]:
    paths = [folder / f"small-{total}" for total in (MILLION, 10**4)]
    for path in paths:
        small_events(path, int(path.name[6:]))
        with upheld.open(path) as book:
            book.rebuild()
    times = in_turn(41, *(_as_of(path).__next__ for path in paths))
    yield Ratio("`--as-of` on a million events", "ourselves at ten thousand", *times, 3, True)
    snapshots = sum(each.stat().st_size for each in (paths[0] / "views").rglob("*")) / 1e6
    yield Ratio(
        "Their snapshots on disk", "the log", snapshots, (paths[0] / "data.mdb").stat().st_size / 1e6, 1, True, "MB"
    )


def inclusion(folder: Path, size: int = 200_000) -> Ratio:
    small_events(folder / "proofs", size)
    indices = iter(np.random.default_rng(0).choice(size, 750, replace=False).tolist())
    with upheld.open(folder / "proofs") as book, SqliteTree(str(folder / "tree.sqlite")) as tree:
        tree.append_entries([bytes.fromhex(entry.hash) for entry in book.log()])
        times = in_turn(
            15,
            quick(lambda: book.prove(event=next(indices) + 1)),
            quick(lambda: tree.prove_inclusion(next(indices) + 1)),
        )
    return Ratio("Inclusion proof among 200,000 events", "pymerkle on SQLite", *times, 100)


def start_up(folder: Path) -> Ratio:
    """Both run from bytecode, as installed packages do."""
    upheld.demo(folder / "demo", quiet=True)
    check = [
        str(Path(sys.executable).with_name("upheld")),
        "check",
        "--ledger",
        str(folder / "demo" / "assurance.ledger"),
    ]
    lines = check, [sys.executable, "-c", "import numpy"]
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    runs = [partial(subprocess.run, line, stdout=subprocess.DEVNULL, env=compiled) for line in lines]
    times = in_turn(15, *(partial(seconds, run) for run in runs))
    return Ratio("`upheld check` on the demo, whole process", "`import numpy`", *times, 4, True)


def ratios(folder: Path) -> Iterator[Ratio]:
    yield one_observation(folder)
    yield from history(folder)
    yield from bulk(folder)
    yield inclusion(folder)
    yield start_up(folder)
