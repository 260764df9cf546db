"""The recorded frames of section 5.2: a source channel `x`, a target channel `y`, and the relation between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import upheld
from tools.studies.assurance import records

THRESHOLDS = ("0.1", "0.25", "0.5", "0.75", "0.9")


@dataclass(frozen=True)
class Domain:
    """`source` and `target` are statistics scaled to [0, 1]. A value of None was never recorded.

    `published` holds the options with which `observe` reads `x` from the file as its publisher gives it.
    """

    name: str
    channels: dict[str, Any]
    relation: str
    source: str
    target: str
    top: Fraction
    xs: Sequence[Any]
    ys: Sequence[Any]
    sample: int
    published: dict[str, Any]

    @cached_property
    def truth(self) -> tuple[Fraction, Fraction]:
        """The target's ends, over all completions of the missing values."""
        known = sum(Fraction(each) / self.top for each in self.ys if each is not None)
        return Fraction(known) / len(self.ys), Fraction(known + self.ys.count(None)) / len(self.ys)

    def plan(self, claims: Mapping[str, Any]) -> dict[str, Any]:
        available = {"available": [int(each is not None) for each in self.xs]}
        return {
            "premises": dict.fromkeys(["source", "target", "relation"], "holds"),
            "populations": {"frame": {"file": available, "attributes": ["available"]}},
            "channels": self.channels,
            "relations": {"link": {"map": self.relation, "premises": ["relation"]}},
            "claims": {"source": {"that": f"{self.source} <= 0.5"}, **claims},
        }

    def claims(self, statistic: str, thresholds: Sequence[object]) -> dict[str, Any]:
        return {f"{statistic} <= {each}": {"that": f"{statistic} <= {each}"} for each in thresholds}

    def mark_missing(self, book: upheld.Ledger) -> None:
        missing = [f"row-{row}" for row, value in enumerate(self.ys, 1) if value is None]
        for channel in "xy" if missing else "":
            book.unavailable(channel=channel, subjects=missing, reason="never recorded")

    def contradicts(self, decision: upheld.Decision) -> bool:
        """Whether the verdict is false of the recorded values, under some completion of the missing ones."""
        low, high = self.truth
        return {"ADMIT": high > decision.threshold, "REFUTE": low <= decision.threshold, "OPEN": False}[
            decision.verdict
        ]


def _number(top: object) -> dict[str, Any]:
    return {"type": "number", "range": [0, top]}


def heart(data: Path, site: str) -> Domain:
    codes = records.heart_codes(data, site)
    return Domain(
        f"Heart, {site}",
        {"x": {"type": "binary"}, "y": {"type": "category", "levels": list(range(5))}},
        "x = y != '0'",
        "mean(x)",
        "mean(y) / 4",
        Fraction(4),
        [int(code > 0) for code in codes],
        codes,
        64,
        {"table": data / "heart" / f"processed.{site}.data", "header": False, "column": "14"}
        | {"map": dict.fromkeys("234", "1")},
    )


def engines(data: Path, fleet: str) -> Domain:
    return Domain(
        f"C-MAPSS {fleet}",
        {"x": _number(200), "y": _number(125)},
        "y = min(x, 125)",
        "mean(x) / 200",
        "mean(y) / 125",
        Fraction(125),
        records.engine_lives(data, fleet, 200),
        records.engine_lives(data, fleet, 125),
        32,
        {"table": data / "cmapss" / f"RUL_{fleet}.txt", "header": False},
    )


def seeds(data: Path) -> Domain:
    areas = [area for area, _ in records.kernels(data)]
    return Domain(
        "Seeds",
        {"x": _number(30), "y": _number(Decimal("0.3")), "perimeter": _number(20)},
        "y = x / 100",
        "mean(x) / 30",
        "mean(y) / 0.3",
        Fraction("0.3"),
        areas,
        [area / 100 for area in areas],
        64,
        {"table": data / "seeds" / "seeds_dataset.txt", "header": False, "column": "1"},
    )


def air(data: Path) -> Domain:
    """The source covers the hours with a reading, and the target all hours."""
    readings = [reading for _, reading in records.air_hours(data)]
    clipped = dict.fromkeys(("10,1", "10,2", "11,5", "11,9"), "10")
    return Domain(
        "Air Quality",
        {"x": _number(10), "y": _number(10)},
        "y = x",
        "mean(x, where=available == 1) / 10",
        "mean(y) / 10",
        Fraction(10),
        readings,
        readings,
        256,
        {"table": data / "air_quality" / "AirQualityUCI.csv", "column": "CO(GT)", "missing": "-200", "map": clipped},
    )


def four_frames(data: Path) -> list[Domain]:
    """Those of Tables 4 and 9."""
    return [heart(data, "cleveland"), engines(data, "FD001"), seeds(data), air(data)]
