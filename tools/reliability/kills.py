"""Stop a busy writer at a random moment. Every acknowledged command must be there, and no part of any other."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import count as counting
from multiprocessing.connection import Connection
from pathlib import Path

import upheld
from tools.reliability.processes import child, messages

KILLS_A_LEDGER = 25


def _plan(number: int) -> dict[str, dict[str, str]]:
    """One to forty events, some of many pages, so that snapshots are written and the file grows."""
    chance = random.Random(number)
    sizes = chance.choices([10, 3000, 100_000], [20, 5, 1], k=chance.choice([1, 2, 5, 40]))
    return {"premises": {f"{number}/{part}": "x" * size for part, size in enumerate(sizes)}}


def _write(pipe: Connection, path: Path, first: int) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
    with suppress(KeyboardInterrupt):
        pipe.send(first - 1)
        for number in counting(first):
            with upheld.open(path) as book:
                book.declare(_plan(number))
                pipe.send(number)
                book.status()
    os._exit(0)


def kills(folder: Path, count: int, seed: int, how: signal.Signals = signal.SIGKILL) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    for kill in range(count):
        if kill % KILLS_A_LEDGER == 0:
            path, first = folder / "killed.ledger", chance.randrange(10**9)
            upheld.create(path, force=True).close()
            done = first - 1
        with child(_write, path, done + 1) as (process, pipe):
            acknowledged = pipe.recv()
            time.sleep(chance.uniform(0, 0.06))
            while process.is_alive():  # Python drops an interrupt that lands in a finalizer.
                os.kill(process.pid or 0, how)
                process.join(1)
            acknowledged = max(acknowledged, *messages(pipe), done)
        with upheld.open(path) as book:
            held = [(each.premise, each.statement) for each in book.status().premises]
            book.verify()
        done = int(held[-1][0].split("/")[0]) if held else done
        assert done in (acknowledged, acknowledged + 1), f"command {acknowledged} was acknowledged; {done} is the last"
        assert held == [pair for each in range(first, done + 1) for pair in _plan(each)["premises"].items()]
        tally["the open command landed whole" if done > acknowledged else "the open command left no trace"] += 1
    return tally
