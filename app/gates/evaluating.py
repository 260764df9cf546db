"""Scoring a gate's recorded cases against true answers, as they were counted and as they might have been."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from msgspec import Struct

from upheld.arguments import Location, Names, Rational, TableOptions, dialect_of, names, rational, whole_number
from upheld.gates.documents import action_named, parents_in
from upheld.handle import Handle
from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError
from upheld.ledger.events import Gate
from upheld.projections.gates.admission import fails_besides_threshold
from upheld.projections.gates.fusion import posteriors, scores
from upheld.projections.gates.origins import Counting
from upheld.projections.gates.scoring import SCORES, Judged, Scorer
from upheld.projections.state import State, lookup
from upheld.replay.cases import Recorded, cases_named
from upheld.replay.hindsight import fused_after, later_edits
from upheld.replay.progress import progress
from upheld.replay.wording import Readable, columns, counted, rounded

if TYPE_CHECKING:
    from upheld.tables import Table

TRUTH_COLUMNS = ("truth", "action", "label", "answer")
_TITLES = {
    "accuracy": "accuracy",
    "budget": "mean budget",
    "ncs_aurc": "ncsAURC",
    "ncs_aurc_after_rules": "ncsAURC after rules",
    "nll": "NLL",
    "brier": "Brier",
    "ece": "ECE",
    "coverage": "admitted",
    "wrong": "wrongly admitted",
    "cost": "cost",
}


class Evaluation(Struct, frozen=True):
    """One way of counting and of ranking the cases. `coverage` and `wrong` are shares of all of them.

    An area is None where the curve stops short of the support. `threshold` retains the target coverage.
    """

    gate: str
    provenance: str
    score: str
    cases: int
    accuracy: float
    budget: float
    ncs_aurc: float | None
    ncs_aurc_after_rules: float | None
    nll: float
    brier: float
    ece: float
    coverage: float
    wrong: float
    cost: float
    threshold: Fraction | None
    intervals: dict[str, tuple[float, float]]
    curve: list[tuple[float, float]]


class Evaluations(list[Evaluation], Readable):
    def __str__(self) -> str:
        def cell(each: Evaluation, name: str) -> str:
            value, ends = getattr(each, name), each.intervals.get(name)
            return "-" if value is None else f"{value:.4f}" + (f" [{ends[0]:.4f}, {ends[1]:.4f}]" if ends else "")

        rows = [(counted(self[0].cases, "case"), *(f"{each.provenance}, by {each.score}" for each in self))]
        rows += [(title, *(cell(each, name) for each in self)) for name, title in _TITLES.items()]
        fitted = ["-" if each.threshold is None else rounded(each.threshold, -1, 18) for each in self]
        return columns([*rows, ("fitted threshold", *fitted)])


class Evaluating(Handle):
    def evaluate(
        self,
        gate: str,
        *,
        truth: Any,
        id: str = "case",
        column: str | None = None,
        group: str | None = None,
        provenance: Names = "recorded",
        score: Names = "budget",
        coverage: Rational = "0.5",
        support: str | Sequence[Rational] = "0.1,0.9",
        penalty: Rational = 10,
        draws: int | None = None,
        output: Location | None = None,
        force: bool = False,
        **options: Unpack[TableOptions],
    ) -> Evaluations:
        """Score recorded cases against `truth`, a table or `{case: action}`, once for each provenance and score.

        A provenance is recorded, today, separate, merged, or a partition such as "a,b|c". Intervals resample the
        values of `group`, or else cases. `output` names a table for the whole risk-coverage curves.
        """
        from upheld.tables import read_table, write_table

        ends = [
            float(rational(each, "--support")) for each in (support.split(",") if isinstance(support, str) else support)
        ]
        target, price = float(rational(coverage, "--coverage")), float(rational(penalty, "--penalty"))
        if len(ends) != 2 or not (0 <= ends[0] < ends[1] <= 1 and 0 <= target <= 1):
            raise InputError("--coverage is a share from 0 to 1, and --support two rising shares, as in 0.1,0.9")
        ranked = {name: lookup(SCORES, name, "score") for name in names(score) or ("budget",)}
        if isinstance(truth, Mapping) and id not in truth:
            truth = {id: list(truth), column or "truth": list(truth.values())}
        table = read_table(truth, dialect_of(options), [id, *names(column), *names(group), *TRUTH_COLUMNS])
        found, curves = Evaluations(), list[dict[str, Iterable[object]]]()
        with self._reading() as state:
            definition = state.gate(gate).definition
            rows, answers = _answers(definition, table, id, column)
            recorded = list(cases_named(self._history, state, gate, list(rows)))
            order = _rows_of(recorded, definition, table, rows)
            groups = (
                np.arange(len(order))
                if group is None
                else np.unique(table.id_codes(group)[1][order], return_inverse=True)[1]
            )
            count = min(1000, max(100, 2 * 10**7 // len(order))) if draws is None else whole_number(draws, "--draws", 0)
            ways = [(way, name) for way in names(provenance) or ("recorded",) for name in ranked]
            for way, name in progress(ways, len(ways), "scoring", "ways"):
                judged = Judged(*map(np.concatenate, zip(*_judged(state, recorded, way, name, answers[order]))))
                scorer, ones = Scorer(judged, (ends[0], ends[1]), price), np.ones(len(order))
                figures: dict[str, Any] = {
                    key: None if math.isnan(each) else each for key, each in scorer.figures(ones).items()
                }
                curve = np.stack(scorer.before.curve(ones), axis=1)
                shown = curve[np.unique(curve[:, 0].searchsorted(np.linspace(0, 1, 101)))]
                fitted: dict[str, Any] = {
                    "threshold": _shortest(scorer.cut(target)),
                    "intervals": scorer.intervals(groups, count),
                }
                found.append(
                    Evaluation(gate, way, name, len(order), curve=list(map(tuple, shown.tolist())), **figures, **fitted)
                )
                labels = {"provenance": [way] * len(curve), "score": [name] * len(curve)}
                curves.append(
                    {**labels, "threshold": scorer.before.scores, "coverage": curve[:, 0], "risk": curve[:, 1]}
                )
        if output is not None:
            write_table(output, {key: [cell for each in curves for cell in each[key]] for key in curves[0]}, force)
        return found


def _answers(gate: Gate, table: "Table", id: str, column: str | None) -> tuple[dict[str, int], Array]:
    """The row of each case that has an answer, and each row's action."""
    others = [name for name in table.columns if name.lower() != id.lower()]
    column = column or next(filter(table.has, TRUTH_COLUMNS), others[0] if len(others) == 1 else TRUTH_COLUMNS[0])
    (texts, codes), (ids, cases) = table.levels(column), table.id_codes(id)
    answers = np.array([*(action_named(gate, each) for each in texts), -1])[codes]
    if (unknown := (answers < 0) & (codes >= 0)).any():
        row = int(unknown.argmax())
        raise InputError(
            f"{table.place(row, column)}: {texts[codes[row]]!r:.60} is no action of {gate.name!r}; correct it"
        )
    given, last = np.flatnonzero(codes >= 0), np.full(len(ids), -1)
    last[cases[given]] = given
    if len(differing := given[answers[given] != answers[last[cases[given]]]]):
        raise InputError(f"{table.place(int(differing[0]))}: a later row gives this case another answer; keep one")
    if not len(given):
        raise InputError(f"{table.name} holds no true answer; fill in column {column!r}")
    return {name: row for name, row in zip(ids, last.tolist()) if row >= 0}, answers


def _rows_of(recorded: list[Recorded], gate: Gate, table: "Table", rows: dict[str, int]) -> Array:
    order = np.array(
        [rows[name] for each in recorded if each.policy.gate.actions == gate.actions for name in each.batch.ids],
        dtype=np.int64,
    )
    if len(order) < len(rows):
        place = table.place(int(np.setdiff1d(list(rows.values()), order)[0]))
        raise InputError(
            f"{place}: gate {gate.name!r} has recorded no such case with its present actions; correct the id"
        )
    return order


def _counting(way: str) -> Counting:
    named: dict[str, Counting] = {"recorded": None, "today": None, "separate": "separate", "merged": "merged"}
    return named.get(way, {name: at for at, part in enumerate(way.split("|")) for name in parents_in(part)})


def _judged(state: State, recorded: list[Recorded], way: str, score: str, truths: Array) -> Iterator[Judged]:
    for cases, truth in zip(recorded, np.split(truths, np.cumsum([len(each.batch) for each in recorded]))):
        policy = cases.policy
        edits = later_edits(state, state.gates[policy.gate.name], cases) if way == "today" else []
        fusion, rules = fused_after(cases, edits, _counting(way))
        posterior = posteriors(policy, fusion.budget)
        likelihood, ordered = posterior[truth, np.arange(len(truth))], np.sort(posterior, axis=0)
        yield Judged(
            SCORES[score](scores(policy, fusion.budget), ordered),
            fusion.total / policy.float_unit,
            fusion.actions != truth,
            rules < 0,
            ~fails_besides_threshold(fusion, bool(cases.unmet)),
            likelihood,
            (posterior**2).sum(axis=0) - 2 * likelihood + 1,
            ordered[-1],
        )


def _shortest(cut: tuple[float, float] | None) -> Fraction | None:
    """A short decimal strictly between the two scores, so that the gate's exact comparison parts them too."""
    if cut is None:
        return None
    retained, dropped = map(Fraction, cut)
    candidates = (
        Fraction(math.floor((retained - Fraction(1, 10**15)) * 10**places), 10**places) for places in range(1, 18)
    )
    return next(
        (each for each in candidates if each > dropped + Fraction(1, 10**15) and retained - each < 1e-3), retained
    )
