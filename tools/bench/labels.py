"""`python -m tools.bench.labels [GROUP...]`: how many labels `resolve` buys, over many random orders."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any, NamedTuple

import click
import numpy as np

from tools.scratch import data_folder, on_all_cores, scratch_keys, scratch_ledger
from tools.studies.assurance import records, table_8
from tools.studies.assurance.orders import median_text, oracle_of

BINARY = {"type": "binary"}
CONFSEQ = {"0.18": 2658, "0.20": 988}


class Task(NamedTuple):
    """A claim on the channel `y`, whose `values` are hidden. Without a `reference` median, fixed looks give one."""

    name: str
    that: str
    holds: bool
    values: Sequence[Any]
    channel: dict[str, Any] = BINARY
    attributes: dict[str, Any] | None = None
    risk: str | None = None
    predictor: str | None = None
    reference: int | None = None
    fixed_looks: str = "hypergeometric"


def table_8_tasks(data: Path) -> Iterator[Task]:
    for row in table_8.rows(data):
        that, channel = f"mean(y) / {row.top} <= {row.threshold}", {"type": "number", "range": [0, row.top]}
        values = list(row.targets.values())
        yield Task(row.name, that, row.holds, values, channel, risk="0.02", reference=row.paper_reset)


def adult_tasks(data: Path) -> Iterator[Task]:
    adult = records.adult(data)
    attributes = {"logistic": adult.models["logistic"], "doubt": adult.doubt}
    error = _mean(adult.rich != adult.models["logistic"])
    for threshold, reference in CONFSEQ.items():
        yield Task(
            f"Adult, error {float(error):.4f}, K={threshold}",
            f"mean(y != logistic) <= {threshold}",
            error <= Fraction(threshold),
            adult.rich.tolist(),
            attributes=attributes,
            risk="0.003",
            predictor="doubt",
            reference=reference,
        )


def untuned_tasks(data: Path) -> Iterator[Task]:
    """Populations that had no part in choosing the default method's constants."""
    for name, size, errors, threshold in [("Rare errors", 20_000, 100, "0.01"), ("A million", 10**6, 30_000, "0.05")]:
        values = [1] * errors + [0] * (size - errors)
        yield Task(
            f"{name}, {errors / size:g}", f"mean(y) <= {threshold}", errors <= Fraction(threshold) * size, values
        )
    adult = records.adult(data)
    rich, first, shrunk = adult.rich == 1, adult.models["logistic"], adult.models["shrunk"]
    on_adult = partial(Task, values=adult.rich.tolist(), attributes=adult.models)
    difference, recall = _mean(rich != shrunk) - _mean(rich != first), _mean(first[rich])
    yield on_adult(
        f"Two models, {float(difference):.4f}",
        "mean(y != shrunk) - mean(y != logistic) <= 0.01",
        difference <= Fraction("0.01"),
        fixed_looks="hoeffding",
    )
    yield on_adult(
        f"Recall, {float(recall):.4f}",
        "mean(logistic == 1, where=y == 1) >= 0.5",
        recall >= Fraction("0.5"),
        fixed_looks="hoeffding",
    )


GROUPS: dict[str, tuple[Callable[[Path], Iterator[Task]], str, int | None]] = {
    "table-8": (table_8_tasks, "the paper's reset arm", 4),
    "adult": (adult_tasks, "confseq's default", 2),
    "untuned": (untuned_tasks, "fixed looks", None),
}


def _mean(flags: Any) -> Fraction:
    return Fraction(int(flags.sum()), len(flags))


def labels_bought(task: Task, method: str, seeds: Sequence[int]) -> list[tuple[int, bool]]:
    """For each seed, in a ledger of its own, the labels and whether the verdict is right."""
    columns = task.attributes or {"unread": np.zeros(len(task.values), dtype=np.int8)}
    plan = {
        "premises": {"truth": "The recorded values are right"},
        "populations": {"subjects": {"file": columns, "attributes": list(task.attributes or ())}},
        "channels": {"y": task.channel},
        "claims": {"claim": {"that": task.that}},
    }
    found = []
    for seed in seeds:
        with scratch_ledger(plan) as book:
            decision = book.resolve(
                "claim",
                oracle=oracle_of(task.values),
                channel="y",
                premises="truth",
                risk=task.risk,
                method=method,
                predictor=task.predictor,
                seed=seed,
            )
        assert decision.cost is not None
        found.append((decision.cost.labels, decision.verdict == ("ADMIT" if task.holds else "REFUTE")))
    return found


def measure(task: Task, method: str, orders: int) -> tuple[list[int], int]:
    """Each order's labels, and how many verdicts were wrong or missing."""
    shares = [range(orders)[start : start + 10] for start in range(0, orders, 10)]
    found = [each for share in on_all_cores(partial(labels_bought, task, method), shares) for each in share]
    return [labels for labels, _ in found], sum(not is_right for _, is_right in found)


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
@click.option("--orders", type=click.IntRange(6), default=200, show_default=True, help="Random orders for each row.")
def main(groups: tuple[str, ...], orders: int) -> None:
    """Print a Markdown table for each group of claims. Fails where a group misses its target."""
    data, missed = data_folder(), []
    with scratch_keys():
        for group in groups or GROUPS:
            tasks, against, target = GROUPS[group]
            click.echo(f"| {group} | Subjects | Median [95%] | 9 in 10 within | Wrong | {against} | Ratio |")
            click.echo("|---" * 7 + "|")
            ratios = []
            for task in tasks(data):
                labels, wrong = measure(task, "betting", orders)
                reference = task.reference or median(measure(task, task.fixed_looks, orders)[0])
                ratios.append(reference / median(labels))
                click.echo(
                    f"| {task.name} | {len(task.values):,} | {median_text(labels)} | {quantiles(labels, n=10)[-1]:.0f} "
                    f"| {wrong} | {reference:g} | {ratios[-1]:.2f} |"
                )
            gain = geometric_mean(ratios)
            click.echo(f"\nGeometric mean {gain:.2f}" + (f"; the target is {target}\n" if target else "\n"))
            missed += [group] if target and gain < target else []
    if missed:
        raise click.ClickException(f"under target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
