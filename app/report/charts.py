"""A claim's range at each step, against its threshold, as SVG. Charts hold numbers and fixed words, no user's text."""

import io
import re
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from upheld.ledger.columns import Array
from upheld.replay.entries import Entry
from upheld.replay.timeline import spread
from upheld.replay.wording import rounded
from upheld.report.steps import Standing, Steps

LEFT, WIDTH = 0.07, 0.915
"""Where the steps lie across a chart, so that the page can put its cursor on one."""

_INK, _GREY, _BAND, _EDGE = "#1b2430", "#566070", "#d3e2f2", "#27588f"
_VERDICTS = {"ADMIT": ("#17663f", "white"), "OPEN": ("#fdf0cf", "#6b4700"), "REFUTE": ("#a32222", "white")}
_MARKS = {"revoke": "v", "retract": "v", "restore": "^"}
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 8.5,
    "axes.edgecolor": "#aab2bd",
    "xtick.color": _GREY,
    "ytick.color": _GREY,
}
_LARGEST = Fraction(10**300)


def chart(steps: Steps, claim: str, number: int) -> Markup:
    """`number` keeps the ids of this chart apart from those of the page's others."""
    standings = steps.standings[claim]
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": str(number)}]):
        figure = Figure(figsize=(10, 2.05))
        axes, strip = figure.add_axes((LEFT, 0.29, WIDTH, 0.6)), figure.add_axes((LEFT, 0.175, WIDTH, 0.09))
        for each in (axes, strip):
            each.set(xlim=(0, len(standings)), xticks=[])
        _draw_range(axes, standings)
        _draw_edits(axes, steps)
        _draw_verdicts(strip, standings)
        _label_steps(strip, steps.entries)
        figure.savefig(drawn := io.StringIO(), format="svg", transparent=True)
    body = drawn.getvalue().partition("</metadata>")[2]
    body = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?', "", body)
    body = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+(?=[^<>]*>)", r"\1", body))
    return Markup('<svg viewBox="0 0 720 147.6" aria-hidden="true">') + Markup(body)


def _floats(values: Sequence[Fraction | None]) -> Array:
    return np.array([np.nan if each is None else float(max(-_LARGEST, min(each, _LARGEST))) for each in values])


def _frame(lows: Array, highs: Array, thresholds: Array) -> tuple[float, float]:
    """Where some ranges are far narrower than the widest, they fill the frame, and the wide ones run out of it."""
    widths = highs - lows
    narrow = widths <= np.nanmax([0, *widths]) / 3
    whole = np.concatenate([lows, highs, thresholds])
    near = np.concatenate([lows[narrow], highs[narrow], thresholds])
    least, most, reach = np.nanmin(whole), np.nanmax(whole), np.nanmax(near) - np.nanmin(near)
    if reach:
        least, most = max(least, np.nanmin(near) - reach), min(most, np.nanmax(near) + reach)
    margin = (most - least) * 0.07 or abs(most) * 0.1 or 1
    return least - margin, most + margin


def _draw_range(axes: Axes, standings: Sequence[Standing | None]) -> None:
    ends = [(each.outcome.low, each.outcome.high) if each else (None, None) for each in standings]
    lows, highs = map(_floats, zip(*ends))
    thresholds = _floats([each.threshold if each else None for each in standings])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.locator_params(axis="y", nbins=4)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y", color="#e6e9ed", linewidth=0.6)
    axes.set_axisbelow(True)
    if not any(standings):
        return
    bottom, top = _frame(lows, highs, thresholds)
    axes.set_ylim(bottom, top)
    across = np.repeat(np.arange(len(standings) + 1), 2)[1:-1]
    shown = [np.repeat(np.clip(each, 2 * bottom - top, 2 * top - bottom), 2) for each in (lows, highs)]
    axes.fill_between(across, shown[0], shown[1], facecolor=_BAND, edgecolor=_EDGE, linewidth=1.1)
    axes.plot(across, np.repeat(thresholds, 2), color=_INK, linewidth=1.2, dashes=(4, 2.5))
    for side, beyond, height, sign in ((0, lows < bottom, 0.04, "↓"), (1, highs > top, 0.87, "↑")):
        for end, start, stop in _runs([each[side] if out else None for each, out in zip(ends, beyond)]):
            if isinstance(end, Fraction) and stop - start >= len(standings) / 25:
                text = f"{sign} to {rounded(end, 2 * side - 1, 3)}"[:16]
                axes.text(
                    (start + stop) / 2, height, text, transform=axes.get_xaxis_transform(), ha="center", color=_EDGE
                )


def _runs(values: Sequence[object]) -> list[tuple[object, int, int]]:
    runs = [(value, [at for at, _ in run]) for value, run in groupby(enumerate(values), lambda each: each[1])]
    return [(value, places[0], places[-1] + 1) for value, places in runs]


def _draw_edits(axes: Axes, steps: Steps) -> None:
    """An edit is marked where the first step that includes it begins. A mark is labelled if there is room."""
    positions, above = steps.positions, axes.get_xaxis_transform()
    by_step = {bisect_left(positions, edit.position): edit for edit in steps.edits}
    axes.vlines(list(by_step), 0, 1, transform=above, color=_INK, linewidth=0.6)
    for mark in ("v", "^", "D"):
        places = [step for step, edit in by_step.items() if _MARKS.get(edit.kind, "D") == mark]
        axes.plot(places, [1.07] * len(places), mark, transform=above, color=_INK, markersize=5, clip_on=False)
    for before, (step, edit) in zip([0, *by_step], by_step.items()):
        if step - before >= len(positions) / 6:
            label = f"{edit.kind}, event {edit.position:,}"
            axes.annotate(label, (step, 1.07), (-6, 0), above, "offset points", ha="right", va="center", color=_INK)


def _draw_verdicts(strip: Axes, standings: Sequence[Standing | None]) -> None:
    strip.set(ylim=(0, 1), yticks=[], frame_on=False)
    for verdict, start, stop in _runs([each and each.outcome.verdict for each in standings]):
        if isinstance(verdict, str):
            fill, ink = _VERDICTS[verdict]
            strip.axvspan(start, stop, facecolor=fill, edgecolor="white", linewidth=1)
            word = verdict if stop - start >= len(standings) / 15 else verdict[0]
            strip.text((start + stop) / 2, 0.45, word, ha="center", va="center", color=ink, weight="bold", size=7.5)


def _label_steps(strip: Axes, entries: list[Entry]) -> None:
    clock = "%H:%M:%S" if entries[0].time.date() == entries[-1].time.date() else "%Y-%m-%d"
    for step in spread(range(len(entries)), 7):
        entry, is_last = entries[step], step + 1 == len(entries)
        label = f"event {entry.position:,}\n{entry.time:{clock}}"
        is_tight = is_last and len(entries) > 12
        strip.text(
            step + (1 if is_tight else 0.5),
            -0.25,
            label,
            ha="right" if is_tight else "center",
            va="top",
            color=_GREY,
            size=7.5,
        )
