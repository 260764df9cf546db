"""What a gate and its cases may be. The limits keep every sum of evidence within 63 bits."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import asdict

from upheld.ledger.chain import newer
from upheld.ledger.errors import Refused
from upheld.ledger.events import Gate
from upheld.ledger.rules import Requires, Score, Validity

METHOD = "fusion/1"
MAX_ACTIONS = 1000
MAX_SOURCES = 10_000
MAX_OPINIONS = 10_000
MAX_PARENTS = 100_000
MAX_RULES = 100
MAX_NAME_CHARACTERS = 1000
MAX_BLOCK_CELLS = 1 << 25
LEAST_SCALE, GREATEST_SCALE = Fraction(1, 10**6), Fraction(10**6)
ALWAYS_TESTED = (Validity(), Score(), Requires())


def check_gate(gate: Gate) -> None:
    """Refuse a definition that fusion could not run as written."""
    if gate.method != METHOD:
        raise newer(f"gate {gate.name!r} (method {gate.method!r})")
    place = f"gate {gate.name}"
    _require(2 <= len(gate.actions) <= MAX_ACTIONS, f"{place}: give from 2 to {MAX_ACTIONS:,} actions")
    _require(len(gate.sources) <= MAX_SOURCES, f"{place}: give at most {MAX_SOURCES:,} sources")
    _require(len(gate.rules) <= MAX_RULES, f"{place}: give at most {MAX_RULES} rules")
    _require(1 <= gate.min_origins <= MAX_SOURCES, f"{place}: give a min_origins from 1 to {MAX_SOURCES:,}")
    parents = sum(len(source.parents) for source in gate.sources)
    _require(parents <= MAX_PARENTS, f"{place}: give at most {MAX_PARENTS:,} parents in all")
    check_names(gate.actions, f"{place}: action")
    check_names([source.name for source in gate.sources], f"{place}: source")
    check_names(gate.requires, f"{place}: required name")
    scales = {"scale": gate.scale, "prior_strength": gate.prior_strength}
    for source in gate.sources:
        check_names(source.parents, f"{place}, source {source.name}: parent")
        scales[f"scale for source {source.name}"] = source.scale
    for key, scale in scales.items():
        _require(LEAST_SCALE <= scale <= GREATEST_SCALE, f"{place}: give a {key} from 0.000001 to 1000000")
    shares = {"threshold": gate.threshold, "min_posterior": gate.min_posterior}
    for rule in gate.rules:
        numbers = {key: value for key, value in asdict(rule).items() if isinstance(value, Fraction)}
        shares |= {f"{key} for rule {rule.kind}": value for key, value in numbers.items() if not 0 <= value <= 1}
    for key, share in shares.items():
        _require(0 <= share <= 1, f"{place}: give a {key} from 0 to 1")
    _require(
        len(gate.base_rate) == len(gate.actions) and min(gate.base_rate) >= 0 and sum(gate.base_rate) == 1,
        f"{place}: give a base_rate with one share for each action, none negative, that sum to 1",
    )
    for rule in ALWAYS_TESTED:
        _require(type(rule) in map(type, gate.rules), f"{place}: its rules must include {rule.kind}")


def check_names(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).items():
        _require(count == 1, f"{what} {name!r:.60} is given twice; give it once")
        _require(is_name(name), f"{what} {name!r:.60} {NO_NAME}")


NO_NAME = f"is no name; give 1 to {MAX_NAME_CHARACTERS:,} characters, with no NUL and no space at either end"


def is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_CHARACTERS and "\0" not in name and name == name.strip()


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise Refused(message)
