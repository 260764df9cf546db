"""Seeded random commands, crashes and reopenings, each compared with the model."""

import os
import random
import signal
from collections import Counter
from copy import deepcopy
from fractions import Fraction
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import upheld
from tools.reliability.model import PREMISES, Model, Refusal
from tools.reliability.processes import child, messages

COMMANDS_A_LEDGER = 500
_SOURCES = {"eye": {"parents": ["eye"], "premises": ["camera"]}, "ear": {"parents": ["ear"]}}
_PLAN = {
    "premises": dict.fromkeys(PREMISES, "holds"),
    "channels": {"loss": {"type": "binary"}},
    "claims": {"claim": {"that": "mean(loss) <= 0.5"}},
    "monitors": {"live": {"null": "rate <= 0.5", "prior": {"0.9": 1}, "risk": "0.01"}},
    "gates": {"gate": {"actions": ["go", "stop"], "threshold": 0.25, "requires": ["claim"], "sources": _SOURCES}},
}
_WEIGHTS = {"observe": 8, "retract": 3, "revoke": 1, "restore": 2, "gate": 3, "record": 2, "monitor": 1}
_WEIGHTS |= {"audit": 1, "attest": 1, "grow": 1}


class Command(NamedTuple):
    """One command, as the model takes it and as the ledger does."""

    name: str
    arguments: tuple[Any, ...]
    method: str
    options: dict[str, Any]

    def on(self, book: upheld.Ledger) -> Any:
        return getattr(book, self.method)(**self.options)


def _population(size: int) -> dict[str, Any]:
    return {"populations": {"all": {"file": {"id": [f"s{at}" for at in range(size)]}, "id": "id"}}}


def _command(chance: random.Random, model: Model, truth: list[int]) -> Command:
    """Some are wrong on purpose: an unknown subject, a false value, a name that is taken."""
    (name,) = chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
    subjects = chance.sample(range(model.size + (chance.random() < 0.05)), chance.randint(1, model.size))
    audit, why = f"audit-{chance.randrange(12)}", {"reason": "simulated"}
    match name:
        case "observe":
            values = {each: truth[each] ^ (chance.random() < 0.004) for each in subjects}
            premises = frozenset(chance.sample("ab", chance.choice([1, 1, 2])))
            table = {f"s{each}": value for each, value in values.items()}
            return Command(name, (values, premises), name, {"table": table, "channel": "loss", "premises": premises})
        case "retract":
            premise, ids = chance.choice([None, "a", "b"]), [f"s{each}" for each in subjects]
            options = {"channel": "loss", "subject": ids, "premises": premise, **why}
            return Command(name, (subjects, premise), name, options)
        case "revoke" | "restore":
            target = chance.choice([*PREMISES, audit])
            return Command(name, (target,), name, {"name": target, **why})
        case "audit":
            risk = Fraction(chance.randint(1, 10), 1000)
            return Command(
                name, (audit, risk), name, {"claim": "claim", "name": audit, "risk": risk, "method": "external"}
            )
        case "attest":
            size = model.audits.get(audit, (1,))[0]
            low, high = (
                Fraction(sum(truth[:size]), size) + sign * Fraction(chance.randrange(30), 100) for sign in (-1, 1)
            )
            return Command(name, (audit, low, high), name, {"audit": audit, "low": low, "high": high})
        case "monitor":
            outcomes = {f"r{chance.randrange(400)}": int(chance.random() < 0.1) for _ in range(3)}
            return Command(name, (outcomes,), name, {"name": "live", "table": outcomes})
        case "gate":
            case, votes = f"c{chance.randrange(200)}", tuple(chance.choices(["go", "stop"], [4, 1], k=2))
            opinions = [{"source": source, "vote": vote} for source, vote in zip(_SOURCES, votes)]
            return Command(name, (case, votes), name, {"gate": "gate", "cases": [{"case": case, "opinions": opinions}]})
        case "grow":
            size = min(len(truth) - 1, model.size + chance.choice([-1, 0, 1, 2]))
            return Command(name, (size,), "declare", {"plan": _population(size)})
    return Command("check", (), "check", {"record": True})


def _summary(book: upheld.Ledger) -> tuple[object, ...]:
    status, decision = book.status(), book.check("claim")
    return (
        (decision.verdict, decision.low, decision.high),
        status.populations["all"],
        status.risk_left,
        sum(status.gates[0].responses.values()),
        status.monitors[0].rows,
        {each.premise for each in status.premises if each.revoked},
    )


def _crash(pipe: Connection, path: Path, command: Command, delay: float) -> None:
    book = upheld.open(path)
    book.status()
    signal.setitimer(signal.ITIMER_REAL, delay)  # Unhandled, the alarm ends the process as abruptly as a kill.
    try:
        command.on(book)
        pipe.send("acknowledged")
    finally:
        os._exit(0)


class _Episode:
    def __init__(self, folder: Path, chance: random.Random, tally: Counter[str]) -> None:
        self.folder, self.chance, self.tally, self.path = folder, chance, tally, folder / "0.ledger"
        self.truth = chance.choices([0, 1], chance.choice([(2, 1), (1, 1), (1, 2)]), k=40)
        self.model, self.book = Model(6, Fraction("0.04")), upheld.create(self.path)
        self.book.declare(_PLAN | _population(6))
        self.past = {self.book.position: self.model.summary()}

    def step(self) -> None:
        command, after, position = (
            _command(self.chance, self.model, self.truth),
            deepcopy(self.model),
            self.book.position,
        )
        try:
            expected = getattr(after, command.name)(*command.arguments)
        except Refusal:
            after, expected = self.model, Refusal
        if self.chance.random() < 0.01:
            with child(_crash, self.path, command, self.chance.uniform(1e-5, 0.006)) as (process, pipe):
                is_acknowledged = any(messages(pipe))
                process.join()
            self.book.declare({})  # A commit that was never acknowledged may show only to the next writer.
            self.model = after if is_acknowledged or self.book.position > position else self.model
            self.tally["crashes"] += 1
        else:
            try:
                result = command.on(self.book)
                assert expected is not Refusal, f"{command} was not refused"
                assert command.name != "gate" or result[0].response == expected, (command, result)
            except upheld.InputError as error:
                assert expected is Refusal and self.book.position == position, (command, error)
                self.tally["refusals"] += 1
            self.model = after
        self.disturb()
        summary = self.past[self.book.position] = self.model.summary()
        assert _summary(self.book) == summary, (command, _summary(self.book), summary)
        self.tally[f"{self.model.check()[0]} states"] += 1

    def disturb(self) -> None:
        roll = self.chance.random()
        if roll < 0.03:
            self.book.close()
            self.book = upheld.open(self.path)
            self.tally["reopenings"] += 1
        elif roll < 0.06:
            position = self.chance.choice(list(self.past))
            assert _summary(self.book.as_of(position)) == self.past[position]
            self.tally["past states"] += 1
        elif roll < 0.065:
            self.book.rebuild()
        elif roll < 0.067:
            copy = self.folder / f"{self.book.position}.copy"
            self.chance.choice([self.book.backup, self.book.export])(copy)
            self.book.close()
            self.book = upheld.adopt(copy, path := copy.with_suffix(".ledger"))
            self.path = path
            self.tally["adoptions"] += 1


def simulate(folder: Path, count: int, seed: int) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    for start in range(0, count, COMMANDS_A_LEDGER):
        with TemporaryDirectory(dir=folder) as scratch:
            episode = _Episode(Path(scratch), chance, tally)
            for _ in range(min(COMMANDS_A_LEDGER, count - start)):
                episode.step()
            with episode.book as book:
                book.export(bundle := Path(scratch) / "last.upheld")
                upheld.verify(bundle, key=book.key())
    return tally
