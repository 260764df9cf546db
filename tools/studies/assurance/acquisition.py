"""Table 5: nine changes to a claim on Adult and BPI 2012, under three acquisition rules and four kinds of retention."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import upheld
from tools.scratch import on_all_cores, scratch_ledger
from tools.studies.assurance import loans, records
from tools.studies.assurance.orders import oracle_of, row_of
from tools.studies.figures import Figure, Run, exact, reported

FIRST_SEED, LOOKS, MOST_LABELS = 20261004120, (32, 128, 512, 2048), 2048
KEPT = {"summary": 0, "128 points": 128, "full": None, "no new access": None}
PAPER = {
    ("Adult", "summary"): ("60/72 10112", "60/72 11598", "64/72 3584"),
    ("Adult", "full"): ("64/72 4352", "58/72 11563", "64/72 3712"),
    ("Adult", "no new access"): ("26/72 0",) * 3,
    ("BPI 2012", "summary"): ("64/72 4155", "64/72 4637", "64/72 2624"),
    ("BPI 2012", "full"): ("64/72 2688", "64/72 4176", "64/72 2608"),
    ("BPI 2012", "no new access"): ("7/72 0",) * 3,
}
STRATEGIES = ("guided", "complement", "fresh")


class Frame(NamedTuple):
    """Four models predict the 0/1 `truth`: the source's, two replacements, and one more to select among."""

    name: str
    truth: Any
    models: dict[str, Any]
    subgroup: Any
    thresholds: tuple[str, str]
    sample: int


def frames(data: Path) -> list[Frame]:
    adult, applications = records.adult(data), list(islice(loans.loans(data), 9160))
    traces = [each.activities for each in applications]
    rules = {
        "always": [True] * len(traces),
        "short": [len(each) <= 20 for each in traces],
        "unaccepted": ["A_ACCEPTED" not in each for each in traces],
        "declined": ["A_DECLINED" in each for each in traces],
    }
    return [
        Frame("Adult", adult.rich, adult.models, np.array(adult.sex) == "Male", ("0.18", "0.20"), 2048),
        Frame(
            "BPI 2012",
            np.array(loans.replayable(data, traces), dtype=int),
            {name: np.array(each, dtype=int) for name, each in rules.items()},
            np.array([each.amount >= 10_000 for each in applications]),
            ("0.4", "0.42"),
            512,
        ),
    ]


class _Change(NamedTuple):
    model: str
    threshold: str
    in_subgroup: bool = False
    requires: tuple[str, ...] = ()


def _changes(book: upheld.Ledger, frame: Frame, sample: list[str]) -> Iterator[_Change]:
    (source, second, third, _), (strict, lax) = frame.models, frame.thresholds
    rows = list(map(row_of, sample))
    best = min(frame.models, key=lambda name: np.sum(frame.models[name][rows] != frame.truth[rows]))
    yield from (_Change(source, strict), _Change(source, lax), _Change(second, strict), _Change(third, strict))
    yield from (_Change(source, lax, in_subgroup=True), _Change(best, strict))
    _retain(book, 0)
    yield _Change(best, strict)
    book.revoke("source", reason="withdrawn")
    yield _Change(source, strict)
    yield _Change(source, lax, requires=("next-version",))


def _retain(book: upheld.Ledger, points: int | None) -> None:
    if points is not None and (erased := book.view("observations")["id"][points:]):
        book.retract(channel="y", subjects=erased, keep_audits=True, reason="not retained")


def _trajectory(frame: Frame, retention: str, strategy: str, method: str, seed: int) -> tuple[int, int, int]:
    """The verdicts reached, the wrong ones, and the labels bought after the source audit."""
    attributes, oracle = {**frame.models, "subgroup": frame.subgroup.astype(int)}, oracle_of(frame.truth.tolist())
    plan = {
        "premises": dict.fromkeys(["source", "target"], "holds"),
        "populations": {"frame": {"file": attributes, "attributes": list(attributes)}},
        "channels": {"y": {"type": "binary"}},
        "claims": {"claim": {"that": f"mean(y != {next(iter(frame.models))}) <= {frame.thresholds[0]}"}},
    }
    is_fixed, limit, decided, wrong, labels = method != "betting", MOST_LABELS * (retention != "no new access"), 0, 0, 0
    with scratch_ledger(plan) as book:
        looks = [frame.sample] if is_fixed else None
        book.audit("claim", name="first", risk="0.02", method=method, looks=looks, premises="source", seed=seed)
        book.observe(oracle(sample := book.draw("first", frame.sample)), channel="y", premises="source")
        for step, change in enumerate(_changes(book, frame, sample)):
            _retain(book, KEPT[retention])
            that = f"mean(y != {change.model}{', where=subgroup == 1' * change.in_subgroup}) <= {change.threshold}"
            book.declare({"claims": {"claim": {"that": that, "requires": list(change.requires)}}})
            design: dict[str, Any] = {"risk": "0.003", "method": method, "strategy": strategy}
            design["looks"] = LOOKS if is_fixed else None
            if is_fixed and limit and book.check("claim").reasons == ("undecided",):
                book.audit("claim", seed=f"{seed} {step}", **design)  # The paper funds anew at each open change.
            design |= {"seed": f"{seed} {step} more", "limit": limit, "batch": None if is_fixed else 32}
            decision = book.resolve("claim", oracle=oracle, channel="y", premises="target", **design)
            errors = (frame.truth != frame.models[change.model])[frame.subgroup if change.in_subgroup else slice(None)]
            holds = Fraction(int(errors.sum()), len(errors)) <= decision.threshold
            decided, wrong = (
                decided + (decision.verdict != "OPEN"),
                wrong + (decision.verdict == ("REFUTE" if holds else "ADMIT")),
            )
            labels += decision.cost.labels if decision.cost else 0
    return decided, wrong, labels


def _cell(frame: Frame, seeds: range, cell: tuple[str, str, str]) -> list[tuple[int, int, int]]:
    return [_trajectory(frame, *cell, seed) for seed in seeds]


def table_5(run: Run) -> Iterator[Figure]:
    seeds, cells = (
        range(FIRST_SEED, FIRST_SEED + (8 if run.long else 1)),
        list(product(KEPT, STRATEGIES, ("hypergeometric", "betting"))),
    )
    for frame in frames(run.data):
        found = dict(zip(cells, on_all_cores(partial(_cell, frame, seeds), cells)))
        for retention, strategy in product(KEPT, STRATEGIES):
            ours = [
                f"{method} {sum(decided)}/{9 * len(seeds)} {median(labels):g}"
                for method in ("hypergeometric", "betting")
                for decided, _, labels in [zip(*found[retention, strategy, method])]
            ]
            paper = PAPER.get((frame.name, retention), "---")[STRATEGIES.index(strategy)]
            yield reported(f"{frame.name}, {retention}, {strategy}: decided, labels", paper, "; ".join(ours))
        yield exact(f"{frame.name}: wrong verdicts", 0, sum(wrong for each in found.values() for _, wrong, _ in each))
