"""The fold from events to state, shared by the writer, every reader and the verifier.

It enforces the rules that cost little. Those that need real work are in `replay.conformance`.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from upheld.ledger import events
from upheld.ledger.chain import LAST_TIME_US, Event, Header, newer
from upheld.ledger.checkpoint import is_signed, rotation_message
from upheld.ledger.columns import checked_length, unpack
from upheld.ledger.errors import Refused
from upheld.ledger.receipts import Receipt
from upheld.ledger.syntax import Expression, attributes_in, channels_in
from upheld.projections import monitors
from upheld.projections.audits.funded import EXTERNAL, AuditView
from upheld.projections.audits.methods import METHODS
from upheld.projections.audits.shuffle import SHUFFLE
from upheld.projections.channels import check_channel
from upheld.projections.gates.fold import assign, declare_gate, record_cases
from upheld.projections.grouping import distinct
from upheld.projections.observations import Observations, no_records
from upheld.projections.populations import Population
from upheld.projections.state import ClaimView, Edit, Key, Recorded, Retraction, State, lookup

RETRACTIONS_SHOWN = 20


def fold_event(state: State, event: Event) -> None:
    apply(state, event.header, None if event.header.kind == "ids" else event.body())


def apply(state: State, header: Header, body: events.Body | None) -> None:
    """Take in one event, or raise Refused. The body of an `ids` event is never needed."""
    if not state.time_us <= header.time_us <= LAST_TIME_US:
        raise Refused("its time runs backwards")
    if (header.position == 1) != (header.kind == "init"):
        raise Refused("a ledger begins with its one init event")
    state.time_us = header.time_us
    if header.kind == "ids":
        state.last_ids = header.position
        return
    handle, is_evidence = _HANDLERS[type(body)]
    handle(state, header, body)
    if is_evidence:
        state.evidence_position = header.position


def _edit(header: Header, reason: str) -> Edit:
    if not reason.strip():
        raise Refused("the record needs a reason; give one with --reason")
    return Edit(header.position, header.time_us, header.actor, reason)


def _require_ids(state: State, header: Header) -> None:
    if state.last_ids != header.position - 1:
        raise Refused("its ids do not come just before it")


def _require_names(state: State, population: str, *expressions: Expression) -> None:
    attributes = state.population(population).attributes
    for expression in expressions:
        for name in attributes_in(expression):
            lookup(attributes, name, "attribute")
        for name in channels_in(expression):
            if lookup(state.channels, name, "channel").channel.population != population:
                raise Refused(f"channel {name!r} belongs to another population than {population!r}")


def _init(state: State, header: Header, body: events.Init) -> None:
    if not 0 < body.risk < 1 or body.audits < 1:
        raise Refused("the risk budget must lie between 0 and 1, and --audits must be at least 1")
    state.ledger, state.risk, state.planned_audits = body.ledger, body.risk, body.audits
    state.keys.append(Key(header.position, body.key, False))


def _rotate(state: State, header: Header, body: events.Rotate) -> None:
    _edit(header, body.reason)
    if not is_signed(state.keys[-1].key, rotation_message(header.previous, body.key), body.endorsement):
        raise Refused("the key before it did not endorse its new key")
    state.keys.append(Key(header.position, body.key, True))


def _adopt(state: State, header: Header, body: events.Adopt) -> None:
    state.keys.append(Key(header.position, body.key, False))


def _premise(state: State, _header: Header, body: events.Premise) -> None:
    state.require_new_name(body.name, "premise")
    state.premises[body.name] = body.statement


def _subjects(state: State, header: Header, body: events.Subjects) -> None:
    _require_ids(state, header)
    if body.population not in state.populations:
        state.require_new_name(body.population, "population")
    state.populations.setdefault(body.population, Population()).add_subjects(body, header.position)


def _attributes(state: State, header: Header, body: events.Attributes) -> None:
    channel = state.channels.get(body.name)
    if channel and channel.channel.population == body.population:
        raise Refused(f"{body.name!r} is a channel of this population; give the attribute another name")
    state.population(body.population).add_values(body, header.position)
    for name, audit in state.audits.items():
        design = audit.definition
        read = {design.predictor}.union(*(attributes_in(each.expression) for each in design.statistics))
        if design.population == body.population and body.name in read and audit.covers(unpack(body.subjects)).any():
            raise Refused(f"audit {name!r} was funded with {body.name!r} blank here; give the values a new name")


def _channel(state: State, _header: Header, body: events.Channel) -> None:
    state.require_new_name(body.name, "channel")
    if body.name in state.population(body.population).attributes:
        raise Refused(f"{body.name!r} is an attribute of this population; give the channel another name")
    check_channel(body)
    state.channels[body.name] = Observations(body)


def _relation(state: State, _header: Header, body: events.Relation) -> None:
    state.require_new_name(body.name, "relation")
    if not body.premises:
        raise Refused('a relation rests on premises, so that it can be withdrawn; add premises = ["..."]')
    state.require_premises(body.premises)
    _require_names(state, body.population, body.where, *body.formulas)
    state.relations[body.name] = body


def _claim(state: State, header: Header, body: events.Claim) -> None:
    earlier = state.claims.get(body.name)
    if earlier is None:
        state.require_new_name(body.name, "claim")
    for term in body.terms:
        _require_names(state, body.population, term.numerator, term.denominator or term.numerator)
    state.claims[body.name] = ClaimView(body, earlier.revision + 1 if earlier else 1, header.position)


def _observed(state: State, name: str) -> tuple[Observations, int]:
    observations = lookup(state.channels, name, "channel")
    return observations, state.populations[observations.channel.population].size


def _observe(state: State, _header: Header, body: events.Observe) -> None:
    observations, size = _observed(state, body.channel)
    if not body.premises:
        raise Refused("an observation rests on a premise; name one with --premise")
    state.require_in_force(body.premises)
    rows = checked_length(body.subjects, 0, size - 1, "a subject")
    if checked_length(body.values, observations.channel.low, observations.channel.high, "a value") != rows:
        raise Refused("its columns differ in length")
    observations.observe(body.premises, body.subjects, body.values, size)


def _retract(state: State, header: Header, body: events.Retract) -> None:
    observations, size = _observed(state, body.channel)
    count = checked_length(body.subjects, 0, size - 1, "a subject")
    if body.premise is not None:
        state.require_premises([body.premise])
    shown = state.retractions.setdefault(body.channel, [])
    shown.append(Retraction(_edit(header, body.reason), count, body.premise))
    del shown[:-RETRACTIONS_SHOWN]
    if body.keep_audits:
        records = state.observations(body.channel).records(distinct(unpack(body.subjects)))
        records = records[:, observations.resting_on(body.premise)[records[1]]]
        for name, audit in state.audits.items():
            drawn = records[:, np.isin(records[0], audit.drawn)]
            if drawn.size and audit.definition.population == observations.channel.population:
                observations.kept[name] = np.concatenate([observations.kept.get(name, no_records()), drawn], axis=1)
    else:
        for name, kept in observations.kept.items():
            gone = np.isin(kept[0], unpack(body.subjects)) & observations.resting_on(body.premise)[kept[1]]
            observations.kept[name] = kept[:, ~gone]
    observations.retract(body.subjects, body.premise, size)


def _unavailable(state: State, header: Header, body: events.Unavailable) -> None:
    observations, size = _observed(state, body.channel)
    _edit(header, body.reason)
    checked_length(body.subjects, 0, size - 1, "a subject")
    if len(observations.unavailable) < size:
        observations.flush(size)
    observations.unavailable[unpack(body.subjects)] = True


def _revoke(state: State, header: Header, body: events.Revoke | events.Restore) -> None:
    if body.name not in state.premises and body.name not in state.audits:
        lookup({**state.premises, **state.audits}, body.name, "premise or audit")
    edit, revoking = _edit(header, body.reason), isinstance(body, events.Revoke)
    if revoking == (body.name in state.revoked):
        raise Refused(f"{body.name!r} is {'already' if revoking else 'not'} revoked")
    if revoking:
        state.revoked[body.name] = edit
    else:
        del state.revoked[body.name]
    state.revised = header.position


def _retire(state: State, header: Header, body: events.Retire) -> None:
    _edit(header, body.reason)
    retired = state.gates.get(body.name) or lookup(state.claims, body.name, "claim or gate")
    if retired.retired:
        raise Refused(f"{body.name!r} is already retired")
    retired.retired = True
    if isinstance(retired, ClaimView):
        retired.recorded = None


def _audit(state: State, header: Header, body: events.Audit) -> None:
    if body.method not in (*METHODS, EXTERNAL) or body.shuffle != SHUFFLE:
        raise newer(f"audit {body.name!r} ({body.method}, {body.shuffle})")
    state.require_new_name(body.name, "audit")
    state.require_in_force(body.premises)
    state.claim(body.claim)
    _require_names(state, body.population, *(statistic.expression for statistic in body.statistics))
    audit = AuditView(body, header.position)
    if body.size != state.populations[body.population].size or not audit.frame_size:
        raise Refused("its frame does not fit its population")
    if not body.statistics or min(statistic.risk for statistic in body.statistics) <= 0:
        raise Refused("an audit's risk must be above 0")
    state.spend(audit.risk)
    state.audits[body.name] = audit


def seed_commitment(value: str) -> bytes:
    return hashlib.sha256(value.encode()).digest()


def _seed(state: State, header: Header, body: events.Seed) -> None:
    audit = state.audit(body.audit)
    commitment = audit.definition.commitment
    if audit.seed is not None or audit.definition.method == EXTERNAL:
        raise Refused(f"audit {body.audit!r} takes no further seed; a seed is given once")
    if (commitment is None) == (body.source == "outsider") or (
        not commitment and header.position != audit.position + 1
    ):
        raise Refused("a seed comes with its audit, or from the outsider who committed to it")
    if commitment is not None and seed_commitment(body.value) != commitment:
        raise Refused("the SHA-256 of this seed is not the one committed to; give the very text that was hashed")
    if not body.value or any(other.seed and other.seed.value == body.value for other in state.audits.values()):
        raise Refused("a seed serves one audit and cannot be empty; give another, or leave it out for a random one")
    audit.seed = body


def _draw(state: State, _header: Header, body: events.Draw) -> None:
    audit = state.audit(body.audit)
    if audit.seed is None or not state.is_active(audit):
        raise Refused(f"audit {body.audit!r} cannot draw: it has no seed, or is revoked")
    checked_length(body.subjects, 0, audit.definition.size - 1, "a subject")
    audit.drawn = np.concatenate([audit.drawn, unpack(body.subjects)])


def _attest(state: State, _header: Header, body: events.Attest) -> None:
    audit = state.audit(body.audit)
    if audit.definition.method != EXTERNAL:
        raise Refused(f"audit {body.audit!r} makes its own interval; only one funded with --method external takes one")
    if audit.attested is not None:
        raise Refused(f"audit {body.audit!r} has its interval; another needs a new audit")
    if body.low > body.high:
        raise Refused("--low is above --high")
    audit.attested = body


def _decision(state: State, header: Header, body: Receipt) -> None:
    claim = state.claim(body.claim)
    if claim.retired or body.revision != claim.revision:
        raise Refused(f"it does not decide the revision of {body.claim!r} that was in use")
    if (body.position, body.head, body.forks) != (header.position - 1, header.previous, state.forks):
        raise Refused("it was not decided on the history before it")
    claim.recorded = Recorded(header.position, body.verdict)


def _monitor(state: State, _header: Header, body: events.Monitor) -> None:
    state.require_new_name(body.name, "monitor")
    state.require_premises(body.premises)
    view = monitors.start_monitor(body)
    state.spend(body.risk)
    state.monitors[body.name] = view


def _outcomes(state: State, header: Header, body: events.Outcomes) -> None:
    _require_ids(state, header)
    monitors.feed(state.monitor(body.monitor), body, header.position)


def _switch(state: State, _header: Header, body: events.Switch) -> None:
    monitors.switch(state.monitor(body.monitor), body)


# Each kind's handler, and whether it can change what a claim's decision would be.
_HANDLERS: dict[type, tuple[Callable[[State, Header, Any], None], bool]] = {
    events.Init: (_init, True),
    events.Rotate: (_rotate, False),
    events.Adopt: (_adopt, True),
    events.Premise: (_premise, True),
    events.Subjects: (_subjects, True),
    events.Attributes: (_attributes, True),
    events.Channel: (_channel, False),
    events.Relation: (_relation, True),
    events.Claim: (_claim, False),
    events.Observe: (_observe, True),
    events.Retract: (_retract, True),
    events.Unavailable: (_unavailable, True),
    events.Revoke: (_revoke, True),
    events.Restore: (_revoke, True),
    events.Retire: (_retire, False),
    events.Audit: (_audit, True),
    events.Seed: (_seed, False),
    events.Draw: (_draw, True),
    events.Attest: (_attest, True),
    Receipt: (_decision, False),
    events.Monitor: (_monitor, False),
    events.Outcomes: (_outcomes, False),
    events.Switch: (_switch, False),
    events.Gate: (declare_gate, False),
    events.Assign: (assign, False),
    events.Cases: (record_cases, False),
}
