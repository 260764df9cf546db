"""The plots of docs/validation.md."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from upheld import Decision

COLOURS = {"ADMIT": "#0072b2", "REFUTE": "#d55e00", "OPEN": "#888888"}


def _axes(names: list[str], label: str) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7.5, 1.2 + 0.33 * len(names)), layout="constrained").subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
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
    axes.set_xscale("log")
    axes.set_xticks([8, 16, 32, 64, 128, 256, 512], ["8", "16", "32", "64", "128", "256", "512"])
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
