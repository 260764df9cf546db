"""Responses, kept in columns and spelled out one by one only when they are read."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import overload

import numpy as np
from msgspec import Struct

from upheld.ledger.columns import Array
from upheld.ledger.errors import AmbiguousTruth
from upheld.projections.gates.fusion import Fusion, posteriors, scores
from upheld.projections.gates.view import Answer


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

    def origins(self, case: int) -> list[list[str]]:
        names, sources, origin_slots, case_origins = self._origins
        first, *after = case_origins[case : case + 2].tolist()
        cuts = origin_slots[first : after[0] + 1].tolist() if after else [*origin_slots[first:].tolist(), len(sources)]
        members = [names[source] for source in sources[cuts[0] : cuts[-1]].tolist()]
        groups = (sorted(set(members[start - cuts[0] : stop - cuts[0]])) for start, stop in pairwise(cuts))
        return sorted(group for group in groups if group != [""])

    def response(self, case: int) -> Response:
        policy, names, rule = self.policy, self.policy.gate.actions, self.rules.item(case)
        score, *masses = self._numbers[case].tolist()
        return Response(
            self.ids[case],
            policy.answers[rule],
            names[self.actions.item(case)],
            score,
            dict(zip(names, masses)),
            dict(zip(names, masses[len(names) :])),
            self.origins(case),
            policy.rule_names[rule],
        )


class Responses(Sequence[Response]):
    """A read-only list of responses, in the order of the cases given.

    The parts are numbered end to end, and `order`, where given, picks each response from among them.
    """

    def __init__(self, parts: list[Decided], order: Sequence[int] | None = None) -> None:
        self._parts = parts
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
        rows = [(each.case, each.response, each.action, each.score, each.rule, each.origins) for each in self]
        names = ("case", "response", "action", "score", "rule")
        found: dict[str, list[object]] = {name: [row[at] for row in rows] for at, name in enumerate(names)}
        return found | {"origins": ["|".join(map(",".join, row[-1])) for row in rows]}

    def _at(self, number: int) -> Response:
        part = bisect_right(self._starts, number) - 1
        return self._parts[part].response(number - self._starts[part])
