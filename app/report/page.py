"""Gathering what the page shows, and filling in its template."""

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from upheld.projections.state import State
from upheld.replay import wording
from upheld.replay.comparison import blame_text, impact
from upheld.replay.history import History
from upheld.replay.status import status_of
from upheld.replay.verify import Verification
from upheld.replay.withdrawals import outcome_of
from upheld.report import charts
from upheld.report.layout import lay_out
from upheld.report.responses import answered
from upheld.report.steps import walk
from upheld.report.tracks import Track
from upheld.signing import current_key

MOST_CHARTS, MOST_GATES, MOST_ROWS, MOST_CHARACTERS = 12, 12, 60, 400


def _text(value: object) -> object:
    """Every value that the template prints passes here, so that no user's text is endless or reorders the page."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return wording.printable(value[:MOST_CHARACTERS] + "…" * (len(value) > MOST_CHARACTERS))


def _changes(track: Track) -> list[tuple[int, str, object]]:
    return [(step, state, _text(text)) for step, state, text in track.changes]


def render(history: History, state: State, verification: Verification, checkpoint: str) -> str:
    outcomes = {name: outcome_of(state, name) for name, view in state.claims.items() if not view.retired}
    # Where not all fit, those that are not admitted matter most.
    ranked = sorted(
        state.claims,
        key=lambda name: ("REFUTE", "OPEN", "ADMIT", None).index(
            each.verdict if (each := outcomes.get(name)) else None
        ),
    )
    charted = [name for name in state.claims if name in ranked[:MOST_CHARTS]]
    steps = walk(history, state.position, charted)
    template, style, script = (
        (files("upheld.report") / name).read_text(encoding="utf-8") for name in ("page.html", "page.css", "page.js")
    )
    pages = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_text, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"changes": _changes, "blame": blame_text, "grouped": "{:,}".format}
    pages.filters |= {name: getattr(wording, name) for name in ("rounded", "when", "counted", "listed", "range_text")}
    return pages.from_string(template).render(
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        most=MOST_ROWS,
        status=status_of(state),
        claims={name: view.definition for name, view in state.claims.items()},
        outcomes=outcomes,
        verdicts=Counter(each.verdict for each in outcomes.values()),
        charts={name: charts.chart(steps, name, number) for number, name in enumerate(charted)},
        frame=(charts.LEFT, charts.WIDTH),
        uncharted=[name for name in ranked[MOST_CHARTS:] if name in outcomes],
        steps=steps,
        graph=lay_out(steps.graph),
        gates={name: answered(history, state, name) for name in list(state.gates)[:MOST_GATES]},
        undone=impact(history, state),
        verification=verification,
        key=str(current_key(state)),
        checkpoint=checkpoint.splitlines(),
    )
