"""What a ledger should answer, worked out plainly. It shares no code with upheld.

There is one 0/1 channel, a claim that its mean is at most a half, outside audits of it, and a gate that requires it.
"""

from dataclasses import dataclass, field
from fractions import Fraction

PREMISES = ("a", "b", "camera")


class Refusal(Exception):
    """The ledger must refuse this command, and write nothing."""


def require(holds: object) -> None:
    if not holds:
        raise Refusal


@dataclass
class Model:
    """A record is a subject, its premises and a value. An audit is its population's size, and the ends of its count."""

    size: int
    risk_left: Fraction = Fraction("0.05")
    records: set[tuple[int, frozenset[str], int]] = field(default_factory=set)
    revoked: set[str] = field(default_factory=set)
    audits: dict[str, tuple[int, tuple[int, int] | None]] = field(default_factory=dict)
    cases: dict[str, tuple[tuple[str, str], str]] = field(default_factory=dict)
    outcomes: dict[str, int] = field(default_factory=dict)

    def grow(self, size: int) -> None:
        self.size = max(self.size, size)

    def observe(self, values: dict[int, int], premises: frozenset[str]) -> None:
        require(max(values) < self.size and not premises & self.revoked)
        self.records |= {(subject, premises, value) for subject, value in values.items()}

    def retract(self, subjects: list[int], premise: str | None) -> None:
        gone = {each for each in self.records if each[0] in subjects and (premise is None or premise in each[1])}
        require(max(subjects) < self.size and gone)
        self.records -= gone

    def revoke(self, name: str) -> None:
        require(name in (*PREMISES, *self.audits) and name not in self.revoked)
        self.revoked.add(name)

    def restore(self, name: str) -> None:
        require(name in self.revoked)
        self.revoked.remove(name)

    def audit(self, name: str, risk: Fraction) -> None:
        require(name not in self.audits and risk <= self.risk_left)
        self.audits[name], self.risk_left = (self.size, None), self.risk_left - risk

    def attest(self, name: str, low: Fraction, high: Fraction) -> None:
        require(name in self.audits and self.audits[name][1] is None)
        size = self.audits[name][0]
        self.audits[name] = size, (-(-low * size // 1), high * size // 1)

    def monitor(self, outcomes: dict[str, int]) -> None:
        require(all(self.outcomes.get(name, value) == value for name, value in outcomes.items()))
        self.outcomes |= outcomes

    def gate(self, case: str, votes: tuple[str, str]) -> str:
        if "camera" in self.revoked:
            response = "confirm" if self.check()[0] == "ADMIT" else "hold"
        else:
            response = "hold" if self.check()[0] != "ADMIT" else "admit" if votes[0] == votes[1] else "confirm"
        require(self.cases.setdefault(case, (votes, response))[0] == votes)
        return self.cases[case][1]

    def check(self) -> tuple[str, Fraction | None, Fraction | None]:
        counts = {0}
        for subject in range(self.size):
            said = {value for each, premises, value in self.records if each == subject and not premises & self.revoked}
            counts = {count + value for count in counts for value in (0, 1) if said <= {value}}
            for name, (size, ends) in self.audits.items():
                if size == subject + 1 and ends and name not in self.revoked:
                    counts = {count for count in counts if ends[0] <= count <= ends[1]}
        if not counts:
            return "OPEN", None, None
        low, high = Fraction(min(counts), self.size), Fraction(max(counts), self.size)
        return "ADMIT" if high <= 0.5 else "REFUTE" if low > 0.5 else "OPEN", low, high

    def summary(self) -> tuple[object, ...]:
        return self.check(), self.size, self.risk_left, len(self.cases), len(self.outcomes), self.revoked & {*PREMISES}
