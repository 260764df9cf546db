"""`python -m tools.bench.scale [SHAPE...]`: every command as a whole process, as one dimension of a ledger grows."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import click
import msgspec
import numpy as np
import polars as pl

import upheld
from tools.bench.gates import ACTIONS, gate_plan, long_table
from tools.bench.storage import small_events
from tools.scratch import scratch_keys

READS = ("status", "impact", "report -o page.html", "export -o bundle", "verify bundle --key key", "backup copy")
Costs = dict[str, dict[int, tuple[float, float]]]


def _start(plan: dict[str, Any]) -> Iterator[str]:
    Path("plan.json").write_bytes(msgspec.json.encode(plan))
    yield from ("init --audits 400", "declare plan.json")


def _images(size: int, claims: dict[str, str], premises: int = 2) -> dict[str, Any]:
    """Five classes, two models, 100 sites, and a weight of each subject's own. The answers come in another order."""
    random = np.random.default_rng(size)
    label = random.integers(0, 5, size)
    table = pl.DataFrame({"n": random.permutation(size), "label": label, "site": random.integers(0, 100, size)})
    table = table.with_columns(
        image=pl.format("img-{}", "n"),
        v1=np.where(random.random(size) < 0.04, (label + 1) % 5, label),
        v2=np.where(random.random(size) < 0.03, (label + 2) % 5, label),
        weight=random.integers(10**5, 10**6, size) / 10**6,
    )
    table.select("image", "site", "v1", "v2", "weight").write_csv("predictions.csv")
    table.sort("n").select("image", "label").write_csv("answers.csv")
    return {
        "premises": {f"p{at}": "holds" for at in range(premises)},
        "populations": {
            "all": {"file": "predictions.csv", "id": "image", "attributes": ["site", "v1", "v2", "weight"]}
        },
        "channels": {"label": {"type": "category", "levels": list(range(5))}},
        "claims": {name: {"that": that} for name, that in claims.items()},
    }


def _answer(audit: str, labels: int, book: upheld.Ledger, premise: str = "p0") -> None:
    drawn = pl.read_csv("answers.csv").filter(pl.col("image").is_in(list(book.draw(audit, labels))))
    book.observe(drawn, channel="label", premises=premise)


def subjects(size: int) -> Iterator[str]:
    claims = {"error": "mean(label != v1) <= 0.06", "recall": "mean(v1 == 0, where=label == 0) >= 0.8"}
    yield from _start(_images(size, claims))
    yield from ("audit error --name a --seed 1", "draw a -n 500 -o todo.csv", "explain error")
    yield from ("resolve error --answers answers.csv --premise p0 --record", "check --record", "history error")
    with upheld.open() as book:
        past = book.position
    yield from ("observe answers.csv --channel label --premise p1", "check recall --record")
    yield from ("retract --channel label --from todo.csv --reason r", "revoke p1 --reason r --dry-run")
    yield from ("revoke p1 --reason r", f"check --as-of {past}", f"diff {past}", "explain recall", *READS, "rebuild")
    yield from ("view observations -o seen.parquet", "adopt bundle --ledger adopted")


def weights(size: int) -> Iterator[str]:
    yield from _start(
        _images(size, {"plain": "mean(label != v1) <= 0.1", "cost": "mean(weight * (label != v1)) <= 0.04"})
    )
    yield from (
        f"resolve {name} --answers answers.csv --premise p0 --batch 200 --seed {name}" for name in ("plain", "cost")
    )
    yield from ("check --record", "explain cost", "verify")


def labels(size: int) -> Iterator[str]:
    yield from _start(_images(10**6, {"error": "mean(label != v1) <= 0.0402"}))
    yield from ("audit error --name a --seed 1", f"resolve error --answers answers.csv --premise p0 --limit {size}")
    yield from ("check --record", "draw a -n 100", "explain error", "verify")


def events(size: int) -> Iterator[str]:
    small_events(Path("assurance.ledger"), size)
    yield from ("rebuild", "check --record", "revoke a --reason r", "check --as-of 500", "explain claim", "diff 500")
    yield from ("history claim --most 200", "log --kind decision", "checkpoint", "prove --event 7", *READS)


def cases(size: int) -> Iterator[str]:
    (table := long_table(size, 3)).write_csv("cases.csv")
    table.group_by("case").agg(truth=pl.lit(ACTIONS[0])).write_csv("truth.csv")
    table.head(3).write_csv("again.csv")
    pl.DataFrame({"id": np.arange(size), "error": np.arange(size) % 25 == 0}).write_csv("stream.csv")
    monitor = {"null": "rate <= 0.05", "prior": {"0.1": 1}, "risk": 0.01}
    yield from _start({"gates": {"g": gate_plan(3)}, "monitors": {"m": monitor}})
    yield from ("gate g cases.csv -o responses.csv", "gate g again.csv", "explain --gate g --case 5")
    yield from ("evaluate g --truth truth.csv", "assign g s0 --parents parent-1 --reason r", *READS)
    yield from ("monitor m stream.csv --id id --column error", "switch m --prior 0.2=1")


def claims(size: int) -> Iterator[str]:
    stated = {
        f"c{at}": f"mean(label != v{1 + at % 2}, where=site >= {at // 10}) <= 0.{2 + at % 5}" for at in range(size)
    }
    yield from _start(_images(10**5, stated))
    yield from ("resolve c0 --answers answers.csv --premise p0", "check --record", "revoke p0 --reason r", *READS)


def audits(size: int) -> Iterator[str]:
    """Each audit shares a site with the next, so that all are solved together."""
    pairs = {f"c{at}": f"mean(label != v1, where=site in ({at}, {at + 1})) <= 0.2" for at in range(size)}
    yield from _start(_images(10**5, pairs | {"all": "mean(label != v1) <= 0.2"}))
    with upheld.open() as book:
        for name in pairs:
            _answer(book.audit(name, seed=name).audit, 100, book)
    yield from ("check all --record", "check --record", "explain all", "revoke audit-1 --reason r", *READS)


def premises(size: int) -> Iterator[str]:
    yield from _start(_images(10**5, {"error": "mean(label != v1) <= 0.05"}, size))
    with upheld.open() as book:
        for at, part in enumerate(pl.read_csv("answers.csv").iter_slices(10**5 // size)):
            book.observe(part, channel="label", premises=f"p{at}")
    yield from ("check --record", "explain error", "revoke p1 --reason r", *READS)


SHAPES: dict[str, tuple[Callable[[int], Iterator[str]], tuple[int, ...]]] = {
    "subjects": (subjects, (10**4, 10**5, 10**6, 10**7)),
    "weights": (weights, (10**4, 10**5, 10**6)),
    "labels": (labels, (10**3, 10**4, 10**5)),
    "events": (events, (10**4, 10**5, 10**6)),
    "cases": (cases, (10**4, 10**5, 10**6)),
    "claims": (claims, (10, 100, 1000)),
    "audits": (audits, (10, 30, 100)),
    "premises": (premises, (10, 100, 1000)),
}
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def _cost(line: str) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    command = [sys.executable, "-m", "upheld", *shlex.split(line)]
    if line.startswith("verify bundle"):
        Path("key").write_bytes(subprocess.check_output([*command[:3], "key"]))
    started = perf_counter()
    status, kilobytes = map(int, subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command]).split())
    assert status in (0, 3, 4), line
    return perf_counter() - started, kilobytes / 1000


def _title(line: str) -> str:
    """The command, its first word, and the flags that change its work."""
    words = line.split()
    flags = [each for each in words if each in ("--record", "--dry-run", "--as-of")]
    return " ".join([words[0], *(each for each in words[1:2] if each[0].isalpha()), *flags])


def _plot(found: dict[str, Costs], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.2), layout="constrained")
    for axes, (shape, costs) in zip(figure.subplots(2, 4, sharey=True).flat, found.items()):
        slowest = sorted(costs, key=lambda name: -max(costs[name].values())[0])[:3]
        for name, each in costs.items():
            style = (
                {"label": name.split()[0], "marker": "os^"[slowest.index(name)]}
                if name in slowest
                else {"color": "#ccc", "zorder": 0}
            )
            axes.loglog(list(each), [taken for taken, _ in each.values()], markersize=4, **style)
        axes.set_xlabel(shape)
        axes.legend(frameon=False, fontsize=8)
    figure.supylabel("seconds, whole process; a line a command")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "upheld"}):
        figure.savefig(path, metadata={"Date": None})


@click.command()
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--size", "sizes", type=int, multiple=True, help="In place of each shape's own sizes.")
@click.option("--plot", type=click.Path(path_type=Path, resolve_path=True), help="Draw cost against size here.")
def main(shapes: tuple[str, ...], sizes: tuple[int, ...], plot: Path | None) -> None:
    found: dict[str, Costs] = {}
    os.environ.pop("UPHELD_LEDGER", None)
    for shape in shapes or SHAPES:
        (lines, listed), costs, pages = SHAPES[shape], found.setdefault(shape, {}), []
        for size in sizes or listed:
            with scratch_keys(), TemporaryDirectory() as folder, chdir(folder):
                for number, line in enumerate(lines(size)):
                    costs.setdefault(f"{_title(line)} #{number}", {})[size] = _cost(line)
                pages += [each.stat().st_size / 1e6 for each in Path().glob("page.html")]
        click.echo(f"| {shape} | {' | '.join(f'{size:,}' for size in sizes or listed)} |")
        for name, each in costs.items():
            cells = " | ".join(f"{taken:.2f} s, {memory:,.0f} MB" for taken, memory in each.values())
            click.echo(f"| `{name.rpartition(' #')[0]}` | {cells} |")
        click.echo(f"The largest report takes {max(pages):.2f} MB.\n" if pages else "")
    if plot:
        _plot(found, plot)


if __name__ == "__main__":
    main()
