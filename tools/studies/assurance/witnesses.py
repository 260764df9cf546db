"""The paper's exact witnesses. The selected starts are plain arithmetic; paths and response classes use a ledger."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, pairwise, product

from scipy.optimize import brentq
from scipy.stats import beta, binom

from tools.scratch import scratch_ledger
from tools.studies.figures import Figure, Run, as_printed, exact, required

FAMILY, FLOOR, RISK = 256, Fraction(1, 1000), Fraction(1, 20)
PATHS = {
    ((24, 40), (42, 60)): ("139.24", "83.61", "63.18"),
    ((24, 40), (27, 90)): ("1.25", "657.98", "0.85"),
    ((28, 40), (28, 40)): ("26.88", "16.13", "361.22"),
}


def _selected(chances: Sequence[Fraction]) -> list[Fraction]:
    """By outcome, the wealth of the hypothesis that it favours. Each hypothesis's own mean wealth is 1."""
    wealth = [FLOOR + (1 - FLOOR) / chance for chance in chances]
    assert all(chance * won + (1 - chance) * FLOOR == 1 for chance, won in zip(chances, wealth))
    return wealth


def selected_starts(_run: Run) -> Iterator[Figure]:
    uniform, uneven = [Fraction(1, FAMILY)] * FAMILY, [Fraction(each, 4 * FAMILY) for each in (3, 5) * (FAMILY // 2)]
    wealth = min(_selected(uniform))
    moment = sum(chance * won for chance, won in zip(uniform, _selected(uniform)))
    rows = {
        "Theorem 1, the printed extension": (wealth, 6 / RISK, "255.745", "120"),
        "Table 7, fixed uniform prior": (wealth / FAMILY, 1 / RISK, "0.999004", "20"),
        "Table 7, density cap": (wealth, FAMILY / RISK, "255.745", "5120"),
        "Table 7, joint starting moment": (wealth, moment / RISK, "255.745", "5114.9"),
        "Table 7, observed start": (wealth, max(_selected(uniform)) / RISK, "255.745", "5114.9"),
        "Table 7, future-only rebasing": (wealth / max(_selected(uniform)), 1 / RISK, "1", "20"),
    }
    for name, (score, boundary, *printed) in rows.items():
        yield as_printed(f"{name}: score", printed[0], score)
        yield as_printed(f"{name}: boundary", printed[1], boundary)
    yield as_printed("A.3, least selected wealth", "204.5962", min(_selected(uneven)))
    least = min(won * (3 + chance) / 4 for each in (uniform, uneven) for chance, won in zip(each, _selected(each)))
    yield required("A.3, least score under a full-support prior", "over 120", f"{float(least):.2f}", least > 120)


def bernoulli_paths(_run: Run) -> Iterator[Figure]:
    monitor = {"null": "rate == 0.5", "prior": {"0.3": 0.5, "0.7": 0.5}, "risk": "0.01"}
    for path, printed in PATHS.items():
        with scratch_ledger({"monitors": dict.fromkeys(["paid", "rebased", "fixed"], monitor)}) as book:
            for name, paper in zip(("paid", "rebased", "fixed"), printed):
                for part, (ones, rows) in enumerate(path):
                    if part and name != "fixed":
                        book.switch(name, "0.3=0.4,0.7=0.6", rebase=name == "rebased")
                    reading = book.monitor(name, {f"{part}-{row}": row < ones for row in range(rows)})
                shown = " then ".join(f"{ones}/{rows}" for ones, rows in path)
                yield as_printed(f"{shown}, {name}", paper, reading.evidence)


def _upper_end(size: int, ones: int, risk: float) -> float:
    """Clopper and Pearson's."""
    return 1.0 if ones == size else float(beta.isf(risk, ones + 1, size - ones))


def _responses(size: int) -> dict[tuple[int | None, ...], tuple[float, tuple[str, ...]]]:
    """For each state of retained cells: the completed upper end, and the subjects that the ledger would buy again."""
    plan = {
        "premises": {"truth": "holds"},
        "populations": {"inventory": {"file": {"unread": [0] * size}}},
        "channels": {"y": {"type": "binary"}},
        "claims": {"count": {"that": "sum(y) <= 0"}},
    }
    found = {}
    with scratch_ledger(plan) as book:
        book.audit("count", name="inventory", seed=size)
        for state in product((None, 0, 1), repeat=size):
            trial, values = book.suppose(), {f"row-{row}": value or 0 for row, value in enumerate(state, 1)}
            trial.observe(values, channel="y", premises="truth")
            if erased := [name for name, value in zip(values, state) if value is None]:
                trial.retract(channel="y", subjects=erased, reason="erased")
            found[state] = (
                _upper_end(size, int(trial.check("count").high or 0), 0.05),
                tuple(trial.draw("inventory", size)),
            )
    return found


def response_classes(_run: Run) -> Iterator[Figure]:
    states, pairs, classes = 0, 0, []
    for size in range(1, 6):
        responses, erasures = _responses(size), list(product((False, True), repeat=size))
        futures = [
            tuple(responses[tuple(None if gone else cell for cell, gone in zip(state, each))] for each in erasures)
            for state in responses
        ]
        states, pairs = states + len(futures), pairs + sum(one != other for one, other in combinations(futures, 2))
        classes.append((len({tuple(end for end, _ in each) for each in futures}), len(set(futures))))
    yield exact("States; pairs told apart", (363, 33033), (states, pairs))
    yield exact("Classes by upper end, N = 1 to 5", [2**size for size in range(1, 6)], [each for each, _ in classes])
    yield exact("Classes with reacquisition", [3**size for size in range(1, 6)], [each for _, each in classes])
    ends = {
        (n, risk): [_upper_end(n, k, risk) for k in range(n + 1)] for n in range(1, 6) for risk in (0.01, 0.05, 0.1)
    }
    agreeing = sum(
        abs(brentq(lambda rate, k, n, risk: binom.cdf(k, n, rate) - risk, 0, 1, (ones, *key)) - end) < 1e-9
        for key, each in ends.items()
        for ones, end in enumerate(each[:-1])
    )
    ordered = sum(len(each) for each in ends.values() if all(low < high for low, high in pairwise(each)))
    yield exact("Endpoints in strict order; equal to a tail's inversion", (60, 45), (ordered, agreeing))
