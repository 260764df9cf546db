"""Seeded random histories over a hidden truth, and the slow, obvious oracle that judges their ranges.

Every channel has a few values, so a subject's possibilities can be listed one by one with Python's own `eval`.
"""

import random
from fractions import Fraction

import cvxpy
import numpy as np

DOMAINS = {"x": range(9), "y": range(6), "z": range(-2, 4), "high": (0, 1), "grade": range(4), "label": "abcde"}
CHANNELS = {
    "x": {"type": "number", "range": [0, 8], "decimals": 0},
    "y": {"type": "number", "range": [0, 5], "decimals": 0},
    "z": {"type": "number", "range": [-2, 3], "decimals": 0},
    "high": {"type": "binary"},
    "grade": {"type": "category", "levels": [0, 1, 2, 3]},
    "label": {"type": "category", "levels": list("abcde")},
}
# Each relation as the plan gives it, and as Python tests it.
RELATIONS = [
    ({"map": "y = min(x, 5)"}, "y == min(x, 5)"),
    ({"map": "y = max(x - 3, 0)"}, "y == max(x - 3, 0)"),
    ({"map": "z = x / 3"}, "abs(z - F(x, 3)) <= F(1, 2)"),
    ({"map": "z = y - 2", "where": "site == 'n'"}, "site != 'n' or z == y - 2"),
    ({"map": "high = x > 4"}, "high == (x > 4)"),
    ({"map": "high = grade != '0'"}, "high == (grade != 0)"),
    ({"map": "high = label in ('a', 'b')"}, "high == (label in 'ab')"),
    ({"map": "high = x < 2 or y >= 4"}, "high == (x < 2 or y >= 4)"),
    ({"map": "high = label != v1"}, "high == (label != v1)"),
    ({"holds": ["y <= x + 1", "y >= x - 4"]}, "x - 4 <= y <= x + 1"),
    ({"holds": ["2 * y + z <= x + w"], "where": "site == 's'"}, "site != 's' or 2 * y + z <= x + w"),
    ({"holds": ["z <= grade"]}, "z <= grade"),
    ({"holds": ["abs(y - z) <= 2"], "where": "high == 1"}, "high != 1 or abs(y - z) <= 2"),
]
EXPRESSIONS = [
    "x", "y", "z", "high", "grade", "y - x / 2", "w * y", "label != v1", "(label != v1) - (label != v2)", "grade >= 2",
    "x * (label == 'a')", "w * (label in ('a', 'c')) + z", "(site == 'n') * x - 2 * high", "high * (grade == 1)",
]  # fmt: skip
CONDITIONS = ["True", "True", "site == 'n'", "w > 1 or site == 's'"]
PREMISES = ["p", "q", "r"]


def value(text, names):
    return eval(text.replace(" / 2", " * F(1, 2)"), {"F": Fraction}, names)


def names_in(text):
    return set(compile(text, "", "eval").co_names) & set(DOMAINS)


class World:
    def __init__(self, book, seed, size):
        self.book, self.random = book, random.Random(seed)
        pick = self.random.choice
        self.attributes = [
            {"site": "ns"[at % 2], "w": pick([0, 1, Fraction(3, 2), 4]), "v1": pick("abc"), "v2": pick("abd")}
            for at in range(size)
        ]
        self.relations = self.random.sample(RELATIONS, self.random.randint(0, 3))
        self.truth = [self._true_values(each) for each in self.attributes]
        self.records, self.revoked, self.audits, self.claims = set(), set(), {}, {}
        for at in range(3):
            self.claims[f"c{at}"] = pick(EXPRESSIONS), pick(CONDITIONS)
        table = [{"id": f"s{at}", **each, "w": float(each["w"])} for at, each in enumerate(self.attributes)]
        book.declare(
            {
                "premises": dict.fromkeys([*PREMISES, "r0", "r1", "r2"], "holds"),
                "populations": {"all": {"file": table, "id": "id", "attributes": ["site", "w", "v1", "v2"]}},
                "channels": CHANNELS,
                "relations": {f"m{at}": {**each[0], "premises": [f"r{at}"]} for at, each in enumerate(self.relations)},
                "claims": {name: {"that": f"mean({e}, where={c}) <= 1"} for name, (e, c) in self.claims.items()},
            }
        )

    def _true_values(self, attributes):
        for _ in range(10**6):
            values = {name: self.random.choice(domain) for name, domain in DOMAINS.items()}
            if all(value(test, values | attributes) for _, test in self.relations):
                return values
        raise AssertionError("no values fit these relations")

    def mean(self, claim):
        expression, condition = self.claims[claim]
        rows = [truth | each for truth, each in zip(self.truth, self.attributes) if value(condition, each)]
        return Fraction(sum(value(expression, row) for row in rows), len(rows))

    def step(self):
        pick, book = self.random.choice, self.book
        action = pick(["observe"] * 4 + ["retract", "toggle", "toggle", "attest"])
        channel = pick(list(DOMAINS))
        subjects = self.random.sample(range(len(self.truth)), self.random.randint(1, len(self.truth) * 2 // 3))
        premises = frozenset(self.random.sample(PREMISES, pick([1, 1, 2])))
        if action == "observe" and not premises & self.revoked:
            book.observe({f"s{at}": self.truth[at][channel] for at in subjects}, channel=channel, premises=premises)
            self.records |= {(channel, at, premises) for at in subjects}
        elif action == "retract":
            premise = pick([None, *PREMISES])
            gone = {each for each in self.records if each[0] == channel and each[1] in subjects}
            if gone := {each for each in gone if premise is None or premise in each[2]}:
                book.retract(channel=channel, subjects=[f"s{at}" for at in subjects], premise=premise, reason="test")
                self.records -= gone
        elif action == "toggle":
            name = pick([*PREMISES, "r0", "r1", *self.audits])
            (book.restore if name in self.revoked else book.revoke)(name, reason="test")
            self.revoked ^= {name}
        elif action == "attest":
            claim, name = pick(list(self.claims)), f"a{len(self.audits)}"
            low, high = (self.mean(claim) + sign * Fraction(pick([0, 1, 3, 10]), 20) for sign in (-1, 1))
            book.audit(claim, name=name, method="external", risk="0.001")
            book.attest(name, low=low, high=high)
            self.audits[name] = claim, low, high

    def _possibilities(self, subject, claims):
        """Each distinct way that the subject could add to these claims' sums."""
        tests = [test for at, (_, test) in enumerate(self.relations) if f"r{at}" not in self.revoked]
        used = sorted(set().union(*map(names_in, [*tests, *(self.claims[claim][0] for claim in claims)])))
        known = {each[0] for each in self.records if each[1] == subject and not each[2] & self.revoked}
        options = [[self.truth[subject][name]] if name in known else DOMAINS[name] for name in used]
        parts = [f"({e}) * bool({c})".replace(" / 2", " * F(1, 2)") for e, c in map(self.claims.get, claims)]
        loops = " ".join(f"for {name} in options[{at}]" for at, name in enumerate(used))
        listing = f"{{({', '.join(parts)},) {loops} if {' and '.join(f'({test})' for test in tests) or True}}}"
        return sorted(eval(listing, {"F": Fraction, "options": options, **self.attributes[subject]}))

    def oracle_range(self, claim):
        """One variable for each subject and each of its possibilities."""
        audits = [each for name, each in self.audits.items() if name not in self.revoked]
        claims = [claim, *(each[0] for each in audits)]
        listed = [self._possibilities(subject, claims) for subject in range(len(self.truth))]
        sizes = [sum(bool(value(self.claims[name][1], each)) for each in self.attributes) for name in claims]
        if not audits:
            return tuple(float(sum(end(each)[0] for each in listed) / sizes[0]) for end in (min, max))
        owners = np.repeat(np.arange(len(listed)), list(map(len, listed)))
        weights = cvxpy.Variable(len(owners), nonneg=True)
        means = (np.array([row for each in listed for row in each], dtype=float) / sizes).T @ weights
        rules = [(owners == np.arange(len(listed))[:, None]) @ weights == 1]
        rules += [means[1:] >= [float(each[1]) for each in audits], means[1:] <= [float(each[2]) for each in audits]]
        return tuple(
            cvxpy.Problem(aim(means[0]), rules).solve(solver="HIGHS") for aim in (cvxpy.Minimize, cvxpy.Maximize)
        )

    @property
    def has_whole_vertices(self):
        """Where a polytope has corners off the grid, the product's range may be wider than the listing's."""
        return not any("/ 3" in str(plan) or "2 * y" in str(plan) for plan, _ in self.relations)
