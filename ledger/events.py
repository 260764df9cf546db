"""The body of every kind of event. docs/format.md gives their bytes and meaning."""

from fractions import Fraction
from typing import Literal, TypeAlias

from upheld.ledger.columns import Column
from upheld.ledger.receipts import Receipt
from upheld.ledger.record import Record
from upheld.ledger.rules import Rule
from upheld.ledger.syntax import Expression, Term

Context: TypeAlias = dict[str, str | bool | int | float | None]
AttributeType: TypeAlias = Literal["text", "number", "date"]
Missing: TypeAlias = Literal["zero", "exclude", "remove", "isolate"]


class File(Record, frozen=True, array_like=True):
    name: str
    digest: bytes


class Init(Record, frozen=True):
    ledger: bytes
    risk: Fraction
    audits: int
    key: bytes


class Rotate(Record, frozen=True):
    """A new signing key. The old key signs the ledger's head together with the new key."""

    key: bytes
    endorsement: bytes
    reason: str


class Adopt(Record, frozen=True):
    """A copy became writable here. Nothing vouches for the new key, and the original may go on."""

    key: bytes
    source: str
    reason: str


class Premise(Record, frozen=True):
    name: str
    statement: str


class Ids(Record, frozen=True):
    """The ids of the next event's subjects or rows, each ended by NUL. Replay never reads this body."""

    salt: bytes
    ids: bytes


class Subjects(Record, frozen=True):
    population: str
    count: int
    id_columns: tuple[str, ...]
    file: File | None


class Attributes(Record, frozen=True):
    """One attribute's values for subjects that had none.

    Text is an index into `labels`; a number is `value * 10**exponent`; a date is microseconds since 1970 in UTC.
    """

    population: str
    name: str
    type: AttributeType
    subjects: Column
    values: Column
    exponents: Column
    labels: tuple[str, ...]
    file: File | None


class Channel(Record, frozen=True):
    """Values are whole numbers from `low` to `high`: a level's index, or a number times `10**decimals`."""

    name: str
    population: str
    type: Literal["binary", "category", "number"]
    levels: tuple[str, ...]
    low: int
    high: int
    decimals: int


class Relation(Record, frozen=True):
    """With a target, its one formula gives that channel's value. Without, every formula is a test that holds."""

    name: str
    population: str
    text: tuple[str, ...]
    where_text: str | None
    target: str | None
    formulas: tuple[Expression, ...]
    where: Expression
    premises: tuple[str, ...]


class Claim(Record, frozen=True):
    name: str
    population: str
    text: str
    terms: tuple[Term, ...]
    constant: Fraction
    operator: Literal["<=", ">="]
    threshold: Fraction
    requires: tuple[str, ...]


class Observe(Record, frozen=True):
    channel: str
    premises: tuple[str, ...]
    subjects: Column
    values: Column
    file: File | None


class Retract(Record, frozen=True):
    channel: str
    subjects: Column
    premise: str | None
    keep_audits: bool
    reason: str


class Unavailable(Record, frozen=True):
    channel: str
    subjects: Column
    reason: str


class Revoke(Record, frozen=True):
    name: str
    reason: str


class Restore(Record, frozen=True):
    name: str
    reason: str


class Retire(Record, frozen=True):
    name: str
    reason: str


class Statistic(Record, frozen=True):
    """The sum of an expression over an audit's subjects, counted in units above the least it could be.

    Each subject adds `low + unit * k`, for a whole k from 0 to `span`. Totals up to `pivot` are on the threshold's
    lower side. `span` and `pivot` are whole numbers that may pass 64 bits.
    """

    expression: Expression
    low: Fraction
    unit: Fraction
    span: Fraction
    pivot: Fraction
    risk: Fraction


class Audit(Record, frozen=True):
    """Funds an audit and freezes its design. `frame` is a compressed bitmap over the first `size` subjects."""

    name: str
    claim: str
    population: str
    size: int
    frame: bytes
    statistics: tuple[Statistic, ...]
    method: str
    looks: tuple[int, ...]
    shuffle: str
    predictor: str | None
    premises: tuple[str, ...]
    commitment: bytes | None
    strategy: str
    where_text: str | None

    @property
    def risk(self) -> Fraction:
        return sum((statistic.risk for statistic in self.statistics), Fraction(0))


class Seed(Record, frozen=True):
    audit: str
    value: str
    source: Literal["system", "outsider", "operator"]


class Draw(Record, frozen=True):
    audit: str
    subjects: Column


class Attest(Record, frozen=True):
    """An outside interval for an external audit's one statistic, or for the ratio of its two."""

    audit: str
    low: Fraction
    high: Fraction


class Alternative(Record, frozen=True, array_like=True):
    rate: Fraction
    weight: Fraction


class Monitor(Record, frozen=True):
    name: str
    operator: Literal["<=", ">=", "=="]
    rate: Fraction
    prior: tuple[Alternative, ...]
    risk: Fraction
    premises: tuple[str, ...]
    method: str


class Outcomes(Record, frozen=True):
    """New rows of a monitor, named by the `Ids` event just before. `previous` is its last such event, or 0."""

    monitor: str
    previous: int
    values: Column
    file: File | None


class Switch(Record, frozen=True):
    monitor: str
    prior: tuple[Alternative, ...]
    rebase: bool


class Source(Record, frozen=True):
    name: str
    parents: tuple[str, ...]
    premises: tuple[str, ...]
    scale: Fraction
    role: str
    optional: bool


class Gate(Record, frozen=True, cache_hash=True):
    name: str
    actions: tuple[str, ...]
    threshold: Fraction
    scale: Fraction
    min_origins: int
    min_posterior: Fraction
    prior_strength: Fraction
    base_rate: tuple[Fraction, ...]
    missing: Missing
    requires: tuple[str, ...]
    rules: tuple[Rule, ...]
    sources: tuple[Source, ...]
    independent: str | None
    method: str


class Assign(Record, frozen=True):
    """New parents for a source: its declared ones, or, with `cases`, those that it gave in these recorded cases.

    A gate's cases are numbered from 0 in the order of recording. An empty list stands for all of them so far.
    """

    gate: str
    source: str
    parents: tuple[str, ...]
    cases: Column | None
    reason: str


class Opinions(Record, frozen=True):
    """Cases and their opinions as given, in columns. `counts` has a row a case; the rest have a row an opinion.

    `numbers` holds columns of little-endian doubles: quality, conflict, then one for each action. `links` pairs an
    opinion with a parent that it named. `verbatim` keeps the JSON of opinions that fit no columns.
    """

    ids: bytes
    counts: Column
    source_names: tuple[str, ...]
    sources: Column
    forms: Column
    numbers: bytes
    parent_names: tuple[str, ...]
    links: tuple[Column, Column]
    case_contexts: dict[int, Context]
    contexts: dict[int, Context]
    verbatim: dict[int, str]


class Cases(Record, frozen=True):
    """Decided cases, numbered from `first`. `rules` is the index of each one's first failing rule, or -1.

    `revoked` lists the gate's premises that stood revoked, `unmet` its required claims and monitors that did not hold,
    and `receipts` the decision events of its required claims.
    """

    gate: str
    first: int
    opinions: Opinions
    revoked: tuple[str, ...]
    unmet: tuple[str, ...]
    receipts: tuple[int, ...]
    actions: Column
    rules: Column
    file: File | None


Body: TypeAlias = (
    Init
    | Rotate
    | Adopt
    | Premise
    | Ids
    | Subjects
    | Attributes
    | Channel
    | Relation
    | Claim
    | Observe
    | Retract
    | Unavailable
    | Revoke
    | Restore
    | Retire
    | Audit
    | Seed
    | Draw
    | Attest
    | Receipt
    | Monitor
    | Outcomes
    | Switch
    | Gate
    | Assign
    | Cases
)

KINDS: dict[type[Body], tuple[str, int]] = {
    Init: ("init", 1),
    Rotate: ("rotate", 1),
    Adopt: ("adopt", 1),
    Premise: ("premise", 1),
    Ids: ("ids", 1),
    Subjects: ("subjects", 1),
    Attributes: ("attributes", 1),
    Channel: ("channel", 1),
    Relation: ("relation", 1),
    Claim: ("claim", 1),
    Observe: ("observe", 1),
    Retract: ("retract", 1),
    Unavailable: ("unavailable", 1),
    Revoke: ("revoke", 1),
    Restore: ("restore", 1),
    Retire: ("retire", 1),
    Audit: ("audit", 1),
    Seed: ("seed", 1),
    Draw: ("draw", 1),
    Attest: ("attest", 1),
    Receipt: ("decision", 1),
    Monitor: ("monitor", 1),
    Outcomes: ("outcomes", 1),
    Switch: ("switch", 1),
    Gate: ("gate", 1),
    Assign: ("assign", 1),
    Cases: ("cases", 1),
}
