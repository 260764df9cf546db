"""Worlds: a value for every subject in every channel linked to a claim, which fits all the active evidence.

The exact linear program gives a relaxed world, in which a few cells mix their options. Rounding, then cvxpy, propose
whole numbers near it. A proposal counts only once its values, taken as observed, pass every check in exact arithmetic.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upheld.ledger.columns import Array
from upheld.ledger.events import Claim
from upheld.projections.channels import spell, step
from upheld.projections.exact import Exact, added, holding, magnitude, whole
from upheld.projections.grouping import group_rows
from upheld.projections.regions.judge import verdict_on
from upheld.projections.regions.links import active_relations
from upheld.projections.regions.parts import Part, parts_of
from upheld.projections.regions.scope import Scope, active_audits
from upheld.projections.search.allotments import Shares, best_shares, proposed_counts, rounded_counts
from upheld.projections.search.bounds import Cluster, clusters_of
from upheld.projections.search.floats import reduced
from upheld.projections.search.options import Choices, Options, options_of
from upheld.projections.search.proofs import interval_of
from upheld.projections.state import State

MOST_STEPS = 12


class WholeScope(Scope):
    """A claim's scope widened to the whole population, since a world must also fit audits of other subjects."""

    def __init__(self, state: State, population: str, parts: Sequence[Part]) -> None:
        expressions = [each for part in parts for each in part.expressions]
        super().__init__(
            state, population, expressions, active_relations(state, population), active_audits(state, population)
        )

    @cached_property
    def subjects(self) -> Array:
        return np.ones(self.state.populations[self.population].size, dtype=bool)

    @cached_property
    def limits(self) -> dict[int, tuple[Fraction, Fraction]]:
        """The interval of each audited measure that is not yet fixed by labels."""
        return {at: row.limits(interval_of(self.state, row)) for at, row in self.binding_rows().items()}


class Picks(NamedTuple):
    """In one group of channels, subject s is the mixture `weights[codes[s]]` of the points `rows[s]`."""

    options: Options
    rows: Array
    codes: Array
    weights: Array

    def spelled(self, name: str, subjects: Array) -> list[str]:
        """A subject that mixes several values shows each with its share."""
        channel, points = self.options.linked.channels[name], self.options.points
        values = Exact.of(points.levels[name]) if name in points.levels else points.numbers[name]
        held = values.column(len(points.cells))[self.rows[subjects]]
        codes, samples = group_rows([self.codes[subjects], *held.T], len(subjects))
        texts = []
        for code, numerators in zip(self.codes[subjects[samples]].tolist(), held[samples].tolist()):
            mixture: dict[str, Fraction] = {}
            for weight, numerator in zip(self.weights[code], numerators):
                value, rest = divmod(numerator, values.denominator)
                text = str(Fraction(numerator, values.denominator) * step(channel)) if rest else spell(channel, value)
                mixture.update({text: mixture.get(text, 0) + weight} if weight else {})
            shared = "; ".join(f"{text} (share {weight})" for text, weight in mixture.items())
            texts.append(shared if len(mixture) > 1 else next(iter(mixture)))
        return [texts[code] for code in codes.tolist()]


class World(NamedTuple):
    """`value` is the claim's left side. In a `relaxed` world some subjects mix values, or lie between grid points."""

    value: Fraction
    relaxed: bool
    picks: list[Picks]

    def columns(self, subjects: Array) -> dict[str, list[str]]:
        return {name: each.spelled(name, subjects) for each in self.picks for name in each.options.linked.channels}


class _Extreme(NamedTuple):
    value: Fraction
    objective: list[Fraction]
    shares: Shares


class Search:
    """The worlds of a claim that has a range."""

    def __init__(self, claim: Claim, parts: Sequence[Part], scope: WholeScope) -> None:
        self._claim, self._parts, self._scope = claim, parts, scope
        self._vertices = Choices([*map(options_of, self._scope.groups)], len(self._scope.measures))

    def _clusters(self, choices: Choices) -> list[Cluster]:
        return clusters_of(choices.region, list(self._scope.limits), list(self._scope.limits.values()))

    def _value(self, totals: Sequence[Fraction]) -> tuple[Fraction, list[Fraction]] | None:
        """The left side and its slope in each of the claim's measures. None if an interval or a denominator forbids."""
        if not all(low <= totals[at] <= high for at, (low, high) in self._scope.limits.items()):
            return None
        value, slopes = self._claim.constant, list[Fraction]()
        for part in self._parts:
            below = Fraction(1) if part.denominator is None else totals[len(slopes) + 1]
            if below <= 0:
                return None
            ratio = totals[len(slopes)] / below
            value += ratio if part.square is None else part.square * ratio**2
            outer = 1 if part.square is None else 2 * part.square * ratio
            slopes += [outer / below, -outer * ratio / below][: len(part.expressions)]
        return value, slopes

    def _extreme(self, choices: Choices, sign: int) -> _Extreme | None:
        """Follow the slope from corner to corner. That reaches the very end of a linear claim, or of one ratio."""
        clusters, found = self._clusters(choices), list[_Extreme]()
        starts = ([sign] if part.denominator is None else [0, 1] for part in self._parts)
        objective = [Fraction(weight) for weights in starts for weight in weights]
        while len(found) < MOST_STEPS and all(objective != each.objective for each in found):
            shares = best_shares(choices, clusters, objective)
            if shares is None or (reached := self._value(choices.totals(shares.moved(choices)))) is None:
                break
            found.append(_Extreme(reached[0], objective, shares))
            objective = [sign * slope for slope in reached[1]]
        return max(reversed(found), key=lambda each: sign * each.value, default=None)

    @cached_property
    def _ends(self) -> dict[int, _Extreme | None]:
        return {sign: self._extreme(self._vertices, sign) for sign in (-1, 1)}

    def _answers(self, value: Fraction, sign: int) -> bool:
        """Whether the value lies on that side of the threshold."""
        return (verdict_on(self._claim, value, value) == "ADMIT") == ((sign < 0) == (self._claim.operator == "<="))

    def world(self, sign: int) -> World | None:
        """One whose left side is below (-1) or above (1) the threshold, in whole numbers if such is found."""
        relaxed, choices = self._ends[sign], self._vertices
        if relaxed is None or not self._answers(relaxed.value, sign):
            return None
        for candidate, extreme in self._on_grid(relaxed, sign):
            taken = rounded_counts(candidate, extreme.shares)
            found = self._checked(candidate, taken, sign) or self._checked(
                candidate,
                proposed_counts(candidate, self._clusters(candidate), extreme.objective, extreme.shares, taken),
                sign,
            )
            if found:
                return found
        return World(relaxed.value, True, [_mixed(choices, relaxed.shares, at) for at in range(len(choices.groups))])

    def _on_grid(self, relaxed: _Extreme, sign: int) -> Iterator[tuple[Choices, _Extreme]]:
        """Options to try: the vertices, then the points between them that the relaxed world's mixtures come to."""
        vertices = self._vertices
        is_whole = all(each.is_on_grid for each in vertices.groups)
        if is_whole:
            yield vertices, relaxed
        for is_blended in (True,) if is_whole else (False, True):
            near = [
                (_blended(vertices, relaxed.shares, at) if is_blended else each).rounded()
                for at, each in enumerate(vertices.groups)
            ]
            if all(near):
                choices = Choices([each for each in near if each], len(self._scope.measures))
                if extreme := self._extreme(choices, sign):
                    yield choices, extreme

    def _checked(self, choices: Choices, taken: Array, sign: int) -> World | None:
        """Work every measure out anew from the subjects' values."""
        totals, picks = [Fraction(0)] * len(self._scope.measures), []
        for options, rows in zip(choices.groups, choices.dealt(taken)):
            counts = np.bincount(rows)
            observed, counts = options.at(np.flatnonzero(counts)).as_observed(), counts[counts > 0]
            if not np.array_equal(observed.points.cells, np.arange(len(counts))):
                return None
            for at, values in enumerate(observed.measured()):
                totals[at] += values.times(Exact.of(counts)).sum(len(counts))
            picks.append(Picks(options, rows[:, None], np.zeros(len(rows), dtype=np.int8), np.array([[1]])))
        reached = self._value(totals)
        return World(reached[0], False, picks) if reached and self._answers(reached[0], sign) else None

    def contested(self) -> Array:
        """By subject, whether the two extreme relaxed worlds give it a different part in the claim."""
        choices, ends = self._vertices, [each.shares for each in self._ends.values() if each]
        moves = reduced(choices.moves[:, :, : len(self._scope.expressions)])[0]
        differs = np.asarray(moves.any(axis=(1, 2)))
        if len(ends) == 2:
            low, high = (np.einsum("co,com->cm", each.weights.astype(float)[each.codes], moves) for each in ends)
            differs = (low != high).any(axis=1)
        return np.asarray(
            np.any([differs[choices.cells_of(at)[each.kinds]] for at, each in enumerate(choices.groups)], 0)
        )


def _mixed(choices: Choices, shares: Shares, group: int) -> Picks:
    options = choices.groups[group]
    rows = choices.rows_of(group, options.kinds[:, None], np.arange(shares.weights.shape[1]))
    return Picks(options, rows, shares.codes[choices.cells_of(group)[options.kinds]], shares.weights)


def _blended(choices: Choices, shares: Shares, group: int) -> Options:
    """For each option of a kind's mixture: its levels, with the mixture's mean in each number channel."""
    options, codes = choices.groups[group], shares.codes[choices.cells_of(group)]
    rows = choices.rows_of(group, np.arange(len(codes))[:, None], np.arange(shares.weights.shape[1]))
    numerators, denominator = whole(shares.weights.ravel().tolist())
    exact = np.array(numerators, dtype=object).reshape(shares.weights.shape)
    weights = holding(exact, magnitude(exact))[codes]
    kinds, taken = np.nonzero(weights)
    blended = options.at(rows[kinds, taken])
    for name, values in options.points.numbers.items():
        terms = (values.at(row).times(Exact.of(weight, denominator)) for row, weight in zip(rows.T, weights.T))
        blended.points.numbers[name] = added(terms).at(kinds)
    return blended


def search_for(state: State, claim: Claim) -> Search | None:
    """None where there is no subject, or no world, to choose values for."""
    parts = parts_of(state, claim)
    if parts is None or not state.populations[claim.population].size:
        return None
    scope = WholeScope(state, claim.population, parts)
    return Search(claim, parts, scope) if scope.groups and not scope.region().conflicted else None


def contested_subjects(state: State, claim: Claim) -> Array:
    """By subject, whether the worlds at the two ends of the claim's range differ there."""
    search = search_for(state, claim)
    return search.contested() if search else np.zeros(state.populations[claim.population].size, dtype=bool)
