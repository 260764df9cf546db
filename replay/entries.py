"""Events as people read them in the log."""

from collections.abc import Collection, Iterator
from datetime import datetime

from msgspec import Struct

from upheld.ledger import events
from upheld.ledger.chain import Event, Log
from upheld.ledger.columns import Column, view
from upheld.ledger.receipts import Receipt
from upheld.replay.wording import Readable, counted, listed, moment, printable, range_text, rounded, when

EDITS = frozenset({"revoke", "restore", "retract", "retire", "assign", "switch", "rotate", "adopt"})


class Entry(Struct, Readable, frozen=True, gc=False):
    """`name` is what the event is about. `file` and `digest` name the table that it came from, by its BLAKE3."""

    position: int
    time: datetime
    actor: str
    kind: str
    name: str
    detail: str
    hash: str
    reason: str | None = None
    file: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        said = "  ".join(
            filter(
                None, [self.name, self.detail, self.file and f"from {self.file}", self.reason and f"({self.reason})"]
            )
        )
        return printable(f"{self.position:>6}  {when(self.time)}  {self.actor}  {self.kind:<11} {said}").rstrip()


def entries(
    log: Log, after: int, until: int, kinds: Collection[str], names: Collection[str], actors: Collection[str]
) -> Iterator[Entry]:
    """An empty filter lets everything through."""
    for event in log.events(after, until):
        header = event.header
        if (not kinds or header.kind in kinds) and (not actors or header.actor in actors):
            body = None if header.kind == "ids" else event.body()
            if not names or any(name in names for name in _names(body)):
                yield entry_of(event, body)


def _names(body: events.Body | None) -> list[str]:
    """What the event is about, then whatever else it names."""
    fields = ("name", "audit", "monitor", "gate", "channel", "claim", "population", "premise")
    return [*(name for field in fields if (name := getattr(body, field, None))), *getattr(body, "premises", ())]


def entry_of(event: Event, body: events.Body | None) -> Entry:
    header, file = event.header, getattr(body, "file", None)
    return Entry(
        header.position,
        moment(header.time_us),
        header.actor,
        header.kind,
        next(iter(_names(body)), ""),
        _detail(body),
        event.hash.hex(),
        getattr(body, "reason", None),
        file.name if file else None,
        file.digest.hex() if file else None,
    )


def _rows(column: Column, noun: str) -> str:
    return counted(len(view(column) if isinstance(column, bytes) else column), noun)


def _detail(body: events.Body | None) -> str:
    match body:
        case events.Observe():
            return f"{_rows(body.subjects, 'value')} on {listed(body.premises)}"
        case events.Retract():
            return (
                _rows(body.subjects, "subject")
                + f" on {body.premise}" * bool(body.premise)
                + ", kept for audits" * body.keep_audits
            )
        case events.Draw() | events.Unavailable():
            return _rows(body.subjects, "subject")
        case Receipt():
            return f"{body.verdict} {range_text(body.low, body.high)}"
        case events.Cases():
            return _rows(body.actions, "case")
        case events.Outcomes():
            return _rows(body.values, "row")
        case events.Init():
            return f"risk budget {rounded(body.risk)}"
        case events.Premise():
            return body.statement
        case events.Subjects():
            return counted(body.count, "subject")
        case events.Attributes():
            return f"{_rows(body.subjects, f'{body.type} value')} in {body.population}"
        case events.Channel():
            return f"{body.type} on {body.population}"
        case events.Relation():
            return (
                "; ".join(body.text)
                + f" where {body.where_text}" * bool(body.where_text)
                + f" on {listed(body.premises)}"
            )
        case events.Claim():
            return body.text
        case events.Audit():
            return f"of {body.claim} by {body.method}, risk {rounded(body.risk)}"
        case events.Seed():
            return f"from the {body.source}"
        case events.Attest():
            return range_text(body.low, body.high)
        case events.Monitor():
            return f"rate {body.operator} {rounded(body.rate)}, risk {rounded(body.risk)}"
        case events.Switch():
            return (
                listed(f"{rounded(each.rate)}={rounded(each.weight)}" for each in body.prior)
                + ", rebased" * body.rebase
            )
        case events.Gate():
            return f"actions {listed(body.actions)}"
        case events.Assign():
            if body.cases is None:
                return f"{body.source} has parents {listed(body.parents)}"
            cases = _rows(body.cases, "case") if body.cases else "all earlier cases"
            return f"{body.source} had parents {listed(body.parents)} in {cases}"
        case events.Adopt():
            return f"forked from {body.source}"
    return ""
