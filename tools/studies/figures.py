"""What a study is given, and the figures that it gives back."""

import textwrap
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct


class Run(Struct, frozen=True):
    """`long` asks for the paper's full number of repeats, and `plots` is the folder to draw in, if any."""

    data: Path
    long: bool = False
    plots: Path | None = None


class Figure(Struct, frozen=True):
    """The paper's figure beside ours. One that `DIFFERS` fails the run; a `reported` one need not agree."""

    name: str
    paper: str
    ours: str
    standing: Literal["same", "met", "reported", "DIFFERS"]
    note: str = ""

    def __str__(self) -> str:
        line = f"  {self.standing:<8}  {self.name:<62}  paper {self.paper:<22}  ours {self.ours}"
        return "\n".join([line, *textwrap.wrap(self.note, 120, initial_indent=" " * 14, subsequent_indent=" " * 14)])


Study: TypeAlias = Callable[[Run], Iterable[Figure]]


def exact(name: str, paper: object, ours: object, note: str = "") -> Figure:
    """Two values that must be equal."""
    return Figure(name, str(paper), str(ours), "same" if paper == ours else "DIFFERS", note)


def as_printed(name: str, paper: str, ours: Fraction | Decimal | float, note: str = "") -> Figure:
    """A number that must round to the paper's, at as many decimals as the paper prints."""
    places = len(paper.partition(".")[2])
    return exact(name, f"{Decimal(paper):.{places}f}", f"{float(round(Fraction(ours), places)):.{places}f}", note)


def required(name: str, paper: object, ours: object, is_met: bool, note: str = "") -> Figure:
    """A figure that need not equal the paper's, but must meet a condition, which the name or the note states."""
    return Figure(name, str(paper), str(ours), "met" if is_met else "DIFFERS", note)


def reported(name: str, paper: object, ours: object, note: str = "") -> Figure:
    """A figure that depends on random orders, or on something that the paper does not publish."""
    return Figure(name, str(paper), str(ours), "reported", note)
