"""Responses, kept in columns and spelled out one by one only when they are read."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import overload

import numpy as np
from msgspec import Struct

from upheld.ledger.columns import Array
from upheld.ledger.errors import AmbiguousTruth
from upheld.projections.gates.fusion import Fusion, posteriors, scores
from upheld.projections.gates.view import Answer

COLUMNS = ("case", "response", "action", "score", "rule", "origins")


class Response(Struct, frozen=True, gc=False):
    """`action` is the likeliest one, and is released only on `admit`. `rule` is the first that failed."""

    case: str
    response: Answer
    action: str
    score: float
    budget: dict[str, float]
    posterior: dict[str, float]
    origins: list[list[str]]
    rule: str | None

    def __bool__(self) -> bool:
        raise AmbiguousTruth('a response is neither true nor false: test `.response == "admit"`')


class Decided:
    """The outcome of one batch, without the opinions."""

    def __init__(self, fusion: Fusion, rules: Array) -> None:
        layout = fusion.layout
        self.policy, self.ids = fusion.policy, fusion.batch.ids
        self.budget, self.actions, self.rules = fusion.budget, fusion.actions, rules
        self._origins = layout.names, layout.sources, layout.origin_slots, layout.case_origins

    @cached_property
    def _numbers(self) -> Array:
        """A row a case: its score, budget and posterior."""
        policy, budget = self.policy, self.budget
        return np.concatenate([scores(policy, budget)[None], budget / policy.float_unit, posteriors(policy, budget)]).T

    @cached_property
    def _layouts(self) -> tuple[list[int], list[list[list[str]]]]:
        """Each case's index among the distinct ways that sources form origins, and those ways."""
        names, sources, origin_slots, case_origins = self._origins
        marked = sources * 2  # The lowest bit marks the first slot of an origin.
        marked[origin_slots] += 1
        slots, ways = marked.tolist(), dict[tuple[int, ...], int]()
        cuts = pairwise([*origin_slots[case_origins].tolist(), len(slots)])
        codes, spelled = [ways.setdefault(tuple(slots[start:stop]), len(ways)) for start, stop in cuts], []
        for way in ways:
            origins: list[set[str]] = []
            for slot in way:
                if slot & 1:
                    origins.append(set())
                origins[-1].add(names[slot >> 1])
            spelled.append(sorted(sorted(each) for each in origins if each != {""}))
        return codes, spelled

    def response(self, case: int) -> Response:
        policy, names, rule = self.policy, self.policy.gate.actions, self.rules.item(case)
        (score, *masses), (codes, ways) = self._numbers[case].tolist(), self._layouts
        return Response(
            self.ids[case],
            policy.answers[rule],
            names[self.actions.item(case)],
            score,
            dict(zip(names, masses)),
            dict(zip(names, masses[len(names) :])),
            list(map(list, ways[codes[case]])),
            policy.rule_names[rule],
        )

    def columns(self) -> list[Iterable[object]]:
        """Those of COLUMNS."""
        policy, rules, (codes, ways) = self.policy, self.rules.tolist(), self._layouts
        return [
            self.ids,
            map(policy.answers.__getitem__, rules),
            map(policy.gate.actions.__getitem__, self.actions.tolist()),
            scores(policy, self.budget).tolist(),
            map(policy.rule_names.__getitem__, rules),
            map(["|".join(map(",".join, each)) for each in ways].__getitem__, codes),
        ]


class Responses(Sequence[Response]):
    """A read-only list of responses, in the order of the cases given.

    The parts are numbered end to end, and `order`, where given, picks each response from among them.
    `repeated` counts the cases that were on record before, and so got their old answers.
    """

    def __init__(self, parts: list[Decided], order: Sequence[int] | None = None, repeated: int = 0) -> None:
        self._parts, self.repeated = parts, repeated
        self._starts = list(accumulate((len(part.ids) for part in parts), initial=0))
        self._order = range(self._starts[-1]) if order is None else order

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Response: ...
    @overload
    def __getitem__(self, index: slice) -> list[Response]: ...
    def __getitem__(self, index: int | slice) -> Response | list[Response]:
        return list(map(self._at, self._order[index])) if isinstance(index, slice) else self._at(self._order[index])

    def __iter__(self) -> Iterator[Response]:
        return map(self._at, self._order)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} responses>"

    def columns(self) -> dict[str, list[object]]:
        parts = [part.columns() for part in self._parts]
        found = {name: [cell for part in parts for cell in part[at]] for at, name in enumerate(COLUMNS)}
        is_whole = isinstance(self._order, range)
        return found if is_whole else {name: list(map(cells.__getitem__, self._order)) for name, cells in found.items()}

    def counts(self) -> Counter[Answer]:
        answers = [part.policy.answers[rule] for part in self._parts for rule in part.rules.tolist()]
        return Counter(map(answers.__getitem__, self._order))

    def _at(self, number: int) -> Response:
        part = bisect_right(self._starts, number) - 1
        return self._parts[part].response(number - self._starts[part])


class ResponseList(list[Response]):
    """A few responses, all spelled out."""

    def __init__(self, responses: Responses) -> None:
        super().__init__(responses)
        self.repeated = responses.repeated

    def counts(self) -> Counter[Answer]:
        return Counter(each.response for each in self)
