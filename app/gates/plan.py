"""A plan's `[gates.NAME]` table, with its presets and defaults spelled out."""

from fractions import Fraction
from typing import Any

from msgspec import field

from upheld.arguments import names
from upheld.ledger import rules
from upheld.ledger.events import Gate, Missing, Source
from upheld.plans.plan import Entry, converted, level_text
from upheld.projections.gates.limits import ALWAYS_TESTED, METHOD
from upheld.projections.state import lookup

_PACT: tuple[rules.Rule, ...] = (
    rules.Score(),
    rules.Eligibility(),
    rules.Requires(),
    rules.Command(required=False),
    rules.Validity(),
    rules.RiskSupport(),
)
PRESETS: dict[str, tuple[rules.Rule, ...]] = {
    "default": (*ALWAYS_TESTED, rules.Origins(), rules.Dissent()),
    "pact-unanimity": (*_PACT, rules.Unanimity()),
    "pact-component-count": (*_PACT, rules.ComponentCount()),
    "pact-cross-role": (*_PACT, rules.CrossRole()),
}


class SourcePlan(Entry, frozen=True):
    parents: str | list[str] = field(default_factory=list)
    premises: str | list[str] = field(default_factory=list)
    scale: Fraction | None = None
    role: str | None = None
    optional: bool = False


class GatePlan(Entry, frozen=True):
    actions: list[Any]
    threshold: Fraction
    scale: Fraction | None = None
    min_origins: int = 2
    min_posterior: Fraction = Fraction(0)
    prior_strength: Fraction | None = None
    base_rate: list[Fraction] | dict[str, Fraction] | None = None
    missing: Missing = "zero"
    requires: str | list[str] = field(default_factory=list)
    rules: str | list[str | dict[str, Any]] = "default"
    sources: dict[str, SourcePlan] = field(default_factory=dict)
    independent: str | None = None


def gate_event(name: str, plan: GatePlan) -> Gate:
    actions = tuple(map(level_text, plan.actions))
    scale, strength = (Fraction(len(actions)) if each is None else each for each in (plan.scale, plan.prior_strength))
    shares = [Fraction(1, len(actions)) for _ in actions] if plan.base_rate is None else plan.base_rate
    if isinstance(shares, dict):
        for action in shares:
            lookup(dict.fromkeys(actions, True), action, "action")
        shares = [shares.get(action, Fraction(0)) for action in actions]
    sources = tuple(
        Source(
            source,
            tuple(sorted(names(each.parents))),
            tuple(sorted(names(each.premises))),
            scale if each.scale is None else each.scale,
            each.role or source,
            each.optional,
        )
        for source, each in sorted(plan.sources.items())
    )
    return Gate(
        name,
        actions,
        plan.threshold,
        scale,
        plan.min_origins,
        plan.min_posterior,
        strength,
        tuple(shares),
        plan.missing,
        tuple(sorted(names(plan.requires))),
        _rules(plan.rules),
        sources,
        plan.independent,
        METHOD,
    )


def _rules(given: str | list[str | dict[str, Any]]) -> tuple[rules.Rule, ...]:
    """A list need not name the rules that every gate tests. Those that it leaves out go first."""
    if isinstance(given, str):
        return lookup(PRESETS, given, "preset of rules")
    listed: list[rules.Rule] = []
    for each in given:
        table = {"kind": each} if isinstance(each, str) else each
        listed.append(converted(table, lookup(rules.KINDS, str(table.get("kind")), "kind of rule")))
    return (*(rule for rule in ALWAYS_TESTED if type(rule) not in map(type, listed)), *listed)
