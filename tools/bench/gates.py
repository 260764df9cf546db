"""Recorded gate cases, beside PACT's Algorithm 1 in plain NumPy, case by case and recording nothing."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import upheld
from tools.bench.storage import labelled_ledger
from tools.bench.timing import Ratio, in_turn, quick, seconds

ACTIONS = ["normal", "slow", "hold", "retreat", "urgent"]


def gate_plan(sources: int) -> dict[str, Any]:
    """The first source stands alone, and the others share a parent in pairs."""
    parents = {f"s{at}": {"parents": [f"parent-{(at + 1) // 2}"]} for at in range(sources)}
    return {"actions": ACTIONS, "threshold": 0.5, "sources": parents}


def long_table(cases: int, sources: int) -> pl.DataFrame:
    random = np.random.default_rng(cases)
    leaning = np.eye(5)[random.integers(0, 5, cases).repeat(sources)]
    columns = {"case": np.arange(cases).repeat(sources), "source": [f"s{at}" for at in range(sources)] * cases}
    columns["quality"] = random.integers(50, 101, cases * sources) / 100
    return pl.DataFrame(columns | dict(zip(ACTIONS, random.multinomial(1000, 0.06 + 0.7 * leaning).T / 1000)))


def plain(p: Any, quality: Any, parents: list[set[str]]) -> tuple[str, int, float]:
    evidence = np.clip(quality, 0, 1)[:, None] * len(ACTIONS) * p
    origins: list[tuple[set[str], list[int]]] = []
    for source, own in enumerate(parents):
        linked = [each for each in origins if each[0] & own]
        origins = [each for each in origins if each not in linked]
        origins.append((own.union(*(each[0] for each in linked)), [source, *(at for _, ats in linked for at in ats)]))
    budget = sum(evidence[members].min(axis=0) for _, members in origins)
    total = budget.sum() + len(ACTIONS)
    action, score = int(((1 + budget) / total).argmax()), 1 - len(ACTIONS) / total
    backing = sum(bool((p[members].argmax(axis=1) == action).any()) for _, members in origins)
    return "hold" if score < 0.5 else "confirm" if backing < 2 else "admit", action, score


def _recorded(folder: Path, file: Path, sources: int) -> float:
    with upheld.create(folder / "gate.ledger", force=True) as book:
        book.declare({"gates": {"g": gate_plan(sources)}})
        return seconds(lambda: book.gate("g", file))


def from_table(folder: Path, cases: int = 200_000) -> Ratio:
    (table := long_table(cases, 3)).write_csv(file := folder / "cases.csv")
    p, quality = (
        table.select(ACTIONS).to_numpy(order="c").reshape(cases, 3, 5),
        table["quality"].to_numpy().reshape(cases, 3),
    )
    parents, answers = [set(each["parents"]) for each in gate_plan(3)["sources"].values()], []

    def theirs() -> None:
        answers[:] = [plain(p[at], quality[at], parents) for at in range(cases)]

    times = in_turn(5, lambda: _recorded(folder, file, 3), lambda: seconds(theirs))
    with upheld.open(folder / "gate.ledger") as book:
        assert np.allclose(book.view("cases")["score"], [score for *_, score in answers])
    return Ratio(f"{cases:,} gate cases from a CSV, read and recorded", "per-case NumPy, from memory", *times, 10)


def by_sources(folder: Path, cases: int = 2000) -> Iterator[Ratio]:
    """The second row has files of one size, which parts the cost of sources from the cost of a larger file."""
    runs = []
    for count_of_cases, sources in ((cases, 1000), (cases, 100), (10 * cases, 100)):
        long_table(count_of_cases, sources).write_csv(file := folder / f"{count_of_cases}-{sources}.csv")
        runs.append(partial(_recorded, folder, file, sources))
    many, few, as_large = in_turn(5, *runs)
    yield Ratio(f"{cases:,} gate cases of 1,000 sources", "ourselves at 100 sources", many, few, 12, True)
    yield Ratio("The same", f"{10 * cases:,} cases of 100 sources", many, as_large, 1.2, True)


def one_case(folder: Path) -> Ratio:
    steps, opinions = (
        count(),
        [{"source": f"s{at}", "p": [0.04, 0.12, 0.72, 0.09, 0.03], "quality": 0.9} for at in range(3)],
    )
    with labelled_ledger(folder / "one-case", [f"s{at}" for at in range(10**4)]) as book:
        book.declare({"gates": {"g": gate_plan(3)}})
        works = (
            lambda: book.gate("g", [{"case": f"c{next(steps)}", "opinions": opinions}]),
            lambda: book.observe({f"s{next(steps)}": 1}, channel="loss", premises="a"),
        )
        times = in_turn(40, *map(quick, works))
    return Ratio("One recorded gate case", "our one durable observation", *times, 2, True)


def ratios(folder: Path) -> Iterator[Ratio]:
    yield from (from_table(folder), *by_sources(folder), one_case(folder))
