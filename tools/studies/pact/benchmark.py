"""The paper's contrasts on our reconstruction. The data differs, so only the structural figures can agree."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import upheld
from tools.scratch import scratch_ledger
from tools.studies.figures import Figure, Run, exact, reported, required
from tools.studies.pact.operators import OPERATORS, area
from tools.studies.pact.opinions import Opinions, column
from tools.studies.pact.reconstruction import GEOMETRY, PERTURBATIONS, reconstruction
from tools.studies.plots import plot_operators

SUPPORT = (0.1, 0.39)
UNCORROBORATED = ["score", "eligibility", {"kind": "command", "required": False}, "validity", "risk-support"]
PAPER = {
    "PACT": "0.6294; 0.0861",
    "quality-weighted": "0.7977; 0.2696",
    "product": "0.7635; 0.2486",
    "nested Dirichlet": "0.7749; 0.1479",
    "global cautious": "0.7806; 0.2742",
    "hierarchy-matched cautious": "0.8597; 0.2094",
    "pooling without provenance": "0.8417; 0.3251",
    "provenance-discounted pooling": "0.8125; 0.3101",
    "maximum ablation": "0.7918; -",
    "representative ablation": "0.8639; 0.1668",
}


def _decided(book: upheld.Ledger, opinions: Opinions, name: str, **settings: Any) -> Any:
    book.declare({"gates": {name: opinions.gate(**settings)}})
    return book.gate(name, opinions.table())


def contrasts(run: Run) -> Iterator[Figure]:
    opinions, conditions = reconstruction()
    yield exact(
        "Cases; with three valid sources", (31200, 19200), (len(conditions), int(opinions.valid.all(axis=1).sum()))
    )
    with scratch_ledger({}) as book:
        # Unanimity asks about the candidate only where all sources back it, and there every operator agrees.
        passed = column(_decided(book, opinions, "pact", rules="pact-unanimity"), "response") == "admit"
        everyone, areas = np.ones(len(passed), dtype=bool), {}
        for name, operator in OPERATORS.items():
            areas[name] = [area(opinions, operator(opinions), each, SUPPORT) for each in (everyone, passed)]
            yield reported(
                f"ncsAURC before; after admission: {name}", PAPER[name], "{:.4f}; {:.4f}".format(*areas[name])
            )
        if run.plots:
            plot_operators(areas, run.plots / "pact-operators.svg")
        (found,) = opinions.evaluate(book, "pact", support=SUPPORT)
        ours = f"{found.ncs_aurc:.4f}; {found.ncs_aurc_after_rules:.4f}"
        is_same = ours == "{:.4f}; {:.4f}".format(*areas["PACT"])
        yield required("`evaluate` gives the same as the plain NumPy PACT above", "-", ours, is_same)
        yield from _partition_by_corroboration(book, opinions, passed)
        yield from _missing_sources(book, opinions)
        yield from _rules(book, opinions, conditions == "adversarial consensus")
        book.verify()


def _partition_by_corroboration(book: upheld.Ledger, opinions: Opinions, corroborated: Any) -> Iterator[Figure]:
    """As in Table 6, corroboration counts the true origins in both arms."""
    unchecked = column(_decided(book, opinions, "unchecked", rules=UNCORROBORATED), "response") == "admit"
    printed = iter(["0.4135", "0.1521", "0.3891", "0.0861"])
    for name, origins in (("singletons", [[0], [1], [2]]), ("provenance", opinions.origins)):
        responses = _decided(book, opinions, name, origins=origins)
        fused = column(responses, "posterior"), column(responses, "score")
        for setting, eligible in (("off", unchecked), ("on", corroborated)):
            ours = f"{area(opinions, fused, eligible, SUPPORT):.4f}"
            yield reported(f"Fusion by {name}, corroboration {setting}", next(printed), ours)


def _missing_sources(book: upheld.Ledger, opinions: Opinions) -> Iterator[Figure]:
    budgets = []
    for convention in ("exclude", "remove", "isolate"):
        budgets.append(
            column(_decided(book, opinions, convention, rules="pact-unanimity", missing=convention), "budget")
        )
        (found,) = opinions.evaluate(book, convention, support=SUPPORT)
        ours = f"{found.ncs_aurc:.4f}; {found.ncs_aurc_after_rules:.4f}"
        yield reported(f"Missing sources: {convention}", "0.7748; 0.1875", ours)
    yield exact("The three alternatives coincide", True, all(np.array_equal(each, budgets[0]) for each in budgets))


def _rules(book: upheld.Ledger, opinions: Opinions, adversarial: Any) -> Iterator[Figure]:
    """Every set of rules at one threshold."""
    paper = {"pact-unanimity": 0, "pact-cross-role": 2400}
    for name in ("pact-unanimity", "pact-component-count", "pact-cross-role", "default"):
        responses = _decided(book, opinions, f"rules: {name}", threshold="0.55", rules=name)
        admitted = column(responses, "response") == "admit"
        wrong = admitted & (column(responses, "action").astype(int) != opinions.truth)
        ours = f"{admitted.mean():.4f}; {wrong[~adversarial].sum()}; {wrong[adversarial].sum()}"
        yield reported(f"{name}: coverage; wrong, other; wrong, adversarial", "-", ours)
        if name in paper:
            yield exact(f"{name}: adversarial cases admitted", paper[name], int(wrong[adversarial].sum()))


def near_copies(_run: Run) -> Iterator[Figure]:
    """A second geometry opinion moves some mass from its leading action to the next."""
    opinions, conditions = reconstruction()
    opinions = opinions.take(np.flatnonzero(conditions == "undegraded")[::PERTURBATIONS])
    drift, flips, raised, rows = 0.0, 0, 0, np.arange(len(opinions.truth))
    with scratch_ledger({}) as book:
        before = _decided(book, opinions, "original")
        for mass in (0.005, 0.01, 0.02, 0.05):
            table, leading = opinions.table(copied=[GEOMETRY]), np.argsort(-opinions.p[:, GEOMETRY])
            for action in range(opinions.p.shape[2]):
                table[f"p.{action}"][4 * rows + 3] += mass * (leading[:, 1] == action) - mass * (
                    leading[:, 0] == action
                )
            book.declare({"gates": {str(mass): opinions.gate()}})
            after = book.gate(str(mass), table)
            drift = max(drift, np.abs(column(after, "posterior") - column(before, "posterior")).sum(axis=1).max())
            flips += int((column(after, "action") != column(before, "action")).sum())
            raised += int((column(after, "budget") > column(before, "budget")).sum())
    yield reported("Near copies: actions changed, of 960; largest drift", "0; 0.0109", f"{flips}; {drift:.4f}")
    yield required("Near copies: budget entries that rose", 0, raised, raised == 0)
