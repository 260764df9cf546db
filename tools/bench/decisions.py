"""Deciding claims, beside the paper's way: one linear program over all subjects for each end of the range."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sparse
from scipy.optimize import linprog

import upheld
from tools.bench.timing import Ratio, in_turn, seconds

Program = tuple[Any, dict[str, Any]]


def _ids(subjects: Any) -> list[str]:
    return [f"row-{subject + 1}" for subject in subjects]


def _audit(book: upheld.Ledger, claim: str, channel: str, truth: Any, labels: int, **options: Any) -> Any:
    """Fund, draw and label an audit. Gives the subjects that were labelled."""
    drawn = book.draw(book.audit(claim, **options).audit, labels)
    subjects = np.array([int(name[4:]) - 1 for name in drawn])
    book.observe({"id": list(drawn), channel: truth[subjects]}, channel=channel, premises="labels")
    return subjects


def _rows_of(book: upheld.Ledger, claim: str, row: Any) -> tuple[Any, list[float]]:
    decision = book.check(claim)
    return sparse.vstack([row, -row]), [float(decision.high), -float(decision.low)]


def _lives(size: int) -> Any:
    return np.round(np.random.default_rng(size).uniform(0, 200, size), 3)


def clipping(path: Path, size: int) -> Program:
    """An audit of x, some direct y, and a claim on y = min(x, 125). Gives the same as the paper's program."""
    x, direct = _lives(size), np.random.default_rng(0).choice(size, size // 10, replace=False)
    with upheld.create(path) as book:
        book.declare(
            {
                "premises": dict.fromkeys(["labels", "direct", "clipping"], "holds"),
                "populations": {"engines": {"file": {"unit": np.arange(size)}}},
                "channels": {"x": {"type": "number", "range": [0, 200]}, "y": {"type": "number", "range": [0, 125]}},
                "claims": {"old": {"that": "mean(x) <= 110"}, "claim": {"that": "mean(y) <= 120"}},
            }
        )
        seen = _audit(book, "old", "x", x, 256, seed=1)
        mean, ends = _rows_of(book, "old", sparse.csr_array(np.repeat([[1 / size, 0]], size, axis=1)))
        book.declare({"relations": {"cap": {"map": "y = min(x, 125)", "premises": ["clipping"]}}})
        book.observe({"id": _ids(direct), "y": np.minimum(x, 125)[direct]}, channel="y", premises="direct")
    bounds = np.repeat([[0.0, 200], [0, 125]], size, axis=0)
    bounds[seen] = x[seen, None]
    bounds[size + np.append(seen, direct)] = np.minimum(x, 125)[np.append(seen, direct), None]
    envelope = sparse.kron([[-1, 1], [0.625, -1]], sparse.eye(size))
    rules = {"A_ub": sparse.vstack([envelope, mean]), "b_ub": np.append(np.zeros(2 * size), ends), "bounds": bounds}
    return np.repeat([0, 1 / size], size), rules


def ordinal(path: Path, size: int) -> Program:
    """An audit of presence, some direct grades, and a claim on the mean grade."""
    random = np.random.default_rng(size)
    grades = random.choice(5, size, p=[0.55, 0.18, 0.12, 0.11, 0.04])
    direct = random.choice(size, size // 10, replace=False)
    with upheld.create(path) as book:
        book.declare(
            {
                "premises": dict.fromkeys(["labels", "direct", "coarse"], "holds"),
                "populations": {"patients": {"file": {"unit": np.arange(size)}}},
                "channels": {"present": {"type": "binary"}, "grade": {"type": "category", "levels": list(range(5))}},
                "claims": {"old": {"that": "mean(present) <= 0.55"}, "claim": {"that": "mean(grade) <= 2.5"}},
            }
        )
        seen = _audit(book, "old", "present", (grades > 0).astype(int), 256, seed=1)
        mean, ends = _rows_of(book, "old", sparse.csr_array(np.tile([0, 1, 1, 1, 1], size)[None] / size))
        book.declare({"relations": {"any": {"map": "present = grade != '0'", "premises": ["coarse"]}}})
        book.observe({"id": _ids(direct), "grade": grades[direct]}, channel="grade", premises="direct")
    bounds = np.tile([0.0, 1], (5 * size, 1))
    bounds[5 * seen] = (grades[seen] == 0)[:, None]
    bounds[5 * direct + grades[direct]] = 1
    simplex = {"A_eq": sparse.kron(sparse.eye(size), np.ones((1, 5))), "b_eq": np.ones(size)}
    return np.tile(np.arange(5), size) / size, {"A_ub": mean, "b_ub": ends, "bounds": bounds, **simplex}


def overlapping(path: Path, size: int, audits: int = 16) -> Program:
    """Audits of a 0/1 loss on random halves of the subjects."""
    random = np.random.default_rng(size)
    loss, halves = (random.random(size) < 0.1).astype(int), random.integers(0, 2, (audits, size))
    table = {f"g{at}": half for at, half in enumerate(halves)}
    rows, ends, bounds = [], [], np.tile([0.0, 1], (size, 1))
    with upheld.create(path, audits=2 * audits) as book:
        book.declare(
            {
                "premises": {"labels": "holds"},
                "populations": {"all": {"file": table, "attributes": list(table)}},
                "channels": {"loss": {"type": "binary"}},
                "claims": {"claim": {"that": "mean(loss) <= 0.4"}}
                | {name: {"that": f"mean(loss, where={name} == 1) <= 0.2"} for name in table},
            }
        )
        for name, half in table.items():
            seen = _audit(book, name, "loss", loss, 200, seed=name, strategy="fresh")
            bounds[seen] = loss[seen, None]
            for other in book.status().audits[:-1]:
                book.revoke(other.audit, reason="to read one interval alone")
            row, limits = _rows_of(book, name, sparse.csr_array(half[None] / half.sum()))
            rows, ends = [*rows, row * half.sum()], [*ends, *(end * half.sum() for end in limits)]
            for other in book.status().audits[:-1]:
                book.restore(other.audit, reason="read")
    return np.full(size, 1 / size), {"A_ub": sparse.vstack(rows), "b_ub": ends, "bounds": bounds}


def first_decision(path: Path) -> float:
    """The ledger is open and its events are read, as the program's matrices are; no cell or interval exists yet."""
    with upheld.open(path) as book:
        book.key()
        return seconds(lambda: book.check("claim"))


def _against_program(path: Path, work: str, program: Program, target: float, rounds: int) -> Ratio:
    objective, rules = program
    found: list[float] = []

    def solve() -> None:
        found[:] = [sign * linprog(sign * objective * len(objective), **rules).fun / len(objective) for sign in (1, -1)]

    first_decision(path)
    ours, theirs = in_turn(rounds, lambda: first_decision(path), lambda: seconds(solve))
    with upheld.open(path) as book:
        decision = book.check("claim")
    assert decision.low is not None and decision.high is not None
    # The program knows only the envelope of a map, so its range may be a little wider, and never narrower.
    slack = (float(decision.low) - found[0], found[1] - float(decision.high))
    assert min(slack) > -1e-6 and max(slack) < 0.05 * (found[1] - found[0]), (decision, found)
    return Ratio(work, "one HiGHS program an end", ours, theirs, target)


def edits(folder: Path) -> Iterator[Ratio]:
    """The revoked premise supports a tenth of all subjects."""
    clipping(folder / "large", 10**6)
    with upheld.open(folder / "large") as large, upheld.open(folder / "clipping") as small:
        unlabelled = {book: iter(book.draw("audit-1", 50)) for book in (large, small)}
        truth = {book: _lives(book.status().populations["engines"]) for book in (large, small)}
        revocations = {book: cycle([book.revoke, book.restore]) for book in (large, small)}

        def observe(book: upheld.Ledger) -> None:
            name = next(unlabelled[book])
            book.observe({name: truth[book][int(name[4:]) - 1]}, channel="x", premises="labels")

        def revoke(book: upheld.Ledger) -> None:
            next(revocations[book])("direct", reason="timed")

        for work, edit in (("observation", observe), ("revocation", revoke)):
            steps = [lambda b=book, e=edit: seconds(lambda: (e(b), b.check("claim"))) for book in (large, small)]
            yield Ratio(
                f"One {work}, then a decision, 10^6 subjects", "ourselves at 10^4", *in_turn(40, *steps), 3, True
            )


def receipt_size(folder: Path) -> Ratio:
    """Twenty audits of subgroups that overlap their neighbours, on a million subjects."""
    random, size = np.random.default_rng(0), 10**6
    loss, sites = (random.random(size) < 0.1).astype(int), random.integers(0, 21, size)
    pairs = {f"pair-{at}": {"that": f"mean(loss, where=site in ({at}, {at + 1})) <= 0.2"} for at in range(20)}
    with upheld.create(folder / "receipt", audits=40) as book:
        book.declare(
            {
                "premises": {"labels": "holds"},
                "populations": {"all": {"file": {"site": sites}, "attributes": ["site"]}},
                "channels": {"loss": {"type": "binary"}},
                "claims": pairs | {"claim": {"that": "mean(loss) <= 0.25"}},
            }
        )
        for name in pairs:
            _audit(book, name, "loss", loss, 300, seed=name)
        decision = book.resolve("claim", oracle=dict, channel="loss", premises="labels", limit=0, record=True)
    assert decision.verdict == "ADMIT" and decision.cost is not None
    kilobytes = decision.cost.storage_bytes / 1000
    return Ratio("A receipt: 20 audits, 10^6 subjects", "the paper's", kilobytes, 890, 890 / 4, unit="KB")


def ratios(folder: Path) -> Iterator[Ratio]:
    for build in (clipping, ordinal):
        path = folder / build.__name__
        yield _against_program(path, f"First decision, {build.__name__}, 10^4 subjects", build(path, 10**4), 100, 5)
    path = folder / "overlapping"
    yield _against_program(
        path, "First decision, 16 overlapping audits, 10^5 subjects", overlapping(path, 10**5), 50, 3
    )
    yield from edits(folder)
    yield receipt_size(folder)
