"""Section 7.1 on Handwritten, Scene15 and PIE. Each view has its own logistic regression, not a TMC or RCML one."""

import gzip
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tools.scratch import scratch_ledger
from tools.studies.figures import Figure, Run, exact, reported, required
from tools.studies.pact.operators import OPERATORS, area
from tools.studies.pact.opinions import Opinions, column
from tools.studies.plots import plot_coarsening

FILES = {"Handwritten": "handwritten", "Scene15": "scene15_mtv", "PIE": "PIE_face_10"}
SPLIT = {"Handwritten": "over 1", "Scene15": "3.32", "PIE": "3.21"}
MERGED = {"Handwritten": "0.0016", "Scene15": "0.053", "PIE": "under 1"}
COPIES, SUPPORT = 8, (0.1, 0.9)
Partition = frozenset[frozenset[int]]


@cache
def opinions_on(data: Path, name: str) -> Opinions:
    """On a stratified fifth that no classifier saw. An opinion's quality is its peak probability."""
    with gzip.open(data / "multiview" / f"{FILES[name]}.mat.gz") as file:
        stored = loadmat(file)
    truth = np.unique(stored["Y" if "Y" in stored else "gt"].ravel(), return_inverse=True)[1]
    views = [each if len(each) == len(truth) else each.T for each in stored["X"].ravel()]
    train, test = train_test_split(np.arange(len(truth)), test_size=0.2, stratify=truth, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    p = np.stack([model.fit(each[train], truth[train]).predict_proba(each[test]) for each in views], axis=1)
    names, none = [f"view-{at + 1}" for at in range(len(views))], np.zeros(p.shape[:2], dtype=bool)
    return Opinions(
        names, [[at] for at in range(len(views))], p, p.max(axis=2), none * 0.0, none, none, truth[test], test
    )


def _repeated(opinions: Opinions) -> Opinions:
    """The first view's output eight times, as sources of one origin."""
    order = [*range(len(opinions.sources)), *[0] * (COPIES - 1)]
    origins = [[at for at, each in enumerate(order) if each == view] for view in range(len(opinions.sources))]
    return Opinions(
        list(map(str, range(len(order)))), origins, *(each[:, order] for each in opinions[2:7]), *opinions[7:]
    )


def interventions(run: Run) -> Iterator[Figure]:
    for name in FILES:
        opinions, changed, splits = opinions_on(run.data, name), 0, []
        with scratch_ledger({"gates": {"original": opinions.gate()}}) as book:
            original = book.gate("original", opinions.table())
            for view in range(len(opinions.sources)):
                for copies in (2, 4, COPIES):
                    book.declare({"gates": {(gate := f"{view} x{copies}"): opinions.gate()}})
                    changed += book.gate(gate, opinions.table([view] * (copies - 1))) != original
                splits += opinions.evaluate(book, gate, provenance="separate")
            kept, merged = opinions.evaluate(book, "original", provenance=["recorded", "merged"])
            yield exact(f"{name}: runs that copies changed, up to {COPIES} times", 0, changed)
            for word, paper, found in (("split", SPLIT, splits), ("merged", MERGED, [merged])):
                ratio, accuracy, risk = (
                    np.mean([getattr(each, key) for each in found]) for key in ("budget", "accuracy", "ncs_aurc")
                )
                ratio /= kept.budget
                yield required(
                    f"{name}: budget when {word}, as a multiple",
                    paper[name],
                    f"{ratio:.4f}",
                    (ratio > 1) == (word == "split"),
                )
                ours = f"{100 * (accuracy - kept.accuracy):+.2f}; {risk - kept.ncs_aurc:+.4f}"
                yield reported(f"{name}: change when {word} in accuracy (points); ncsAURC", "falls; rises", ours)
            for rules in ("default", "pact-unanimity", "pact-component-count"):
                book.declare({"gates": {rules: opinions.gate(rules=rules, threshold="0.5")}})
                book.gate(rules, opinions.table())
                (found,) = opinions.evaluate(book, rules)
                yield reported(
                    f"{name}, {rules}: coverage; wrongly admitted", "-", f"{found.coverage:.3f}; {found.wrong:.3f}"
                )
        everyone = np.ones(len(opinions.truth), dtype=bool)
        for title, operator in OPERATORS.items():
            areas = [area(each, operator(each), everyone, SUPPORT) for each in (opinions, _repeated(opinions))]
            yield reported(f"{name}, {title}: ncsAURC; with copies", "-", "{:.4f}; {:.4f}".format(*areas))


def partitions(members: Sequence[int]) -> list[Partition]:
    if not members:
        return [frozenset()]
    return [
        (rest - {part}) | {part | {members[0]}}
        for rest in partitions(members[1:])
        for part in (*rest, frozenset[int]())
    ]


def coarsening(run: Run) -> Iterator[Figure]:
    opinions, budgets, areas = opinions_on(run.data, "Handwritten"), {}, {}
    with scratch_ledger({}) as book:
        for number, partition in enumerate(partitions(range(6))):
            book.declare({"gates": {str(number): opinions.gate(list(map(sorted, partition)))}})
            budgets[partition] = column(book.gate(str(number), opinions.table()), "budget")
            areas[partition] = opinions.evaluate(book, str(number))[0].ncs_aurc
    merges = [(fine, (fine - {one, other}) | {one | other}) for fine in budgets for one, other in combinations(fine, 2)]
    monotone = sum(bool((budgets[coarse] <= budgets[fine]).all()) for fine, coarse in merges)
    yield exact("Partitions; merges that raise no case's budget", (203, 856), (len(budgets), monotone))
    worse, better = (
        np.mean([sign * (areas[coarse] - areas[fine]) > 1e-12 for fine, coarse in merges]) for sign in (1, -1)
    )
    yield required(
        "Merges that worsen; improve ncsAURC", "73%; 17 to 19%", f"{worse:.1%}; {better:.1%}", bool(worse and better)
    )
    if run.plots:
        points = [(len(each), budgets[each].sum(axis=1).mean(), areas[each]) for each in budgets]
        plot_coarsening(points, run.plots / "pact-coarsening.svg")
