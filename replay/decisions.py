"""Deciding a claim: search for a proof, and have it judged."""

from fractions import Fraction
from time import perf_counter

from msgspec import Struct
from msgspec.structs import replace

from upheld.ledger.errors import AmbiguousTruth, Refused
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Reason, Receipt, Verdict
from upheld.projections.regions.judge import METHOD, judge
from upheld.projections.search.proofs import find_proof
from upheld.projections.state import State
from upheld.replay.advice import next_step, obstacles
from upheld.replay.wording import Readable, columns, listed, printable, range_text, rounded


class Cost(Struct):
    """What some work took, each resource apart."""

    labels: int = 0
    search_seconds: float = 0.0
    check_seconds: float = 0.0
    storage_bytes: int = 0


class Decision(Struct, Readable, frozen=True):
    """A claim's verdict. `low` and `high` bound its left side. `labels_estimate` is a forecast, not a promise.

    `event` is the position of its receipt, if recorded, and `cost` what `resolve` spent on it.
    """

    claim: str
    verdict: Verdict
    low: Fraction | None
    high: Fraction | None
    threshold: Fraction
    reasons: tuple[Reason, ...]
    premises: tuple[str, ...]
    audits: tuple[str, ...]
    position: int
    that: str
    operator: str
    revision: int
    forks: tuple[int, ...]
    next_step: str | None = None
    labels_estimate: int | None = None
    event: int | None = None
    cost: Cost | None = None

    def __bool__(self) -> bool:
        raise AmbiguousTruth('a decision is neither true nor false; compare its verdict: decision.verdict == "ADMIT"')

    def __str__(self) -> str:
        return decisions_text([self])


def decisions_text(decisions: list[Decision]) -> str:
    rows = [
        (
            each.claim,
            each.verdict,
            range_text(each.low, each.high),
            f"{each.operator} {rounded(each.threshold, digits=9)}",
            _basis(each),
        )
        for each in decisions
    ]
    lines = []
    for line, each in zip(columns(rows).split("\n"), decisions):
        lines += [line, f"  next: {printable(each.next_step)}"] if each.next_step else [line]
    return "\n".join(lines)


def _basis(decision: Decision) -> str:
    audits = f"audit {listed(decision.audits, 3)}" if decision.audits else ""
    premises = f"trusting {listed(decision.premises, 3)}" if decision.premises else ""
    forks = f"after a fork at event {decision.forks[-1]}" if decision.forks else ""
    return "; ".join(filter(None, [", ".join(decision.reasons), audits, premises, forks]))


def claim_in_use(state: State, name: str) -> Claim:
    view = state.claim(name)
    if view.retired:
        raise Refused(f"claim {name!r} is retired; read it with --as-of, or declare it again")
    return view.definition


def decide(state: State, name: str, cost: Cost | None = None) -> Receipt:
    """The receipt that recording the claim's decision now would append."""
    claim, revision = claim_in_use(state, name), state.claims[name].revision

    def solve() -> Receipt:
        started = perf_counter()
        proof = find_proof(state, claim)
        searched = perf_counter()
        found = judge(state, claim, proof)
        if cost is not None:
            cost.search_seconds += searched - started
            cost.check_seconds += perf_counter() - searched
        reasons = found.reasons + (obstacles(state, claim) if "undecided" in found.reasons else ())
        fields = found._replace(reasons=reasons)._asdict()
        return Receipt(name, revision, position=0, head=b"", forks=(), method=METHOD, proof=proof, **fields)

    receipt = state.remember("receipts", name, (revision, state.evidence_position, state.risk_left), solve, most=4096)
    return replace(receipt, position=state.position, head=state.head, forks=state.forks)


def describe(state: State, receipt: Receipt) -> Decision:
    """A receipt as users see it. The state must be the one it was decided on."""
    claim = state.claims[receipt.claim].definition
    step, labels = next_step(state, claim, receipt) if receipt.verdict == "OPEN" else (None, None)
    return Decision(
        claim=claim.name,
        verdict=receipt.verdict,
        low=receipt.low,
        high=receipt.high,
        threshold=claim.threshold,
        reasons=receipt.reasons,
        premises=receipt.premises,
        audits=receipt.audits,
        position=receipt.position,
        that=claim.text,
        operator=claim.operator,
        revision=receipt.revision,
        forks=receipt.forks,
        next_step=step,
        labels_estimate=labels,
    )
