"""What a claim's range rests on, what it has lost, and what cannot all be true."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from fractions import Fraction

import numpy as np
from msgspec import Struct

from upheld.ledger.events import Claim, Restore, Revoke
from upheld.ledger.receipts import Receipt, Verdict
from upheld.projections.channels import spell
from upheld.projections.observations import CLASH
from upheld.projections.regions.judge import scope_of_claim
from upheld.projections.regions.links import connected, relation_channels
from upheld.projections.regions.parts import parts_of
from upheld.projections.regions.scope import Scope, audit_channels
from upheld.projections.regions.subjects import possible
from upheld.projections.state import Edit, State
from upheld.replay.history import History
from upheld.replay.ids import subject_names
from upheld.replay.status import audit_status, channel_status
from upheld.replay.withdrawals import Piece, edited, needed, outcome_of, without
from upheld.replay.wording import counted, listed, moment, range_text, rounded


class Evidence(Struct, frozen=True):
    kind: str
    name: str
    detail: str


class End(Struct, frozen=True):
    """With no evidence, the end comes from the channels' domains alone."""

    value: Fraction
    evidence: list[Evidence]


class Trust(Struct, frozen=True):
    """`if_revoked` is the verdict without this premise alone, and `pivotal` says whether that differs."""

    premise: str
    statement: str
    pivotal: bool
    if_revoked: Verdict


class Lost(Struct, frozen=True):
    """`if_restored` is the verdict if this premise or audit alone were restored."""

    kind: str
    name: str
    detail: str
    position: int
    time: datetime
    actor: str
    reason: str
    if_restored: Verdict | None


def _pieces(scope: Scope) -> list[Piece]:
    return [
        *(Piece("observations", name) for name in scope.channels),
        *(Piece("relation", each.name) for linked in scope.groups for each in linked.relations),
    ]


def _described(state: State, piece: Piece, scope: Scope, receipt: Receipt) -> Evidence:
    kind, name = piece
    if kind == "relation":
        return Evidence(kind, name, "; ".join(state.relations[name].text))
    if kind == "observations":
        return Evidence(kind, name, counted(channel_status(state, name).observed, "value"))
    audit = audit_status(state, state.audits[name])
    if attested := state.audits[name].attested:
        return Evidence(
            kind, name, f"outside interval {range_text(attested.low, attested.high)} for {audit.claim}, trusted"
        )
    rows, said = {(row.audit, row.statistic): row for row in scope.rows}, f"risk {rounded(audit.risk)}"
    intervals = [each for each in receipt.proof.intervals if each.audit == name]
    if len(intervals) == 1 and (row := rows[name, intervals[0].statistic]):
        said += f", their part of {audit.claim} in {range_text(*row.limits(intervals[0]))}"
    return Evidence(kind, name, f"{audit.labelled:,} labels drawn from {counted(audit.subjects, 'subject')}, {said}")


def end_of(state: State, claim: Claim, scope: Scope, receipt: Receipt, upper: bool) -> End:
    """The audits that the end's certificates price, and a set of other evidence with nothing to spare."""
    value, bounds, priced = receipt.high if upper else receipt.low, iter(receipt.proof.bounds), list[int]()
    assert value is not None
    for part in parts_of(state, claim) or ():
        *_, low, high = [next(bounds) for _ in range(1 + len(part.expressions))]
        for bound in (low, high) if part.square is not None else [high if upper else low]:
            priced += [each.interval for each in bound.certificate]
    pieces = _pieces(scope)

    def give_it(kept: list[Piece]) -> bool:
        with without(state, [each for each in pieces if each not in kept]):
            outcome = outcome_of(state, claim.name)
        return (outcome.high if upper else outcome.low) == value

    audits = dict.fromkeys(Piece("audit", receipt.proof.intervals[at].audit) for at in sorted(priced))
    return End(value, [_described(state, each, scope, receipt) for each in (*audits, *needed(pieces, give_it))])


def trust_in(state: State, scope: Scope | None, receipt: Receipt) -> list[Trust]:
    """The premises that the decision lists, and any other whose revocation would change the verdict."""
    linked = set(receipt.premises)
    if scope and "conflict" in receipt.reasons:
        linked |= scope.region().premises() | {
            p for row in scope.rows for p in state.audits[row.audit].definition.premises
        }
    changed: dict[str, Verdict] = {}

    def search(names: Sequence[str]) -> None:
        """Outside a conflict less evidence only widens a range, so one test can clear many premises."""
        if len(names) == 1 or "conflict" not in receipt.reasons:
            with edited(state, [Revoke(name, "supposed") for name in names]):
                verdict = outcome_of(state, receipt.claim).verdict
            if verdict == receipt.verdict:
                return
        if len(names) == 1:
            changed[names[0]] = verdict
        else:
            search(names[: len(names) // 2])
            search(names[len(names) // 2 :])

    if linked:
        search(sorted(linked))
    return [
        Trust(name, state.premises[name], name in changed, changed.get(name, receipt.verdict))
        for name in sorted({*receipt.premises, *changed})
    ]


def lost_by(state: State, claim: Claim, scope: Scope | None, verdict: Verdict) -> list[Lost]:
    """Withdrawals of evidence that would be linked to the claim if nothing were revoked."""
    read = frozenset(scope.channels if scope else ())
    relations = {name: relation_channels(each) for name, each in state.relations.items()}
    channels = read.union(*(names for names in connected(relations.values()) if names & read))
    resting: dict[str, list[str]] = {name: ["required by the claim"] for name in claim.requires}
    for name in sorted(channels):
        for premise, count in _records_by_premise(state, name).items():
            resting.setdefault(premise, []).append(f"{counted(count, 'value')} of {name}")
    for name in (name for name, linked in relations.items() if linked & channels):
        for premise in state.relations[name].premises:
            resting.setdefault(premise, []).append(f"relation {name}")
    for name in (name for name, audit in state.audits.items() if audit_channels(audit) & channels):
        for each in (name, *state.audits[name].definition.premises):
            resting.setdefault(each, []).append(f"audit {name}")

    def entry(kind: str, name: str, detail: str, edit: Edit, restored: Verdict | None) -> Lost:
        return Lost(kind, name, detail, edit.position, moment(edit.time_us), edit.actor, edit.reason, restored)

    found = [
        entry("retraction", name, f"values of {counted(each.subjects, 'subject')}", each.edit, None)
        for name in channels
        for each in state.retractions.get(name, ())
    ]
    for name in [name for name in state.revoked if name in resting]:
        restored = None
        if verdict == "OPEN":
            with edited(state, [Restore(name, "supposed")]):
                restored = outcome_of(state, claim.name).verdict
        kind = "audit" if name in state.audits else "premise"
        found.append(entry(kind, name, listed(resting[name], 4), state.revoked[name], restored))
    return sorted(found, key=lambda each: each.position)


def _records_by_premise(state: State, channel: str) -> dict[str, int]:
    observations, found = state.observations(channel), dict[str, int]()
    for premises, count in zip(observations.supports, observations.counts().tolist()):
        for premise in premises if count else ():
            found[premise] = found.get(premise, 0) + count
    return found


def conflict_in(history: History, state: State, claim: Claim, scope: Scope, receipt: Receipt) -> list[Evidence]:
    """Evidence that cannot all be true, with no piece to spare. A clash within one subject is shown value by value."""
    pieces = [*_pieces(scope), *dict.fromkeys(Piece("audit", row.audit) for row in scope.rows)]

    def clash(kept: list[Piece]) -> bool:
        with without(state, [each for each in pieces if each not in kept]):
            return "conflict" in outcome_of(state, claim.name).reasons

    kept = needed(pieces, clash)
    described = [_described(state, each, scope, receipt) for each in kept]
    with without(state, [each for each in pieces if each not in kept]):
        narrowed, everyone = scope_of_claim(state, claim), np.arange(state.populations[claim.population].size)
        found = [possible(linked, everyone) for linked in (narrowed.groups if narrowed else ())]
        subjects = np.flatnonzero(np.any([each.conflicted[each.kinds] for each in found], axis=0))
    if not len(subjects):
        return described
    values = _values_of(
        history, state, claim.population, [name for kind, name in kept if kind == "observations"], subjects[0]
    )
    shown = [*values, *(each for each in described if each.kind == "relation")]
    if len(subjects) > 1:
        others = counted(len(subjects) - 1, "other subject")
        shown.append(Evidence("likewise", others, "`upheld view observations` lists their values"))
    return shown


def _values_of(
    history: History, state: State, population: str, channels: list[str], subject: int
) -> Iterator[Evidence]:
    (name,) = subject_names(history, population, state.populations[population].id_events, np.array([subject]))
    for channel in channels:
        observations = state.observations(channel)
        _, supports, values = observations.records(np.array([subject])).tolist()
        active = {value: support for support, value in zip(supports, values) if observations.active[support]}
        for value in list(active)[: 1 + (observations.dense_supports[subject] == CLASH)]:
            premises = listed(observations.supports[active[value]])
            yield Evidence("observation", name, f"{channel} = {spell(observations.channel, value)}, on {premises}")
