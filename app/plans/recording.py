"""Recording a plan: an event for whatever the ledger does not say already."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from upheld.arguments import names
from upheld.gates.plan import GatePlan, gate_event
from upheld.ledger import events
from upheld.ledger.errors import InputError, Refused
from upheld.plans.monitors import MonitorPlan, monitor_event
from upheld.plans.plan import ChannelPlan, ClaimPlan, Plan, PopulationPlan, RelationPlan, level_text
from upheld.plans.spelling import require_spelling
from upheld.projections.channels import MAX_DECIMALS
from upheld.projections.evaluation import Unreadable
from upheld.projections.regions.links import Measure, link
from upheld.projections.regions.parts import parts_of
from upheld.projections.regions.scope import require_readable_relation
from upheld.projections.regions.subjects import possible
from upheld.projections.state import State
from upheld.projections.statements import parse_claim, parse_relation
from upheld.replay.history import Command, History
from upheld.replay.ids import subject_names

if TYPE_CHECKING:
    from upheld.plans.populations import PopulationTable

DEFAULT_DECIMALS = 9


def read_populations(plan: Plan) -> "list[PopulationTable]":
    tables = []
    for name, entry in plan.entries("populations", PopulationPlan):
        from upheld.plans.populations import PopulationTable  # Only a plan with a table needs polars.

        with plan.at(f"populations.{name}"):
            tables.append(PopulationTable(name, entry, plan.folder))
    return tables


def record_plan(plan: Plan, tables: "list[PopulationTable]", command: Command, history: History) -> dict[str, int]:
    """Gives the number of subjects added to each population."""
    state, added = command.state, {}

    def record(body: events.Body, held: events.Body | None, revisable: bool = False) -> None:
        if held is not None and held != body and not revisable:
            raise Refused("it differs from the one on record, which cannot change; declare this under a new name")
        if held != body:
            command.add(body)
            if isinstance(body, events.Claim | events.Relation):
                require_spelling(state, body)

    for name, statement in plan.entries("premises", str):
        with plan.at(f"premises.{name}"):
            record(
                events.Premise(name, statement),
                events.Premise(name, state.premises[name]) if name in state.premises else None,
            )
    for table in tables:
        with plan.at(f"populations.{table.name}"):
            added[table.name] = table.record(command, history)
    for name, channel in plan.entries("channels", ChannelPlan):
        with plan.at(f"channels.{name}"):
            record(
                _channel_event(state, name, channel), state.channels[name].channel if name in state.channels else None
            )
    for name, relation in plan.entries("relations", RelationPlan):
        with plan.at(f"relations.{name}"):
            record(_relation_event(state, name, relation), state.relations.get(name))
    for name, claim in plan.entries("claims", ClaimPlan):
        with plan.at(f"claims.{name}"):
            view = state.claims.get(name)
            population = claim.population or (
                view.definition.population if view and view.definition.text == claim.that else None
            )
            body = parse_claim(state, name, claim.that, sorted(names(claim.requires)), population)
            record(body, view.definition if view and not view.retired else None, revisable=True)
    for name, monitor in plan.entries("monitors", MonitorPlan):
        with plan.at(f"monitors.{name}"):
            record(monitor_event(name, monitor), state.monitors[name].definition if name in state.monitors else None)
    for name, gate in plan.entries("gates", GatePlan):
        with plan.at(f"gates.{name}"):
            held = state.gates.get(name)
            record(gate_event(name, gate), held.definition if held and not held.retired else None, revisable=True)
    try:
        _require_decidable(plan, state, state.position - len(command.events))
    except Unreadable as error:
        id_events = state.populations[error.population].id_events
        if id_events[-1] <= history.log.size():
            first = subject_names(history, error.population, id_events, np.array([error.subject]))[0]
            raise Refused(f"{error}. The first is {first!r}") from None
        raise Refused(f"{error}. The first is subject number {error.subject + 1:,}") from None
    return added


def _require_decidable(plan: Plan, state: State, before: int) -> None:
    """Refuse now what would otherwise stop a later `check`, even one made after a revoked premise is restored."""
    related = {state.relations[name].population for name in plan.tables.get("relations", ())}
    touched = related | {name for name, each in state.populations.items() if each.changed > before}
    for name, relation in state.relations.items():
        if relation.population in touched:
            with plan.at(f"relations.{name}"):
                require_readable_relation(state, relation)
    for name, view in state.claims.items():
        claim = view.definition
        if not view.retired and (view.position > before or claim.population in touched):
            with plan.at(f"claims.{name}"):
                relations = [each.name for each in state.relations.values() if each.population == claim.population]
                measures = [Measure(each) for part in parts_of(state, claim) or () for each in part.expressions]
                for linked in link(state, claim.population, measures, relations):
                    if linked.relations:
                        possible(linked, np.arange(min(1, state.populations[claim.population].size)), observed=False)


def _channel_event(state: State, name: str, plan: ChannelPlan) -> events.Channel:
    held = state.channels[name].channel.population if name in state.channels else None
    population = plan.population or held or (next(iter(state.populations)) if len(state.populations) == 1 else None)
    if population is None:
        raise InputError("it needs the key `population`")
    wanted = {"category": {"levels"}, "number": {"range"}, "binary": set[str]()}[plan.type]
    given = {key for key in ("levels", "range", "decimals") if getattr(plan, key) is not None}
    if wrong := (wanted - given) or (given - wanted - ({"decimals"} if plan.type == "number" else set())):
        raise InputError(f"a {plan.type} channel {'takes no' if wrong <= given else 'needs the'} key `{min(wrong)}`")
    if plan.range is None:
        levels = tuple(map(level_text, plan.levels if plan.levels is not None else (0, 1)))
        return events.Channel(name, population, plan.type, levels, 0, len(levels) - 1, 0)
    room = [places for places in range(MAX_DECIMALS + 1) if max(map(abs, plan.range)) * 10**places <= 10**18]
    decimals = min(DEFAULT_DECIMALS, max(room, default=0)) if plan.decimals is None else plan.decimals
    if decimals not in room:
        raise InputError("its range and decimals must fit in 18 digits; narrow the range or use fewer decimals")
    low, high = (end * Fraction(10**decimals) for end in plan.range)
    if low.denominator != 1 or high.denominator != 1:
        raise InputError(f"the ends of its range have more than its {decimals} decimals; raise `decimals`")
    return events.Channel(name, population, "number", (), int(low), int(high), decimals)


def _relation_event(state: State, name: str, plan: RelationPlan) -> events.Relation:
    texts = names(plan.map or plan.holds)
    if not texts or (plan.map and plan.holds):
        raise InputError("a relation has either `map` or `holds`")
    return parse_relation(state, name, texts, bool(plan.map), plan.where, sorted(names(plan.premises)))
