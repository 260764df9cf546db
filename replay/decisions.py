"""Deciding a claim: search for a proof, have it judged, and say what to do about an OPEN."""

import shlex
from fractions import Fraction
from time import perf_counter

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from upheld.ledger.errors import AmbiguousTruth, Refused
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Reason, Receipt, Verdict
from upheld.projections.audits.acquisition import channels_read, wanting
from upheld.projections.audits.evidence import groups_of
from upheld.projections.audits.funded import EXTERNAL, AuditView
from upheld.projections.regions.judge import METHOD, judge, scope_for
from upheld.projections.regions.parts import parts_of
from upheld.projections.regions.scope import Scope
from upheld.projections.search.forecasts import labels_needed
from upheld.projections.search.proofs import find_proof
from upheld.projections.state import State
from upheld.replay.wording import Readable, columns, counted, listed, printable, range_text, rounded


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


def scope_of_claim(state: State, claim: Claim) -> Scope | None:
    """None where the claim takes a mean over no subjects."""
    parts = parts_of(state, claim)
    return None if parts is None else scope_for(state, claim, parts)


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
        reasons = found.reasons + (_obstacles(state, claim) if "undecided" in found.reasons else ())
        return Receipt(
            name,
            revision,
            0,
            b"",
            found.verdict,
            found.low,
            found.high,
            reasons,
            found.premises,
            found.audits,
            (),
            METHOD,
            proof,
        )

    receipt = state.remember("receipts", name, (revision, state.evidence_position, state.risk_left), solve, most=4096)
    return replace(receipt, position=state.position, head=state.head, forks=state.forks)


def _obstacles(state: State, claim: Claim) -> tuple[Reason, ...]:
    scope = scope_of_claim(state, claim)
    assert scope is not None
    has_gaps = any(state.observations(name).unavailable.any() for name in channels_read(scope.groups))
    if has_gaps and not wanting(state, scope.groups, np.flatnonzero(scope.subjects)).any():
        return ("no-access",)
    return () if state.risk_left or _latest_audit(state, claim) else ("no-budget",)


def _latest_audit(state: State, claim: Claim) -> AuditView | None:
    """The last audit of the claim, as its population stands, that still awaits something."""
    size, declared = state.populations[claim.population].size, state.claims[claim.name].position
    for audit in reversed(state.audits.values()):
        design = audit.definition
        is_current = design.claim == claim.name and design.size == size and audit.position > declared
        if is_current and state.is_active(audit) and audit.attested is None:
            if (
                len(audit.drawn) < audit.frame_size
                or wanting(state, groups_of(state, audit), audit.drawn, design.name).any()
            ):
                return audit
    return None


def describe(state: State, receipt: Receipt, advise: bool = True) -> Decision:
    """A receipt as users see it. With `advise`, the state must be the one it was decided on."""
    claim = state.claims[receipt.claim].definition
    step, labels = _next_step(state, claim, receipt) if advise and receipt.verdict == "OPEN" else (None, None)
    return Decision(
        claim.name,
        receipt.verdict,
        receipt.low,
        receipt.high,
        claim.threshold,
        receipt.reasons,
        receipt.premises,
        receipt.audits,
        receipt.position,
        claim.text,
        claim.operator,
        receipt.revision,
        receipt.forks,
        step,
        labels,
    )


def _next_step(state: State, claim: Claim, receipt: Receipt) -> tuple[str, int | None]:
    name, scope = shlex.quote(claim.name), scope_of_claim(state, claim)
    if "conflict" in receipt.reasons:
        return f"`upheld explain {name}` names the evidence that cannot all be true; retract or revoke some of it", None
    if "unqualified" in receipt.reasons:
        return f"declare or restore {listed(each for each in claim.requires if not state.supports([each]))}", None
    if scope is None or not scope.region().varies.any():
        return "its mean is over no subjects; add subjects, or change the claim", None
    if "no-access" in receipt.reasons:
        return "every missing value is recorded as unavailable; only new observations can decide it", None
    audit, labels = _latest_audit(state, claim), None
    if receipt.low is not None and receipt.high is not None:
        labels = labels_needed(scope, claim, receipt.low, receipt.high, audit)
    estimate = f" (estimate: {counted(labels, 'more label')})" if labels else ""
    if "no-budget" in receipt.reasons:
        return f"the risk budget is spent, but observing the unknown subjects costs no risk{estimate}", labels
    if audit is None:
        return f"`upheld audit {name}`, then draw and label{estimate}", labels
    audit_name = shlex.quote(audit.definition.name)
    if audit.definition.method == EXTERNAL:
        return f"`upheld attest {audit_name} --low L --high H`", None
    if audit.seed is None:
        return f"get the committed seed, then `upheld seed {audit_name} VALUE`", labels
    return f"`upheld draw {audit_name} -n {labels or 100}` and label them{estimate}", labels
