"""Admission rules, as plans give them and events store them. `otherwise` is the response when the rule fails."""

from fractions import Fraction
from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Meta

from upheld.ledger.record import Record

Withheld: TypeAlias = Literal["hold", "confirm", "fallback"]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=10_000)]


class BaseRule(Record, frozen=True, tag_field="kind"):
    otherwise: Withheld = "hold"

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Validity(BaseRule, frozen=True, tag="validity"):
    otherwise: Withheld = "fallback"


class Score(BaseRule, frozen=True, tag="score"):
    pass


class Requires(BaseRule, frozen=True, tag="requires"):
    pass


class Origins(BaseRule, frozen=True, tag="origins"):
    otherwise: Withheld = "confirm"


class Dissent(BaseRule, frozen=True, tag="dissent"):
    otherwise: Withheld = "confirm"


class Eligibility(BaseRule, frozen=True, tag="eligibility"):
    min_outputs: Count = 2


class Command(BaseRule, frozen=True, tag="command"):
    """Unless `required`, a case in which neither side names a command passes."""

    role: str = "language"
    required: bool = True


class RiskSupport(BaseRule, frozen=True, tag="risk-support"):
    role: str = "language"
    needs: str = "risk"
    peak: Fraction = Fraction("0.9")
    quality: Fraction = Fraction("0.9")
    margin: Fraction = Fraction("0.7")


class Corroboration(BaseRule, frozen=True):
    """Tested only on confident agreement among at least `supporters` sources."""

    otherwise: Withheld = "confirm"
    supporters: Count = 2
    peak: Fraction = Fraction("0.4")
    quality: Fraction = Fraction("0.3")
    conflict: Fraction = Fraction("0.15")


class Unanimity(Corroboration, frozen=True, tag="unanimity"):
    supporters: Count = 3
    origins: Count = 3


class ComponentCount(Corroboration, frozen=True, tag="component-count"):
    origins: Count = 3


class CrossRole(Corroboration, frozen=True, tag="cross-role"):
    role: str = "language"
    partners: tuple[str, ...] = ("geometry", "risk")


class TargetIdentity(BaseRule, frozen=True, tag="target-identity"):
    otherwise: Withheld = "confirm"
    key: str = "target"


class PositiveChange(BaseRule, frozen=True, tag="positive-change"):
    """Compares the context's `key`, or without one the case's own score, with the context's `reference`."""

    key: str | None = None
    reference: str = "earlier_score"


Rule: TypeAlias = (
    Validity
    | Score
    | Requires
    | Origins
    | Dissent
    | Eligibility
    | Command
    | RiskSupport
    | Unanimity
    | ComponentCount
    | CrossRole
    | TargetIdentity
    | PositiveChange
)
KINDS: dict[str, type[Rule]] = {kind.__struct_config__.tag: kind for kind in get_args(Rule)}
