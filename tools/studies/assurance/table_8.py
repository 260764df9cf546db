"""Table 8: new labels to a first verdict, with and without the source audit's points."""

import random
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from tools.scratch import on_all_cores, scratch_ledger
from tools.studies.assurance import records
from tools.studies.assurance.orders import median_text, oracle_of, row_of
from tools.studies.figures import Figure, Run, exact, reported
from tools.studies.plots import plot_table_8

FIRST_SEED = 20261007100
LOOKS = (32, 64, 128, 256)
MONTHS = {"Mar04": "03/2004", "Sep04": "09/2004", "Mar05": "03/2005"}
PAPER = {
    ("C-MAPSS", "0.5"): ("227 [227,227]", "259 [259,259]", "-32 [-32,-32]"),
    ("C-MAPSS", "0.75"): ("128 [128,128]", "128 [128,256]", "-14.5 [-128,0]"),
    ("C-MAPSS", "0.9"): ("32 [32,32]", "32 [32,64]", "0 [0,0]"),
    ("Air Mar04", "0.25"): ("476 [475,477]", "492 [492,492]", "-16 [-17,-15]"),
    ("Air Mar04", "0.5"): ("64 [64,64]", "64 [64,64]", "0 [0,0]"),
    ("Air Sep04", "0.25"): ("538 [537,539]", "556 [556,556]", "-18 [-19,-17]"),
    ("Air Sep04", "0.5"): ("64 [64,64]", "64 [64,64]", "0 [0,0]"),
    ("Air Mar05", "0.25"): ("700 [698,701]", "724 [724,724]", "-24 [-26,-23]"),
    ("Air Mar05", "0.5"): ("64 [64,64]", "64 [64,64]", "0 [0,0]"),
}


class Source(NamedTuple):
    """The earlier audit: `size` of these values, which run from 0 to `top`."""

    values: Sequence[int | Decimal]
    top: int
    size: int


class Row(NamedTuple):
    """A claim that the `chosen` subjects' source values, clipped at `top`, average at most `threshold * top`."""

    frame: str
    threshold: str
    source: Source
    chosen: list[bool]
    top: int

    @property
    def name(self) -> str:
        return f"{self.frame}, K={self.threshold}"

    @property
    def targets(self) -> dict[int, int | Decimal]:
        return {row: min(value, self.top) for row, value in enumerate(self.source.values) if self.chosen[row]}

    @property
    def holds(self) -> bool:
        return Fraction(sum(self.targets.values())) <= Fraction(self.threshold) * self.top * sum(self.chosen)

    @property
    def paper_reset(self) -> int:
        return int(PAPER[self.frame, self.threshold][1].split()[0])


def rows(data: Path) -> list[Row]:
    engines = Source(records.engine_lives(data, "FD002", 200), 200, 32)
    hours = [(month, reading) for month, reading in records.air_hours(data) if reading is not None]
    air = Source([reading for _, reading in hours], 10, 256)
    frames = {"C-MAPSS": (engines, [True] * len(engines.values), 125)} | {
        f"Air {name}": (air, [each == month for each, _ in hours], 10) for name, month in MONTHS.items()
    }
    return [Row(frame, threshold, *frames[frame]) for frame, threshold in PAPER]


def _plan(row: Row) -> dict[str, Any]:
    return {
        "premises": dict.fromkeys(["source", "target", "clipping"], "holds"),
        "populations": {"frame": {"file": {"chosen": list(map(int, row.chosen))}, "attributes": ["chosen"]}},
        "channels": {
            "x": {"type": "number", "range": [0, row.source.top]},
            "y": {"type": "number", "range": [0, row.top]},
        },
        "relations": {"clip": {"map": f"y = min(x, {row.top})", "premises": ["clipping"]}},
        "claims": {
            "old": {"that": f"mean(x) / {row.source.top} <= 0.5"},
            "new": {"that": f"mean(y, where=chosen == 1) / {row.top} <= {row.threshold}"},
        },
    }


def labels_bought(row: Row, method: str, retain: bool, seed: int) -> tuple[int, bool]:
    """The new labels, and whether the verdict is right.

    Both arms must meet the target values in one order, though upheld shuffles each arm's own subjects. Unknown
    subjects are interchangeable, so the oracle hands out their values in the shared order, whoever is drawn.
    """
    targets, size = row.targets, row.source.size
    with scratch_ledger(_plan(row)) as book:
        looks = [size] if method == "hoeffding" else None
        book.audit("old", name="first", risk="0.02", method=method, looks=looks, seed=f"source {seed}")
        known = book.draw("first", size)
        book.observe(oracle_of(row.source.values)(known), channel="x", premises="source")
        if not retain:
            book.retract(channel="x", subjects=known, keep_audits=True, reason="reset")
        kept = set(map(row_of, known)) if retain else set()
        queue = [targets[each] for each in random.Random(seed).sample(list(targets), len(targets)) if each not in kept]
        looks = looks and [*(look for look in LOOKS if look < len(queue)), len(queue)]
        values = iter(queue)
        decision = book.resolve(
            "new",
            oracle=lambda subjects: dict(zip(subjects, values)),
            channel="y",
            premises="target",
            risk=Fraction("0.004") * len(looks) if looks else "0.02",
            method=method,
            looks=looks,
            seed=seed,
        )
    assert decision.cost is not None
    return decision.cost.labels, decision.verdict == ("ADMIT" if row.holds else "REFUTE")


def table_8(run: Run) -> Iterator[Figure]:
    seeds, wrong = range(FIRST_SEED, FIRST_SEED + (40 if run.long else 10)), 0
    resets: dict[str, dict[str, float]] = {"paper": {}, "hoeffding": {}, "betting": {}}
    for row in rows(run.data):
        resets["paper"][row.name] = row.paper_reset
        for method in ("hoeffding", "betting"):
            arms = [on_all_cores(partial(labels_bought, row, method, retain), seeds) for retain in (True, False)]
            wrong += sum(not is_right for arm in arms for _, is_right in arm)
            selective, reset = ([labels for labels, _ in arm] for arm in arms)
            resets[method][row.name] = median(reset)
            ours = map(median_text, (selective, reset, [one - other for one, other in zip(selective, reset)]))
            paper = PAPER[row.frame, row.threshold]
            yield reported(f"{row.name}, {method}: selective; reset; difference", "; ".join(paper), "; ".join(ours))
    yield exact(f"Wrong or missing verdicts, {len(seeds)} paired orders", 0, wrong)
    if run.plots:
        plot_table_8(resets, run.plots / "assurance-labels.svg")
