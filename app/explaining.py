"""Why a verdict holds, how it came to, and what a change has undone or would undo."""

from __future__ import annotations

from typing import TYPE_CHECKING

from upheld.arguments import Location, When, whole_number
from upheld.handle import Handle
from upheld.ledger.errors import InputError, Refused
from upheld.projections.state import lookup
from upheld.replay.decisions import claim_in_use

if TYPE_CHECKING:  # Each method imports what it needs, so that other commands start sooner.
    from upheld.monitoring import MonitorReading
    from upheld.projections.search.model import Model
    from upheld.replay.comparison import Changes
    from upheld.replay.explanations.cases import CaseExplanation
    from upheld.replay.explanations.claims import ClaimExplanation
    from upheld.replay.explanations.events import Difference, EventExplanation
    from upheld.replay.tables import ViewTable
    from upheld.replay.timeline import Points

MOST_POSITIONS = 2000


class Explaining(Handle):
    def explain(
        self,
        claim: str | None = None,
        *,
        gate: str | None = None,
        case: str | None = None,
        event: int | None = None,
        worlds: Location | None = None,
        force: bool = False,
    ) -> ClaimExplanation | MonitorReading | CaseExplanation | EventExplanation:
        """Explain a claim or monitor, a gate's case, or an event. `worlds` names a table for an OPEN claim's worlds."""
        from upheld.monitoring import read_monitor
        from upheld.replay.explanations import cases, claims, events

        if sum(each is not None for each in (claim, gate, event)) != 1 or (gate is None) != (case is None):
            raise InputError("name a claim or monitor, or give --gate with --case, or give --event")
        with self._reading() as state:
            if worlds is not None and claim not in state.claims:
                raise InputError("--worlds goes with a claim; name one")
            if event is not None:
                return events.explain_event(self._history, state, self._position_of(whole_number(event, "--event", 1)))
            if claim is None:
                return cases.explain_case(self._history, state, str(gate), str(case))
            lookup({**state.claims, **state.monitors}, claim, "claim or monitor")
            if claim in state.monitors:
                return read_monitor(state, claim)
            explanation, found = claims.explain_claim(self._history, state, claim)
            if worlds is not None:
                from upheld.tables import write_table

                if not found:
                    raise Refused(f"only an undecided claim has two worlds, and {claim!r} has none; leave out --worlds")
                write_table(worlds, claims.world_columns(self._history, state, claim, found), force)
            return explanation

    def impact(self, *, output: Location | None = None, force: bool = False) -> Changes:
        """The recorded verdicts and responses that today's premises, retractions and provenance no longer support.

        `output` names a table for them.
        """
        from upheld.replay.comparison import impact

        with self._reading() as state:
            changes = impact(self._history, state)
        if output is not None:
            from upheld.tables import write_table

            write_table(output, changes.columns(), force)
        return changes

    def diff(self, a: When, b: When | None = None) -> Difference:
        """What changed from one position or time to another, which is now by default."""
        from upheld.replay.explanations.events import difference

        with self._history.lock:
            return difference(self._history, self._command_end(a), self.position if b is None else self._command_end(b))

    def history(self, claim: str, *, most: int = MOST_POSITIONS) -> Points:
        """A claim's range and verdict at each change. Of a longer history, `most` positions are examined."""
        from upheld.replay.timeline import claim_history

        with self._reading() as state:
            state.claim(claim)
            return claim_history(self._history, state.position, [claim], whole_number(most, "--most", 4))[claim]

    def view(
        self, name: str, *, of: str | None = None, output: Location | None = None, force: bool = False
    ) -> ViewTable:
        """A table of observations, premises, audits, draws, budget, decisions or cases. `of` picks one name's rows."""
        from upheld.replay.tables import view_table

        with self._reading() as state:
            table = view_table(self._history, state, name, of)
        if output is not None:
            from upheld.tables import write_table

            write_table(output, table, force)
        return table

    def model(self, *statistics: str) -> Model:
        """The region as a cvxpy model. Each statistic is a claim's name, or a left side such as "mean(x)"."""
        from upheld.projections.search.model import Model
        from upheld.projections.statements import parse_claim

        with self._reading() as state:
            claims = {
                each: claim_in_use(state, each)
                if each in state.claims
                else parse_claim(state, each, f"{each} <= 0", (), None)
                for each in statistics
            }
            return Model(state, claims)
