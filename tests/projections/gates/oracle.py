"""Algorithm 1 and the default rules, case by case in fractions, and random cases whose numbers are short decimals."""

from fractions import Fraction

ACTIONS = ["go", "slow", "stop"]


def exact(value):
    return Fraction(str(value))


def origins_of(parents):
    groups = []
    for source, own in parents.items():
        linked = [group for group in groups if any(own & parents[other] for other in group)]
        groups = [group for group in groups if group not in linked] + [{source}.union(*linked)]
    return groups


def decide(gate, case, revoked=()):
    """The response, rule, action, budget and origins."""
    size, sources = len(ACTIONS), gate["sources"]
    given = {name: [each for each in case["opinions"] if each["source"] == name] for name in sources}
    scales = {name: exact(each.get("scale", gate.get("scale", size))) for name, each in sources.items()}

    def evidence(name):
        """None stands for an opinion that is missing or revoked."""
        if not given[name] or set(sources[name].get("premises", ())) & set(revoked):
            return [None]
        return [
            [
                min(1, exact(each.get("quality", 1))) * (1 - exact(each.get("conflict", 0))) * scales[name] * exact(p)
                for p in each["p"]
            ]
            for each in given[name]
        ]

    parents = {
        name: {*each["parents"], *(p for o in given[name] for p in o.get("parents", ()))}
        for name, each in sources.items()
    }
    origins = origins_of(parents)
    members = [[(name, each) for name in origin for each in evidence(name)] for origin in origins]
    budget = [sum(min(each[k] if each else 0 for _, each in group) for group in members) for k in range(size)]
    most = [
        sum(max(each[k] if each else scales[name] for name, each in group) for group in members) for k in range(size)
    ]
    action, total = budget.index(max(budget)), sum(budget)
    rivals = [k for k in range(size) if k != action]
    backing = sum(all(each and all(each[action] > each[k] for k in rivals) for _, each in group) for group in members)
    response, rule = "admit", None
    if Fraction(total, size + total) < exact(gate["threshold"]):
        response, rule = "hold", "score"
    elif backing < gate.get("min_origins", 2):
        response, rule = "confirm", "origins"
    elif any(most[k] >= budget[action] for k in rivals):
        response, rule = "confirm", "dissent"
    return response, rule, ACTIONS[action], list(map(float, budget)), sorted(map(sorted, origins))


def random_gate(chance, sources=5):
    return {
        "actions": ACTIONS,
        "threshold": chance.choice([0.25, 0.5, 0.6]),
        "min_origins": chance.choice([1, 2, 2]),
        "sources": {
            f"s{at}": {"parents": chance.sample("abcdefghijkl", chance.choice([1, 1, 2])), "premises": [f"p{at}"]}
            | ({"scale": chance.choice([1, 2.5])} if chance.random() < 0.3 else {})
            for at in range(sources)
        },
    }


def random_opinion(chance, source, leaning):
    tenths = [leaning if chance.random() < 0.7 else chance.randrange(3) for _ in range(10)]
    opinion = {"source": source, "p": [tenths.count(k) / 10 for k in range(3)]}
    for key, values in (("quality", [0, 0.5, 0.9, 1.2]), ("conflict", [0.1, 0.25]), ("parents", [["a"], ["x", "y"]])):
        opinion |= {key: chance.choice(values)} if chance.random() < 0.15 else {}
    return opinion


def random_case(chance, gate, name):
    leaning = chance.randrange(3)
    spoken = [source for source in gate["sources"] for _ in range(chance.choice([0, 2] + [1] * 10))]
    opinions = [
        random_opinion(chance, each, leaning if chance.random() < 0.9 else chance.randrange(3)) for each in spoken
    ]
    return {"case": str(name), "opinions": opinions}
