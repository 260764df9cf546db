"""Every view of the ledger at one position. `fold.apply` is the only code that changes it."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, TypeVar

from msgspec import Struct, field

from upheld.ledger.chain import START
from upheld.ledger.errors import Refused
from upheld.ledger.events import Claim, Relation
from upheld.ledger.receipts import Verdict
from upheld.projections.audits.funded import AuditView
from upheld.projections.gates.view import GateView
from upheld.projections.monitors import MonitorView
from upheld.projections.observations import Observations
from upheld.projections.populations import Population

T = TypeVar("T")

MAX_NAME_CHARACTERS = 200
_SHARED_NAMES = (("premise", "audit"), ("claim", "gate", "monitor"))


class Folded(Struct, dict=True, forbid_unknown_fields=True):
    """A view that has taken in the first `position` events, which end in the hash `head`."""

    position: int = 0
    head: bytes = START
    log_bytes: int = 0

    def settle(self) -> None:
        """Move any work that waits into the fields, which are all that a snapshot stores."""


class Edit(Struct, frozen=True):
    position: int
    time_us: int
    actor: str
    reason: str


class Retraction(Struct, frozen=True):
    edit: Edit
    subjects: int
    premise: str | None


class Recorded(Struct, frozen=True):
    position: int
    verdict: Verdict


class Key(Struct, frozen=True):
    """`endorsed` is false for the first key and after a fork."""

    position: int
    key: bytes
    endorsed: bool


class ClaimView(Struct):
    definition: Claim
    revision: int
    position: int
    retired: bool = False
    recorded: Recorded | None = None


class State(Folded):
    """`evidence_position` is the last event that could change a range; `revised`, the last revoke or restore."""

    time_us: int = 0
    ledger: bytes = b""
    risk: Fraction = Fraction(0)
    spent: Fraction = Fraction(0)
    planned_audits: int = 1
    keys: list[Key] = field(default_factory=list)
    evidence_position: int = 0
    revised: int = 0
    last_ids: int = 0
    premises: dict[str, str] = field(default_factory=dict)
    revoked: dict[str, Edit] = field(default_factory=dict)
    populations: dict[str, Population] = field(default_factory=dict)
    channels: dict[str, Observations] = field(default_factory=dict)
    retractions: dict[str, list[Retraction]] = field(default_factory=dict)
    relations: dict[str, Relation] = field(default_factory=dict)
    claims: dict[str, ClaimView] = field(default_factory=dict)
    audits: dict[str, AuditView] = field(default_factory=dict)
    monitors: dict[str, MonitorView] = field(default_factory=dict)
    gates: dict[str, GateView] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._memory: dict[str, dict[Hashable, tuple[object, Any]]] = {}

    def remember(self, kind: str, key: Hashable, version: object, compute: Callable[[], T], most: int = 64) -> T:
        """What `compute` gave for this key, unless its version differs. The `most` last used of each kind are kept."""
        memory = self._memory.setdefault(kind, {})
        found = memory.pop(key, None)
        memory[key] = found = found if found and found[0] == version else (version, compute())
        if len(memory) > most:
            del memory[next(iter(memory))]
        result: T = found[1]
        return result

    def settle(self) -> None:
        for name in self.channels:
            self.observations(name)

    @property
    def risk_left(self) -> Fraction:
        return self.risk - self.spent

    @property
    def forks(self) -> tuple[int, ...]:
        return tuple(key.position for key in self.keys[1:] if not key.endorsed)

    def supports(self, premises: Iterable[str]) -> bool:
        """Whether all these premises are declared and in force."""
        return all(premise in self.premises and premise not in self.revoked for premise in premises)

    def is_active(self, audit: AuditView) -> bool:
        return audit.definition.name not in self.revoked and self.supports(audit.definition.premises)

    def standing(self, claim: str) -> Recorded | None:
        """The claim's last recorded decision, if no evidence has changed since."""
        recorded = self.claims[claim].recorded
        return recorded if recorded and recorded.position > self.evidence_position else None

    def observations(self, channel: str) -> Observations:
        found = lookup(self.channels, channel, "channel")
        found.settle(self.populations[found.channel.population].size, self.revoked, self.revised)
        return found

    def population(self, name: str) -> Population:
        return lookup(self.populations, name, "population")

    def claim(self, name: str) -> ClaimView:
        return lookup(self.claims, name, "claim")

    def audit(self, name: str) -> AuditView:
        return lookup(self.audits, name, "audit")

    def monitor(self, name: str) -> MonitorView:
        return lookup(self.monitors, name, "monitor")

    def gate(self, name: str) -> GateView:
        return lookup(self.gates, name, "gate")

    def require_premises(self, names: Iterable[str]) -> None:
        for name in names:
            lookup(self.premises, name, "premise")

    def require_in_force(self, names: Iterable[str]) -> None:
        for name in names:
            lookup(self.premises, name, "premise")
            if name in self.revoked:
                raise Refused(f"premise {name!r} is revoked; restore it, or rest this on another premise")

    def require_new_name(self, name: str, kind: str) -> None:
        """Premises and audits share names, as `revoke` takes either. So do claims, gates and monitors."""
        if not name.strip() or len(name) > MAX_NAME_CHARACTERS:
            raise Refused(f"a {kind}'s name needs 1 to {MAX_NAME_CHARACTERS} characters")
        for other in next((kinds for kinds in _SHARED_NAMES if kind in kinds), (kind,)):
            if name in getattr(self, f"{other}s"):
                raise Refused(f"the name {name!r} is taken by this ledger's {other}; give this {kind} a new name")

    def spend(self, risk: Fraction) -> None:
        if risk <= 0:
            raise Refused("a risk must be above 0")
        if risk > self.risk_left:
            raise Refused(
                f"risk {float(risk):g} is more than the {float(self.risk_left):g} left of the budget; "
                "ask for less. Spent risk never returns"
            )
        self.spent += risk


def lookup(things: Mapping[str, T], name: str, kind: str) -> T:
    found = things.get(name)
    if found is None:
        near = get_close_matches(str(name), things, 1)
        known = ", ".join(map(repr, list(things)[:10])) + ", ..." * (len(things) > 10)
        hint = f"did you mean {near[0]!r}?" if near else f"there are {known}" if things else "the ledger has none yet"
        raise Refused(f"no {kind} named {name!r}; {hint}")
    return found
