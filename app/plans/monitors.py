"""A plan's `[monitors.NAME]` table, and priors as people write them."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, Literal

import msgspec

from upheld.ledger.errors import InputError
from upheld.ledger.events import Alternative, Monitor
from upheld.projections.monitors import METHOD

_NULL = re.compile(r"\s*rate\s*(<=|>=|==)(.+)")
_NUMBER = re.compile(
    r"[+-]?([0-9]{1,1000}/0*[1-9][0-9]{0,999}|([0-9]{1,500}\.?|\.[0-9])[0-9]{0,500}([eE][+-]?[0-9]{1,3})?)"
)
_OPERATORS: dict[str, Literal["<=", ">=", "=="]] = {"<=": "<=", ">=": ">=", "==": "=="}


class MonitorPlan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    null: str
    prior: dict[Any, Any]
    risk: Fraction
    premises: tuple[str, ...] = ()


def monitor_event(name: str, plan: MonitorPlan) -> Monitor:
    null = _NULL.fullmatch(plan.null)
    if null is None:
        raise InputError(
            f'monitors.{name}.null: cannot read {plan.null!r}: write it as "rate <= 0.05", or with >= or =='
        )
    rate = _number(null[2], f"monitors.{name}.null")
    prior = read_prior(plan.prior, f"monitors.{name}.prior")
    return Monitor(name, _OPERATORS[null[1]], rate, prior, plan.risk, tuple(sorted(set(plan.premises))), METHOD)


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
    numbers = sorted((_number(rate, place), _number(weight, place)) for rate, weight in pairs)
    return tuple(Alternative(rate, weight) for rate, weight in numbers)


def _number(value: object, place: str) -> Fraction:
    text = str(value).strip()
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{place}: {text[:60]!r} is not a number: write it as 0.05 or 1/20")
    return Fraction(text)
