"""What stands in the way of an OPEN claim, and what to do about it."""

import shlex

import numpy as np

from upheld.ledger.events import Claim
from upheld.ledger.receipts import Reason, Receipt
from upheld.projections.audits.acquisition import channels_read, wanting
from upheld.projections.audits.evidence import groups_of
from upheld.projections.audits.funded import EXTERNAL, AuditView
from upheld.projections.regions.judge import scope_of_claim
from upheld.projections.search.forecasts import labels_needed
from upheld.projections.state import State
from upheld.replay.wording import counted, listed


def obstacles(state: State, claim: Claim) -> tuple[Reason, ...]:
    """What keeps an undecided claim from being audited further."""
    scope = scope_of_claim(state, claim)
    assert scope is not None
    has_gaps = any(state.observations(name).unavailable.any() for name in channels_read(scope.groups))
    if has_gaps and not wanting(state, scope.groups, np.flatnonzero(scope.subjects)).any():
        return ("no-access",)
    return () if state.risk_left or latest_audit(state, claim) else ("no-budget",)


def latest_audit(state: State, claim: Claim) -> AuditView | None:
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


def next_step(state: State, claim: Claim, receipt: Receipt) -> tuple[str, int | None]:
    """What to do, and a forecast of the labels that it will take."""
    name, scope = shlex.quote(claim.name), scope_of_claim(state, claim)
    if "conflict" in receipt.reasons:
        return f"`upheld explain {name}` names the evidence that cannot all be true; retract or revoke some of it", None
    if "unqualified" in receipt.reasons:
        return f"declare or restore {listed(each for each in claim.requires if not state.supports([each]))}", None
    if scope is None or not scope.region().varies.any():
        return "its mean is over no subjects; add subjects, or change the claim", None
    if "no-access" in receipt.reasons:
        return "every missing value is recorded as unavailable; only new observations can decide it", None
    audit, labels = latest_audit(state, claim), None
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
    batch = labels or 100
    if drawn := len(audit.drawn):  # A forecast errs, so a round neither crawls nor risks many needless labels.
        batch = min(max(batch, drawn // 10), max(200, 2 * drawn))
    return f"`upheld draw {audit_name} -n {batch}` and label them{estimate}", labels
