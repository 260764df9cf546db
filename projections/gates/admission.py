"""Typed admission: which of a gate's ordered rules each fused case fails first."""

from collections.abc import Iterator
from fractions import Fraction
from typing import assert_never

import numpy as np

from upheld.ledger import rules
from upheld.ledger.columns import Array
from upheld.ledger.events import Context
from upheld.projections.gates.batch import CONFLICT, QUALITY
from upheld.projections.gates.context import is_set, number, spelled
from upheld.projections.gates.fusion import WHOLE, Fusion, scores


def first_failures(fusion: Fusion, unmet: bool | Array) -> Array:
    """The index of each case's first failing rule, or -1. `unmet` says whether a requirement does not hold."""
    ordered = fusion.policy.gate.rules
    first = np.full(len(fusion.actions), -1)
    for index in reversed(range(len(ordered))):
        first[fails(ordered[index], fusion, unmet)] = index
    return first


def fails_besides_threshold(fusion: Fusion, unmet: bool) -> Array:
    """The cases that no threshold would admit."""
    others = [fails(rule, fusion, unmet) for rule in fusion.policy.gate.rules if not isinstance(rule, rules.Score)]
    return np.asarray(np.any([*others, under_min_posterior(fusion, fusion.budget)], axis=0))


def fails(rule: rules.Rule, fusion: Fusion, unmet: bool | Array) -> Array:
    failed: Array
    match rule:
        case rules.Validity():
            failed = fusion.any_slot(fusion.malformed)
        case rules.Score():
            failed = fusion.total < fusion.policy.least_total
            if fusion.policy.gate.min_posterior:
                failed |= under_min_posterior(fusion, fusion.budget)
        case rules.Requires():
            failed = np.full(len(fusion.actions), unmet)
        case rules.Origins():
            failed = backing_origins(fusion) < fusion.policy.gate.min_origins
        case rules.Dissent():
            failed = _dissent(fusion)
        case rules.Eligibility():
            failed = np.add.reduceat(fusion.observed, fusion.layout.case_slots, dtype=np.int64) < rule.min_outputs
        case rules.Command():
            failed = _command(rule, fusion)
        case rules.RiskSupport():
            failed = _risk_support(rule, fusion)
        case rules.Unanimity() | rules.ComponentCount():
            corroborating = fusion.sum_origins(fusion.any_member(fusion.supporting) & fusion.complete)
            failed = _confident_agreement(rule, fusion) & (corroborating < rule.origins)
        case rules.CrossRole():
            failed = _confident_agreement(rule, fusion) & ~_across_roles(rule, fusion)
        case rules.TargetIdentity():
            failed = _target_identity(rule, fusion)
        case rules.PositiveChange():
            now = scores(fusion.policy, fusion.budget) if rule.key is None else _numbers(fusion, rule.key)
            failed = ~(now > _numbers(fusion, rule.reference))
        case _:
            assert_never(rule)
    return failed


def backing_origins(fusion: Fusion) -> Array:
    """How many origins have every member's evidence strictly greatest for the action. Zero evidence never is."""
    evidence = fusion.evidence
    own = evidence[fusion.actions[fusion.layout.cases], np.arange(evidence.shape[1])]
    doubting = (evidence >= own).sum(axis=0, dtype=np.int16) > 1
    return fusion.sum_origins(~fusion.any_member(doubting))


def _dissent(fusion: Fusion) -> Array:
    """Whether the action could lose if each origin spoke for its rivals as strongly as any member did, or might have.

    Further opinions and silence only lower the action's budget and raise these bounds, so they never pass this test
    where it failed. For that to cover the choice of action and `min_posterior`, both are tested at the bounds too.
    """
    policy, layout, chosen = fusion.policy, fusion.layout, fusion.chosen
    possible = fusion.evidence
    if not fusion.observed.all():
        possible = np.where(fusion.observed, possible, np.rint(layout.scales[1]).astype(np.int64))
    rivals = fusion.sum_origins(fusion.over_members(np.maximum, possible))
    worst = np.where(chosen, fusion.budget, rivals)
    failed = _reached(worst, chosen)
    if not policy.uniform:
        failed |= _reached(worst + policy.prior_units, chosen)
    if policy.gate.min_posterior:
        failed |= under_min_posterior(fusion, worst)
    return failed


def _reached(masses: Array, chosen: Array) -> Array:
    reached: Array = (masses >= (masses * chosen).sum(axis=0)).sum(axis=0, dtype=np.int16) > 1
    return reached


def under_min_posterior(fusion: Fusion, budget: Array) -> Array:
    """Floats settle the cases that are far from the bound, and rationals the rest."""
    policy, least = fusion.policy, fusion.policy.gate.min_posterior
    own, total = (budget * fusion.chosen).sum(axis=0), budget.sum(axis=0)
    gap = (own + policy.float_prior[fusion.actions, 0]) / (total + policy.float_strength) - float(least)
    under: Array = gap < 0
    near = np.flatnonzero(np.abs(gap) < 1e-12)
    if len(near):
        rows, kinds = np.unique(np.stack([fusion.actions, own, total])[:, near], axis=1, return_inverse=True)
        exact = [
            policy.prior[action] + part < least * (policy.strength + whole) for action, part, whole in rows.T.tolist()
        ]
        under[near] = np.array(exact)[kinds.ravel()]
    return under


def _at_least(values: Array, bound: Fraction) -> Array:
    return values >= round(bound * WHOLE)


def _attribute(fusion: Fusion, row: int) -> Array:
    rounded: Array = np.rint(np.minimum(fusion.numbers[row], 1) * WHOLE)
    return rounded


def _risk_support(rule: rules.RiskSupport, fusion: Fusion) -> Array:
    second, peak = np.sort(fusion.shares, axis=0)[-2:]
    confident = _at_least(peak, rule.peak) & _at_least(peak - second, rule.margin)
    confident &= _at_least(_attribute(fusion, QUALITY), rule.quality) & fusion.observed & fusion.has_role(rule.role)
    failed: Array = fusion.any_slot(confident) & ~fusion.any_slot(fusion.observed & fusion.has_role(rule.needs))
    return failed


def _confident_agreement(rule: rules.Corroboration, fusion: Fusion) -> Array:
    layout, supporting = fusion.layout, fusion.supporting
    confident = _at_least(fusion.shares.max(axis=0), rule.peak) & _at_least(_attribute(fusion, QUALITY), rule.quality)
    confident &= _attribute(fusion, CONFLICT) <= round(rule.conflict * WHOLE)
    members = np.sort((layout.cases * len(layout.names) + layout.sources)[supporting])
    distinct = members[np.diff(members, prepend=-1) > 0]
    supporters = np.bincount(distinct // len(layout.names), minlength=len(fusion.actions))
    agreed: Array = (supporters >= rule.supporters) & ~fusion.any_slot(supporting & ~confident)
    return agreed


def _across_roles(rule: rules.CrossRole, fusion: Fusion) -> Array:
    """Whether the role and a partner support the action from two different complete origins."""
    first, second = (
        fusion.any_member(fusion.supporting & fusion.has_role(*roles)) & fusion.complete
        for roles in ((rule.role,), rule.partners)
    )
    counts = fusion.sum_origins(np.stack([first, second, first | second]))
    across: Array = (counts[0] > 0) & (counts[1] > 0) & (counts[2] > 1)
    return across


def _contexts(fusion: Fusion, slots: Array) -> Iterator[tuple[int, Context, Context]]:
    """For each marked slot: its case, that case's context, and its opinion's."""
    batch, layout = fusion.batch, fusion.layout
    for case, opinion in zip(layout.cases[slots].tolist(), layout.opinions[slots].tolist()):
        yield case, batch.case_contexts.get(case, {}), batch.contexts.get(opinion, {})


def _command(rule: rules.Command, fusion: Fusion) -> Array:
    present = (fusion.observed | fusion.malformed) & fusion.has_role(rule.role)
    if not fusion.batch.case_contexts and not fusion.batch.contexts:
        return fusion.any_slot(present & rule.required)
    failed = np.zeros(len(fusion.actions), dtype=bool)
    for case, current, own in _contexts(fusion, present):
        command = spelled(current.get("command"))
        stale = is_set(own.get("stale")) or is_set(current.get("stale"))
        failed[case] |= stale or spelled(own.get("command")) != command or (rule.required and command is None)
    return failed


def _target_identity(rule: rules.TargetIdentity, fusion: Fusion) -> Array:
    matched, mismatched = np.zeros((2, len(fusion.actions)), dtype=bool)
    for case, current, own in _contexts(fusion, ~fusion.missing):
        if (target := spelled(own.get(rule.key))) is not None and target != spelled(current.get(rule.key)):
            mismatched[case] = True
    for case, _, own in _contexts(fusion, fusion.observed):
        matched[case] |= spelled(own.get(rule.key)) is not None
    failed: Array = mismatched | ~matched
    return failed


def _numbers(fusion: Fusion, key: str) -> Array:
    contexts = fusion.batch.case_contexts
    return np.array([number(contexts.get(case, {}).get(key)) for case in range(len(fusion.actions))])
