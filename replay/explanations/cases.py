"""A recorded case's explanation: its origins, what each kept, and how near it stood to another answer."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from upheld.ledger.columns import Array
from upheld.ledger.errors import Refused
from upheld.projections.gates.batch import EVIDENCE, VALUES
from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.responses import Decided
from upheld.projections.gates.view import Answer
from upheld.projections.state import State
from upheld.replay.cases import Recorded, cases_named
from upheld.replay.hindsight import fused_after, later_edits
from upheld.replay.history import History
from upheld.replay.wording import Readable, counted, listed, sections

_RULES = {
    "validity": "an opinion is malformed",
    "score": "the score or the posterior is under its threshold",
    "requires": "a required claim or monitor does not hold",
    "origins": "too few complete origins back the action with every member",
    "dissent": "a rival action could match it, if each origin spoke as strongly as any member did or might have",
    "eligibility": "too few outputs were observed",
    "command": "the evidence is stale, or is for another command",
    "risk-support": "a confident instruction has no risk opinion beside it",
    "unanimity": "all sources agree, but from too few origins",
    "component-count": "the sources that agree have too few origins",
    "cross-role": "the agreement does not span the required roles in separate origins",
    "target-identity": "the target is not named, or is not the current one",
    "positive-change": "the score has no earlier one to compare with, or has not risen",
}


class Origin(Struct, frozen=True):
    """`offered` is the evidence of all its outputs together. It kept `budget`, the least that any gave each action."""

    sources: list[str]
    outputs: int
    supporting: int
    offered: float
    budget: dict[str, float]
    unobserved: dict[str, str]


class CaseExplanation(Struct, Readable, frozen=True):
    """The action stays while the evidence moves by less than `action_margin`, summed over origins and actions, and the
    score stays on its side of the threshold within `score_margin`. `today` is the response under today's provenance.
    """

    gate: str
    case: str
    event: int
    response: Answer
    action: str
    score: float
    budget: dict[str, float]
    posterior: dict[str, float]
    origins: list[list[str]]
    rule: str | None
    kept: list[Origin]
    supporting_outputs: int
    supporting_origins: int
    action_margin: float
    score_margin: float
    malformed: list[str]
    unmet: tuple[str, ...]
    receipts: tuple[int, ...]
    today: Answer

    def __str__(self) -> str:
        offered, kept = sum(each.offered for each in self.kept), sum(self.budget.values())
        failed = f"{self.rule}: {_RULES[self.rule]}" if self.rule else "none"
        facts = [
            ("action", f"{self.action}, posterior {self.posterior[self.action]:.3f}, score {self.score:.3f}"),
            ("first rule that failed", failed),
        ]
        facts += [("malformed", each) for each in self.malformed]
        if self.unmet:
            facts.append(("unmet", listed(self.unmet)))
        if self.receipts:
            facts.append(("receipts cited", f"event {listed(map(str, self.receipts))}"))
        if self.today != self.response:
            facts.append(("with today's premises and provenance", self.today))
        parts: dict[str, Sequence[Sequence[str]]] = {
            f"case {self.case} of {self.gate} got {self.response} at event {self.event}": facts,
            "Origins": [
                (
                    listed(each.sources),
                    f"kept {sum(each.budget.values()):.3g} of {each.offered:.3g}",
                    f"{each.budget[self.action]:.3g} for {self.action}",
                    listed(map(" is ".join, each.unobserved.items())) if each.unobserved else "",
                )
                for each in self.kept
            ],
            "Repetition added nothing": [
                (
                    f"the action has the support of {counted(self.supporting_outputs, 'output')}, "
                    f"from {counted(self.supporting_origins, 'origin')}",
                ),
                (f"the budget is {kept:.4g}; counting every output would have made it {offered:.4g}",),
            ],
            "Evidence may move by less than": [
                (f"{self.action_margin:.3g}", "before the action could change"),
                (f"{self.score_margin:.3g}", "before the score could cross the threshold"),
            ],
        }
        return sections(parts)


def _origins(fusion: Fusion) -> list[Origin]:
    layout, unit, found = fusion.layout, fusion.policy.float_unit, []
    troubles = np.select([fusion.malformed, layout.revoked, fusion.missing], ["malformed", "revoked", "missing"], "")
    for origin, (start, stop) in enumerate(pairwise([*layout.origin_slots.tolist(), len(layout.sources)])):
        names, slots = [layout.names[each] for each in layout.sources[start:stop]], slice(start, stop)
        if any(names):  # A case without opinions has one nameless slot.
            found.append(
                Origin(
                    sources=sorted(set(names)),
                    outputs=int(fusion.observed[slots].sum()),
                    supporting=int(fusion.supporting[slots].sum()),
                    offered=float(fusion.evidence[:, slots].sum() / unit),
                    budget=dict(zip(fusion.policy.gate.actions, (fusion.kept[:, origin] / unit).tolist())),
                    unobserved={name: str(trouble) for name, trouble in zip(names, troubles[slots]) if trouble},
                )
            )
    return sorted(found, key=lambda each: each.sources)


def _fault(fusion: Fusion, slot: int) -> str:
    """What is wrong with a malformed opinion."""
    layout, batch = fusion.layout, fusion.batch
    source, opinion = layout.names[layout.sources[slot]], int(layout.opinions[slot])
    numbers, scale = batch.numbers[:, opinion], layout.scales[0, slot]
    if layout.stray[slot]:
        return f"{source} is not declared, and shares no parent with a source that is"
    if opinion in batch.verbatim:
        return f"{source} gave {batch.verbatim[opinion][:200]}, not one p, vote or evidence over the gate's actions"
    if not (numbers.min() >= 0 and numbers.max() < np.inf):
        return f"{source} gave a number that is negative or not finite"
    if batch.forms[opinion] == EVIDENCE:
        return f"{source} gave evidence {numbers[VALUES].max():g}, above its scale of {scale:g}"
    return f"{source} gave a p that sums to {numbers[VALUES].sum():.7g}; it must sum to 1 within 0.000001"


def _margins(fusion: Fusion) -> tuple[float, float]:
    """PACT's Corollary 3, solved for the movement. The total after it is at least the total now, less the movement."""
    policy, masses = fusion.policy, np.sort((fusion.budget + fusion.policy.float_prior)[:, 0])
    strength, total = policy.float_strength, float(masses.sum())
    gap = abs(1 - strength / total - float(policy.gate.threshold))
    movements: Array = np.array([(masses[-1] - masses[-2]) / 2, gap * total**2 / (strength + gap * total)])
    return tuple((movements / policy.float_unit).tolist())


def explain_recorded(state: State, recorded: Recorded) -> CaseExplanation:
    """For a single case."""
    gate, event = recorded.policy.gate, int(recorded.events[0])
    fusion = Fusion(recorded.policy, recorded.batch)
    response, kept = Decided(fusion, recorded.rules).response(0), _origins(fusion)
    today = fused_after(recorded, later_edits(state, state.gates[gate.name], recorded))[1]
    action_margin, score_margin = _margins(fusion)
    return CaseExplanation(
        gate=gate.name,
        event=event,
        kept=kept,
        supporting_outputs=sum(each.supporting for each in kept),
        supporting_origins=sum(each.supporting > 0 for each in kept),
        action_margin=action_margin,
        score_margin=score_margin,
        malformed=[_fault(fusion, slot) for slot in np.flatnonzero(fusion.malformed).tolist()],
        unmet=recorded.unmet,
        receipts=recorded.receipts[event],
        today=recorded.policy.answers[today[0]],
        **asdict(response),
    )


def explain_case(history: History, state: State, gate: str, case: str) -> CaseExplanation:
    for recorded in cases_named(history, state, gate, [case.strip()]):
        return explain_recorded(state, recorded)
    raise Refused(f"gate {gate!r} has recorded no case {case!r}; `upheld view cases` lists them")
