"""The state at a glance."""

from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from typing import Literal

import numpy as np
from msgspec import Struct

from upheld.ledger.checkpoint import origin_of
from upheld.ledger.receipts import Verdict
from upheld.projections.audits.evidence import samples_of
from upheld.projections.audits.funded import EXTERNAL, AuditView
from upheld.projections.observations import CLASH
from upheld.projections.state import State
from upheld.replay.wording import Readable, counted, listed, moment, rounded, sections, when

Stage = Literal["revoked", "awaiting seed", "awaiting interval", "attested", "funded", "drawn"]


class PremiseStatus(Struct, frozen=True):
    premise: str
    statement: str
    revoked: bool


class ChannelStatus(Struct, frozen=True):
    channel: str
    population: str
    type: str
    observed: int
    clashing: int
    unavailable: int


class AuditStatus(Struct, frozen=True):
    """`seed` says who gave it: the system, an outsider or the operator."""

    audit: str
    claim: str
    method: str
    risk: Fraction
    stage: Stage
    seed: str | None
    subjects: int
    drawn: int
    labelled: int
    position: int


class ClaimStatus(Struct, frozen=True):
    """`recorded` is the last recorded verdict, and `current` whether the evidence is unchanged since."""

    claim: str
    that: str
    revision: int
    retired: bool
    recorded: Verdict | None
    current: bool


class MonitorStatus(Struct, frozen=True):
    monitor: str
    risk: Fraction
    rows: int
    fired: bool


class GateStatus(Struct, frozen=True):
    gate: str
    revision: int
    retired: bool
    responses: dict[str, int]


class Status(Struct, Readable, frozen=True):
    """The risk budget, and all that is declared or funded. `relations` says whether each is in force."""

    position: int
    time: datetime
    ledger: str
    risk: Fraction
    risk_spent: Fraction
    risk_left: Fraction
    forks: tuple[int, ...]
    populations: dict[str, int]
    premises: list[PremiseStatus]
    channels: list[ChannelStatus]
    relations: dict[str, bool]
    claims: list[ClaimStatus]
    audits: list[AuditStatus]
    monitors: list[MonitorStatus]
    gates: list[GateStatus]

    def __str__(self) -> str:
        lines = [
            f"position {self.position} at {when(self.time)}"
            + f", forked at event {listed(map(str, self.forks))}" * bool(self.forks),
            f"risk {rounded(self.risk_spent, 1)} spent, {rounded(self.risk_left, -1)} left of {rounded(self.risk)}",
        ]
        return "\n".join([*lines, sections(self._sections(), most=1000)]).rstrip()

    def _sections(self) -> dict[str, Sequence[Sequence[str]]]:
        return {
            "premises": [
                (each.premise, "REVOKED" if each.revoked else "in force", each.statement) for each in self.premises
            ],
            "populations": [(name, counted(size, "subject")) for name, size in self.populations.items()],
            "channels": [
                (
                    each.channel,
                    f"{each.type} on {each.population}",
                    _counts(
                        observed=each.observed, clashing=each.clashing or None, unavailable=each.unavailable or None
                    ),
                )
                for each in self.channels
            ],
            "relations": [(name, "in force" if active else "REVOKED") for name, active in self.relations.items()],
            "claims": [
                (
                    each.claim,
                    "retired" if each.retired else f"recorded {each.recorded}" if each.recorded else "not recorded",
                    "before the last change" if each.recorded and not each.current else "",
                    each.that,
                )
                for each in self.claims
            ],
            "audits": [
                (
                    each.audit,
                    f"of {each.claim}",
                    each.method,
                    f"risk {rounded(each.risk)}",
                    each.stage,
                    _counts(subjects=each.subjects, drawn=each.drawn, labelled=each.labelled),
                )
                for each in self.audits
            ],
            "monitors": [
                (
                    each.monitor,
                    "FIRED" if each.fired else "quiet",
                    f"risk {rounded(each.risk)}",
                    counted(each.rows, "row"),
                )
                for each in self.monitors
            ],
            "gates": [
                (each.gate, "retired" if each.retired else "in use", _counts(**each.responses)) for each in self.gates
            ],
        }


def _counts(**counts: int | None) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)


def _stage(state: State, audit: AuditView) -> Stage:
    if not state.is_active(audit):
        return "revoked"
    if audit.definition.method == EXTERNAL:
        return "attested" if audit.attested else "awaiting interval"
    return "awaiting seed" if audit.seed is None else "drawn" if len(audit.drawn) else "funded"


def audit_status(state: State, audit: AuditView) -> AuditStatus:
    design, drawn = audit.definition, len(audit.drawn)
    labelled = int(np.all([each.lows == each.highs for each in samples_of(state, audit)], axis=0).sum()) if drawn else 0
    seed = audit.seed.source if audit.seed else None
    return AuditStatus(
        design.name,
        design.claim,
        design.method,
        audit.risk,
        _stage(state, audit),
        seed,
        audit.frame_size,
        drawn,
        labelled,
        audit.position,
    )


def channel_status(state: State, name: str) -> ChannelStatus:
    observations = state.observations(name)
    by_support = np.bincount(observations.dense_supports, minlength=len(observations.active))
    counts = by_support[observations.active].sum(), by_support[CLASH], np.count_nonzero(observations.unavailable)
    return ChannelStatus(name, observations.channel.population, observations.channel.type, *map(int, counts))


def status_of(state: State) -> Status:
    return Status(
        state.position,
        moment(state.time_us),
        origin_of(state.ledger),
        state.risk,
        state.spent,
        state.risk_left,
        state.forks,
        {name: population.size for name, population in state.populations.items()},
        [PremiseStatus(name, statement, name in state.revoked) for name, statement in state.premises.items()],
        [channel_status(state, name) for name in state.channels],
        {name: state.supports(relation.premises) for name, relation in state.relations.items()},
        [
            ClaimStatus(
                name,
                each.definition.text,
                each.revision,
                each.retired,
                each.recorded.verdict if each.recorded else None,
                state.standing(name) is not None,
            )
            for name, each in state.claims.items()
        ],
        [audit_status(state, audit) for audit in state.audits.values()],
        [MonitorStatus(name, each.definition.risk, each.rows, each.fired) for name, each in state.monitors.items()],
        [
            GateStatus(name, each.revision, each.retired, dict(each.responses.items()))
            for name, each in state.gates.items()
        ],
    )
