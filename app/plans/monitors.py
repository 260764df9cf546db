"""A plan's `[monitors.NAME]` table, and priors as people write them."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, Literal

from upheld.arguments import names, rational
from upheld.ledger.errors import InputError
from upheld.ledger.events import Alternative, Monitor
from upheld.plans.plan import Entry
from upheld.projections.monitors import METHOD

_NULL = re.compile(r"\s*rate\s*(<=|>=|==)(.+)")
_OPERATORS: dict[str, Literal["<=", ">=", "=="]] = {"<=": "<=", ">=": ">=", "==": "=="}


class MonitorPlan(Entry, frozen=True):
    null: str
    prior: dict[Any, Any]
    risk: Fraction
    premises: str | tuple[str, ...] = ()


def monitor_event(name: str, plan: MonitorPlan) -> Monitor:
    null = _NULL.fullmatch(plan.null)
    if null is None:
        raise InputError(
            f'monitors.{name}.null: cannot read {plan.null!r}: write it as "rate <= 0.05", or with >= or =='
        )
    rate = rational(null[2], f"monitors.{name}.null")
    prior = read_prior(plan.prior, f"monitors.{name}.prior")
    return Monitor(name, _OPERATORS[null[1]], rate, prior, plan.risk, tuple(sorted(names(plan.premises))), METHOD)


def read_prior(prior: str | Mapping[Any, Any], place: str) -> tuple[Alternative, ...]:
    """Rates and weights from a mapping or from "0.08=0.5,0.15=0.5", in order of rate."""
    pairs: Iterable[tuple[object, object]]
    if isinstance(prior, Mapping):
        pairs = prior.items()
        if any(isinstance(weight, Mapping) for weight in prior.values()):
            raise InputError(f'{place}: put each rate in quotes, as in {{ "0.08" = 0.5, "0.15" = 0.5 }}')
    elif isinstance(prior, str) and all("=" in part for part in prior.split(",")):
        pairs = [part.partition("=")[::2] for part in prior.split(",")]
    else:
        raise InputError(f"{place}: cannot read {prior!r}: give each rate with its weight, as in 0.08=0.5,0.15=0.5")
    numbers = sorted((rational(rate, place), rational(weight, place)) for rate, weight in pairs)
    return tuple(Alternative(rate, weight) for rate, weight in numbers)
