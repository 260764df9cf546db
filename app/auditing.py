"""Funding audits, seeding them, and drawing their subjects."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from itertools import count

import numpy as np
from msgspec import Struct

from upheld.arguments import Location, Names, Rational, names, rational, whole_number
from upheld.handle import Handle, Written
from upheld.ledger import events
from upheld.ledger.columns import Array, blocks, pack
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.syntax import channels_in
from upheld.projections.audits import design
from upheld.projections.audits.acquisition import channels_read, default_risk, next_draw
from upheld.projections.audits.evidence import groups_of
from upheld.projections.audits.funded import EXTERNAL, pack_frame
from upheld.projections.audits.methods import BETTING, METHODS
from upheld.projections.audits.shuffle import SHUFFLE
from upheld.projections.evaluation import Rows
from upheld.projections.fold import seed_commitment
from upheld.projections.parsing import Parser, expression_of
from upheld.projections.state import State, lookup
from upheld.replay.decisions import claim_in_use
from upheld.replay.history import Command
from upheld.replay.wording import Readable, counted, listed, printable, rounded
from upheld.subjects import DEFAULT_ID, ids_of

METHOD_NAMES = {method.partition("/")[0]: method for method in (*METHODS, EXTERNAL)}
STRATEGIES = ("complement", "fresh", "guided")
FIRST_LOOK = 32


class Funded(Struct, Readable, frozen=True):
    audit: str
    risk: Fraction
    position: int
    subjects: int
    risk_left: Fraction

    def __str__(self) -> str:
        return (
            f"funded audit {printable(self.audit)} of {counted(self.subjects, 'subject')} "
            f"with risk {rounded(self.risk)}; {rounded(self.risk_left, -1)} is left; position {self.position}"
        )


class Drawn(list[str]):
    """The ids to label, with the `channels` to label them in."""

    def __init__(self, subjects: Iterable[str], channels: Sequence[str], position: int) -> None:
        super().__init__(subjects)
        self.channels, self.position = channels, position


class Auditing(Handle):
    def audit(
        self,
        claim: str,
        *,
        name: str | None = None,
        risk: Rational | None = None,
        where: str | None = None,
        premises: Names = (),
        method: str = "betting",
        looks: str | Iterable[int] | None = None,
        strategy: str = "complement",
        predictor: str | None = None,
        seed: str | int | None = None,
        seed_commit: str | None = None,
    ) -> Funded:
        """Fund an audit of a claim's statistic. Its risk is spent at once, and for good."""
        method = lookup(METHOD_NAMES, method, "method")
        lookup(dict.fromkeys(STRATEGIES, True), strategy, "strategy")
        if seed is not None and (seed_commit is not None or method == EXTERNAL):
            raise InputError("--seed goes neither with --seed-commit nor with --method external")
        with self._command() as command:
            state = command.state
            stated = claim_in_use(state, claim)
            spend = default_risk(state) if risk is None else rational(risk, "--risk")
            if not state.risk_left:
                raise Refused("the risk budget is spent; observing the unknown subjects directly costs no risk")
            aims, frame = _aims_and_frame(state, stated, method, strategy, where)
            size = int(np.count_nonzero(frame))
            body = events.Audit(
                name=name or _numbered_name(state),
                claim=claim,
                population=stated.population,
                size=len(frame),
                frame=pack_frame(frame),
                statistics=design.statistics_for(state, stated.population, aims, frame, spend),
                method=method,
                looks=_looks(looks, method, size),
                shuffle=SHUFFLE,
                predictor=predictor,
                premises=tuple(sorted(names(premises))),
                commitment=None if seed_commit is None else _commitment(seed_commit),
                strategy=strategy,
                where_text=where,
            )
            design.check_design(state, body, frame)
            command.add(body)
            if seed is not None:
                command.add(events.Seed(body.name, str(seed), "operator"))
            elif seed_commit is None and method != EXTERNAL:
                command.add(events.Seed(body.name, secrets.token_hex(32), "system"))
            return Funded(body.name, spend, state.position, size, state.risk_left)

    def seed(self, audit: str, value: str) -> Written:
        """Give a funded audit the seed that an outsider committed to, with or without a line end."""
        with self._reading() as state:
            commitment = state.audit(audit).definition.commitment
        spellings = (f"{value}{end}" for end in ("\n", "\r\n"))
        meant = next((each for each in spellings if seed_commitment(each) == commitment), str(value))
        return self._write(events.Seed(audit, meant, "outsider"))

    def attest(self, audit: str, *, low: Rational, high: Rational) -> Written:
        """Give an external audit its interval for the claim's left side."""
        return self._write(events.Attest(audit, rational(low, "--low"), rational(high, "--high")))

    def draw(self, audit: str, n: int, *, output: Location | None = None, force: bool = False) -> Drawn:
        """Record a draw, and list up to n subjects to label: those drawn and still unlabelled, then new ones.

        `output` names a table to write, which `observe` takes back once it is filled in.
        """
        with self._command() as command:
            drawn, _ = self._draw(command, audit, whole_number(n, "-n", 1), ())
            if output is not None:  # Written first, so that a path that fails records no draw.
                from upheld.tables import write_table

                population = command.state.populations[command.state.audits[audit].definition.population]
                id_columns = population.id_columns or (DEFAULT_ID,)
                parts = [name.split("|", len(id_columns) - 1) for name in drawn]
                ids = {column: [each[at] for each in parts] for at, column in enumerate(id_columns)}
                write_table(output, ids | {name: [None] * len(drawn) for name in drawn.channels}, force)
            return drawn

    def _draw(self, command: Command, name: str, count: int, passed: Collection[int]) -> tuple[Drawn, Array]:
        state = command.state
        if name not in state.audits and name in state.claims:
            own = [each for each, audit in state.audits.items() if audit.definition.claim == name]
            fix = f"name one of its audits: {listed(reversed(own))}" if own else "fund one with `upheld audit`"
            raise Refused(f"{name!r} is a claim, not an audit; {fix}")
        audit = state.audit(name)
        if audit.definition.method == EXTERNAL:
            raise Refused(f"audit {name!r} is external and draws nothing; give its interval with `upheld attest`")
        if audit.seed is None:
            raise Refused(f"audit {name!r} awaits its committed seed; give it with `upheld seed`")
        if not state.is_active(audit):
            raise Refused(f"audit {name!r} or one of its premises is revoked; restore it, or fund another")
        subjects, fresh = next_draw(state, audit, count, passed)
        for block in blocks(len(fresh)):
            command.add(events.Draw(name, pack(fresh[block])))
        population = audit.definition.population
        ids = ids_of(self._history, state, population).names(subjects)
        return Drawn(ids, channels_read(groups_of(state, audit)), state.position), subjects


def _numbered_name(state: State) -> str:
    numbered = (f"audit-{number}" for number in count(len(state.audits) + 1))
    return next(name for name in numbered if name not in state.audits and name not in state.premises)


def _aims_and_frame(
    state: State, claim: events.Claim, method: str, strategy: str, where: str | None
) -> tuple[list[design.Aim], Array]:
    rows = Rows(state, claim.population)
    aims = (design.outside_aims if method == EXTERNAL else design.aims_of)(state, claim)
    frame = np.ones(rows.count, dtype=bool)
    if method != EXTERNAL:
        frame = design.unknown_subjects(state, claim.population, aims, observed=strategy != "fresh")
        if strategy == "guided":
            from upheld.projections.search.worlds import contested_subjects

            frame = frame & contested if (frame & (contested := contested_subjects(state, claim))).any() else frame
    if where is not None:
        test = Parser(state, claim.population).test(expression_of(where))
        if channels_in(test):
            raise Refused("--where chooses subjects by their attributes; a channel is not known before the draw")
        rows.require_readable(test)
        frame = frame & rows.truth(test)
    if not frame.any():
        among = " among those that --where chooses" if where else ""
        raise Refused(
            f"no subject's part in {claim.name!r} is unknown{among}, so there is nothing to audit; run `upheld check`"
        )
    return aims, frame


def _looks(looks: str | Iterable[int] | None, method: str, size: int) -> tuple[int, ...]:
    """By default the sample doubles from look to look."""
    if looks is None:
        doubling = [FIRST_LOOK << power for power in range(size.bit_length()) if FIRST_LOOK << power < size]
        return () if method in (BETTING, EXTERNAL) else tuple(doubling or [size])
    given = looks.split(",") if isinstance(looks, str) else looks
    return tuple(sorted({min(size, whole_number(look, "--looks", 1)) for look in given}))


def _commitment(text: str) -> bytes:
    digits = text.strip().lower()
    if len(digits) != 64 or set(digits) - set("0123456789abcdef"):
        raise InputError("--seed-commit takes the SHA-256 of the seed's text, as 64 hexadecimal digits")
    return bytes.fromhex(digits)
