"""The plots of docs/validation.md."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from upheld import Decision

COLOURS = {"ADMIT": "#0072b2", "REFUTE": "#d55e00", "OPEN": "#888888"}


def _axes(names: list[str], label: str) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7.5, 1.2 + 0.33 * (len(names) or 7)), layout="constrained").subplots()
    axes.set_xlabel(label)
    if names:
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _save(axes: "Axes", path: Path) -> None:
    from matplotlib import rc_context

    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "upheld"}):
        figure.savefig(path, metadata={"Date": None})


def plot_table_8(medians: Mapping[str, Mapping[str, float]], path: Path) -> None:
    axes = _axes(list(medians["paper"]), "labels to a verdict (median, reset arm)")
    styles = {
        "paper": ("the paper", "o", 11, "#bbbbbb"),
        "hoeffding": ("its method in upheld", "x", 6, "black"),
        "betting": ("upheld's default", "o", 7, COLOURS["ADMIT"]),
    }
    for method, (label, marker, size, colour) in styles.items():
        labels = list(medians[method].values())
        axes.plot(labels, range(len(labels)), marker, markersize=size, color=colour, label=label)
    axes.set_xscale("symlog", linthresh=8, linscale=0.3)
    axes.set_xticks(ticks := [0, 8, 16, 32, 64, 128, 256, 512], list(map(str, ticks)))
    axes.minorticks_off()
    axes.grid(axis="y", color="#eeeeee")
    _save(axes, path)


def plot_lifecycle(stages: "Mapping[str, Decision]", truth: Fraction, path: Path) -> None:
    axes = _axes(list(stages), "C-MAPSS FD001: certified range of the mean life, clipped at 125 and scaled")
    for row, decision in enumerate(stages.values()):
        ends = [float(end) for end in (decision.low, decision.high) if end is not None]
        axes.plot(ends, [row] * len(ends), "o-", color=COLOURS[decision.verdict], linewidth=3)
        axes.text(1.04, row, decision.verdict, color=COLOURS[decision.verdict], verticalalignment="center")
    axes.axvline(0.5, color="black", linewidth=1, label="threshold")
    axes.axvline(float(truth), color="black", linewidth=1, linestyle=":", label="recorded truth")
    axes.set_xlim(-0.02, 1.02)
    _save(axes, path)


def plot_operators(areas: Mapping[str, Sequence[float]], path: Path) -> None:
    axes = _axes(list(areas), "ncsAURC over coverage 0.10 to 0.39, on our reconstruction (lower is better)")
    for stage, (label, marker) in enumerate((("before admission", "x"), ("after PACT's rules", "o"))):
        axes.plot([each[stage] for each in areas.values()], range(len(areas)), marker, label=label)
    axes.grid(axis="y", color="#eeeeee")
    _save(axes, path)


def plot_coarsening(points: Sequence[tuple[int, float, float]], path: Path) -> None:
    axes = _axes([], "mean budget under each of the 203 partitions of Handwritten's six views")
    axes.set_ylabel("ncsAURC")
    for origins, marker in enumerate("sv^Do*", 1):
        budgets, areas = zip(*(each[1:] for each in points if each[0] == origins))
        axes.plot(budgets, areas, marker, markersize=4, label=f"{origins} origin{'s' * (origins > 1)}")
    _save(axes, path)
