"""Processes and threads that race for one risk budget, while others read and the map grows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fractions import Fraction
from multiprocessing.connection import Connection
from pathlib import Path

import upheld
from tools.reliability.processes import child, messages

WRITERS, THREADS = 8, 2


def _write(pipe: Connection, path: Path, writer: int, rounds: int, risk: Fraction, ballast: int) -> None:
    def work(thread: int) -> list[str]:
        funded = []
        for turn in range(rounds):
            name = f"{writer}-{thread}-{turn}"
            book.observe({name: 1}, channel="loss", premises="labels")
            if ballast and not turn:
                book.declare({"premises": {f"ballast {name}": "x" * ballast}})
            try:
                funded.append(book.audit("open", name=name, risk=risk).audit)
            except upheld.Refused as error:
                assert "budget" in str(error), error
            assert book.check("counted").low > turn
        return funded

    with upheld.open(path) as book, ThreadPoolExecutor(THREADS) as pool:
        for funded in pool.map(work, range(THREADS)):
            pipe.send(funded)


def writers(folder: Path, count: int, seed: int, ballast: int = 0) -> Counter[str]:
    """The budget pays for half of the audits that are asked for. Each thread also writes `ballast` bytes."""
    rounds, path = count // (WRITERS * THREADS), folder / "shared.ledger"
    ids = [
        f"{writer}-{thread}-{turn}" for writer in range(WRITERS) for thread in range(THREADS) for turn in range(rounds)
    ]
    risk = Fraction("0.05") / (len(ids) // 2)
    with upheld.create(path) as book, ExitStack() as running:
        book.declare(
            {
                "premises": {"labels": f"seed {seed}"},
                "populations": {"all": {"file": {"id": ids}, "id": "id"}},
                "channels": {"loss": {"type": "binary"}, "hidden": {"type": "binary"}},
                "claims": {"counted": {"that": "sum(loss) <= 0"}, "open": {"that": "mean(hidden) <= 0.5"}},
            }
        )
        pipes = [running.enter_context(child(_write, path, at, rounds, risk, ballast))[1] for at in range(WRITERS)]
        reports = [funded for pipe in pipes for funded in messages(pipe)]
        assert len(reports) == WRITERS * THREADS, "a writer failed"
        status = book.status()
        assert sorted(each.audit for each in status.audits) == sorted(name for funded in reports for name in funded)
        assert (len(status.audits), status.risk_left, book.check("counted").low) == (len(ids) // 2, 0, len(ids))
        book.verify()
    megabytes = (path / "data.mdb").stat().st_size >> 20
    return Counter({"observations kept": len(ids), "audits funded": len(status.audits), "MiB written": megabytes})
