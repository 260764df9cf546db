"""The BPI 2012 loan applications, and whether a Petri net can replay each."""

import gzip
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree

Marking: TypeAlias = frozenset[str]


class Loan(NamedTuple):
    amount: int
    activities: tuple[str, ...]


def loans(data: Path) -> Iterator[Loan]:
    """In the file's order, with no event sorted or left out."""

    def value(element: ElementTree.Element, key: str) -> str:
        return next(child.attrib["value"] for child in element if child.get("key") == key)

    with gzip.open(data / "bpi2012" / "BPI_Challenge_2012.xes.gz") as file:
        for _, trace in ElementTree.iterparse(file):
            if trace.tag.endswith("trace"):
                activities = tuple(value(each, "concept:name") for each in trace if each.tag.endswith("event"))
                yield Loan(int(value(trace, "AMOUNT_REQ")), activities)
                trace.clear()


def replayable(data: Path, traces: Sequence[Sequence[str]]) -> list[bool]:
    """Whether some firing path spells each trace and ends at the sink. No place of this net ever holds two tokens."""
    net = ElementTree.parse(data / "bpi2012" / "BPI_Challenge_2012.xes.pnml")
    arcs = [(arc.attrib["source"], arc.attrib["target"]) for arc in net.iter("arc")]
    moves: dict[str | None, list[tuple[Marking, Marking]]] = {}
    for transition in net.iter("transition"):
        is_silent = transition.find("toolspecific[@activity='$invisible$']") is not None
        takes = frozenset(source for source, target in arcs if target == transition.get("id"))
        gives = frozenset(target for source, target in arcs if source == transition.get("id"))
        moves.setdefault(None if is_silent else transition.findtext("name/text"), []).append((takes, gives))

    def fire(markings: frozenset[Marking], activity: str | None) -> frozenset[Marking]:
        return frozenset(
            (each - takes) | gives for each in markings for takes, gives in moves[activity] if takes <= each
        )

    def with_silent_moves(markings: frozenset[Marking]) -> frozenset[Marking]:
        reached = markings | fire(markings, None)
        return markings if reached == markings else with_silent_moves(reached)

    step = cache(lambda markings, activity: with_silent_moves(fire(markings, activity)))
    start = with_silent_moves(frozenset([frozenset(["source"])]))
    return [frozenset(["sink"]) in reduce(step, trace, start) for trace in traces]
