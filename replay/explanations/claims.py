"""A claim's explanation, as data and as a screen."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np
from msgspec import Struct

from upheld.ledger.columns import Array
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Reason, Verdict
from upheld.projections.regions.judge import scope_of_claim, verdict_on
from upheld.projections.search.worlds import World, search_for
from upheld.projections.state import State
from upheld.replay.decisions import claim_in_use, decide, describe
from upheld.replay.explanations.grounds import End, Evidence, Lost, Trust, conflict_in, end_of, lost_by, trust_in
from upheld.replay.history import History
from upheld.replay.ids import subject_names
from upheld.replay.wording import Readable, counted, range_text, rounded, sections, when

_EXAMPLES, _CANDIDATES = 3, 5000


class Possibility(Struct, frozen=True):
    """A value for every subject that fits all the evidence. A relaxed one splits some subjects between values.

    `examples` gives its values for a few subjects on which the two worlds differ.
    """

    verdict: Verdict
    value: Fraction
    relaxed: bool
    examples: dict[str, dict[str, str]]


class ClaimExplanation(Struct, Readable, frozen=True):
    claim: str
    that: str
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    threshold: Fraction
    reasons: tuple[Reason, ...]
    premises: tuple[str, ...]
    audits: tuple[str, ...]
    position: int
    subjects: int
    lower: End | None
    upper: End | None
    trust: list[Trust]
    lost: list[Lost]
    conflict: list[Evidence]
    worlds: list[Possibility]
    next_step: str | None
    labels_estimate: int | None

    @property
    def pivotal(self) -> list[str]:
        """The premises that would each change the verdict if revoked."""
        return [each.premise for each in self.trust if each.pivotal]

    def __str__(self) -> str:
        reasons = f" ({', '.join(self.reasons)})" * bool(self.reasons)
        heading = f"{self.claim} is {self.verdict}{reasons} at position {self.position}"
        parts: dict[str, Sequence[Sequence[str]]] = {
            heading: [("claimed", self.that), ("left side", range_text(self.low, self.high))]
        }
        for word, sign, end in (("least", -1, self.lower), ("most", 1, self.upper)):
            if end:
                domains = [("the channels' domains alone",)]
                parts[f"It is at {word} {rounded(end.value, sign)} because of"] = _rows(end.evidence) or domains
        parts["These cannot all be true"] = _rows(self.conflict)
        parts["Taken on trust"] = [
            (
                each.premise,
                f"{each.if_revoked} without it" if each.pivotal else "same verdict without it",
                each.statement,
            )
            for each in sorted(self.trust, key=lambda each: not each.pivotal)
        ]
        parts["Lost"] = [
            (
                f"{each.kind} {each.name}",
                each.detail,
                f"{each.actor}, {when(each.time)}, event {each.position}: {each.reason}",
            )
            for each in reversed(self.lost)
        ]
        parts["Worlds that fit all the evidence"] = [
            (
                f"the claim {'holds' if each.verdict == 'ADMIT' else 'fails'} at {rounded(each.value)}"
                + " (relaxed)" * each.relaxed,
                "; ".join(
                    f"{name}: {', '.join(map('='.join, values.items()))}" for name, values in each.examples.items()
                ),
            )
            for each in self.worlds
        ]
        restoring = [each for each in self.lost if each.if_restored not in (None, "OPEN")]
        parts["Next"] = [(self.next_step,)] if self.next_step else []
        parts["Or, at no label"] = [
            (f"restoring {each.name}, if it is sound after all, gives {each.if_restored}",) for each in restoring
        ]
        scope = f"A claim covers the {counted(self.subjects, 'subject')} on record. A monitor watches later ones."
        return f"{sections(parts)}\n{scope}"


def _rows(evidence: Iterable[Evidence]) -> list[tuple[str, str]]:
    return [(f"{each.kind} {each.name}", each.detail) for each in evidence]


def explain_claim(history: History, state: State, name: str) -> tuple[ClaimExplanation, list[World]]:
    """Also gives the worlds in full."""
    claim, receipt = claim_in_use(state, name), decide(state, name)
    decision, scope = describe(state, receipt), scope_of_claim(state, claim)
    lower = upper = None
    if scope and receipt.low is not None:
        lower, upper = (end_of(state, claim, scope, receipt, side) for side in (False, True))
    conflict = conflict_in(history, state, claim, scope, receipt) if scope and "conflict" in receipt.reasons else []
    search = search_for(state, claim) if "undecided" in receipt.reasons else None
    worlds = [world for sign in (-1, 1) if search and (world := search.world(sign))]
    contested = search.contested() if search and worlds else np.zeros(0)
    explanation = ClaimExplanation(
        claim=name,
        that=claim.text,
        verdict=receipt.verdict,
        low=receipt.low,
        high=receipt.high,
        threshold=claim.threshold,
        reasons=receipt.reasons,
        premises=receipt.premises,
        audits=receipt.audits,
        position=state.position,
        subjects=state.populations[claim.population].size,
        lower=lower,
        upper=upper,
        trust=trust_in(state, scope, receipt),
        lost=lost_by(state, claim, scope, receipt.verdict),
        conflict=conflict,
        worlds=_possibilities(history, state, claim, worlds, contested),
        next_step="retract or revoke some of what cannot all be true" if conflict else decision.next_step,
        labels_estimate=decision.labels_estimate,
    )
    return explanation, worlds


def _possibilities(
    history: History, state: State, claim: Claim, worlds: list[World], contested: Array
) -> list[Possibility]:
    candidates = (candidates := np.flatnonzero(contested))[:: 1 + len(candidates) // _CANDIDATES]
    values = [world.columns(candidates) for world in worlds]
    rows = [list(zip(*each.values())) for each in values]
    shown = [at for at, said in enumerate(zip(*rows)) if len(set(said)) == len(worlds)][:_EXAMPLES]
    ids = subject_names(history, claim.population, state.populations[claim.population].id_events, candidates[shown])
    found = []
    for world, columns in zip(worlds, values):
        examples = {name: {channel: cells[at] for channel, cells in columns.items()} for at, name in zip(shown, ids)}
        found.append(Possibility(verdict_on(claim, world.value, world.value), world.value, world.relaxed, examples))
    return found


def world_columns(history: History, state: State, name: str, worlds: list[World]) -> dict[str, list[str]]:
    """A row a subject, and for each channel a column for the world where the claim holds, and one where it fails."""
    claim = state.claims[name].definition
    population = state.populations[claim.population]
    everyone = np.arange(population.size)
    found = {"id": subject_names(history, claim.population, population.id_events, everyone)}
    for world in worlds:
        side = "holds" if verdict_on(claim, world.value, world.value) == "ADMIT" else "fails"
        found |= {f"{side}.{channel}": cells for channel, cells in world.columns(everyone).items()}
    return found
