"""The whole acquisition loop: reuse what is known, fund an audit if one is needed, and buy labels until a verdict."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from msgspec.structs import replace

from upheld.arguments import Names, Rational, TableOptions, dialect_of, names, rational, whole_number
from upheld.auditing import METHOD_NAMES, Auditing
from upheld.checking import Checking
from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.events import Claim
from upheld.ledger.receipts import Reason
from upheld.ledger.syntax import ONE, channels_in
from upheld.observing import Observing, is_by_id
from upheld.projections.audits.acquisition import audit_under_way, default_risk, wanted_subjects
from upheld.projections.audits.funded import EXTERNAL
from upheld.projections.regions.judge import scope_of_claim
from upheld.projections.state import State, lookup
from upheld.replay.advice import latest_audit
from upheld.replay.decisions import Cost, Decision, claim_in_use, decide
from upheld.replay.progress import progress
from upheld.replay.wording import listed
from upheld.subjects import subjects_named, subjects_of
from upheld.withdrawing import Withdrawing

if TYPE_CHECKING:
    from upheld.oracles import Answers
    from upheld.tables import Table

Oracle: TypeAlias = Callable[[list[str]], Mapping[str, Any]]


class Resolving(Auditing, Checking, Observing, Withdrawing):
    def resolve(
        self,
        claim: str,
        *,
        premises: Names,
        oracle: Oracle | str | None = None,
        answers: Any = None,
        channel: str | None = None,
        risk: Rational | None = None,
        batch: int | None = None,
        limit: int | None = None,
        record: bool = False,
        name: str | None = None,
        method: str = "betting",
        looks: str | Iterable[int] | None = None,
        strategy: str = "complement",
        predictor: str | None = None,
        seed: str | int | None = None,
        id: Names | None = None,
        column: str | None = None,
        map: Mapping[Any, Any] | None = None,
        **options: Unpack[TableOptions],
    ) -> Decision:
        """Call `oracle(ids) -> {id: value}` until the claim is decided, or `limit` subjects have been asked for.

        For several channels it gives `{id: {channel: value}}`. None records a value as unavailable; an id that is
        left out is passed over in this call. By default a batch is 1% of the draws so far, or reaches the next look.
        In place of a function, `answers` is a table to look labels up in, or `oracle` is a program's command line.
        """
        is_function = callable(oracle)  # It may ask a person, whom a progress bar would disturb.
        premises, cost, passed = names(premises), Cost(), set[int]()
        batch = None if batch is None else whole_number(batch, "--batch", 1)
        left = 1 << 62 if limit is None else whole_number(limit, "--limit", 0)
        with self._reading() as state:
            _require_resolvable(state, claim, premises, channel, method)
            started_bytes = state.log_bytes
            if (oracle is None) == (answers is None):
                raise InputError("give either --answers, a table of labels, or --oracle")
            read = _channels_of(claim_in_use(state, claim))
            if is_by_id(answers):
                oracle, answers = partial(_look_up, {str(name): value for name, value in answers.items()}), None
            if not callable(oracle):
                reader = self._answers(state, claim, channel, id, column, map, options)
                oracle, channel = reader.from_table(answers) if oracle is None else reader.from_program(oracle), None
        audit: str | None = None
        stopped: Reason | None = None
        spent = set[str]()  # Audits with nothing left to ask, though the claim may still want their subjects.
        for _ in count() if is_function else progress(count(), None, "labelling", "batches"):
            with self._reading() as state:
                receipt = decide(state, claim, cost)
                if receipt.verdict != "OPEN" or {"conflict", "unqualified"} & set(receipt.reasons) or not left:
                    break
                if audit is None:
                    audit, stopped = _next_audit(state, claim, passed, spent, risk)
                    if stopped:
                        break
            is_new = audit is None
            if audit is None:
                audit = self.audit(
                    claim,
                    name=name,
                    risk=risk,
                    method=method,
                    looks=looks,
                    strategy=strategy,
                    predictor=predictor,
                    seed=seed,
                ).audit
                name, seed, strategy = None, None, "complement" if strategy == "guided" else strategy
            with self._command() as command:
                drawn, subjects = self._draw(command, audit, min(left, batch or _batch(command.state, audit)), passed)
            if not drawn and is_new:
                stopped = "no-access"
                break
            if not drawn:
                spent.add(audit)
                audit = None
                continue
            cost.labels += self._ask(oracle, list(drawn), [channel] if channel else read, premises)
            passed.update(subjects.tolist())
            left -= len(drawn)
        decision = self.check(claim, record=record)
        with self._reading() as state:
            cost.storage_bytes = state.log_bytes - started_bytes
        added = (stopped,) if stopped and stopped not in decision.reasons and decision.verdict == "OPEN" else ()
        return replace(decision, reasons=decision.reasons + added, cost=cost)

    def _answers(
        self,
        state: State,
        claim: str,
        channel: str | None,
        id: Names | None,
        column: str | None,
        translate: Mapping[Any, Any] | None,
        options: TableOptions,
    ) -> "Answers":
        from upheld.oracles import Answers

        stated = claim_in_use(state, claim)
        read = [channel] if channel else _channels_of(stated)
        if column is not None and len(read) > 1:
            raise InputError("this claim reads several channels; say with --channel which one --column holds")
        columns = {state.channels[name].channel: column or name for name in read}

        def subjects_in(table: "Table") -> Array:
            with self._reading() as now:
                return subjects_of(self._history, now, stated.population, table, names(id), [*columns.values()], True)

        def named(ids: list[str]) -> Array:
            with self._reading() as now:
                return subjects_named(self._history, now, stated.population, ids)

        wanted = names(id) or state.populations[stated.population].id_columns
        return Answers(columns, wanted, subjects_in, named, translate or {}, dialect_of(options))

    def _ask(self, oracle: Oracle, ids: list[str], channels: list[str], premises: tuple[str, ...]) -> int:
        """Record the oracle's answers, and count the values among them."""
        answers = oracle(ids)
        if not isinstance(answers, Mapping) or (
            len(channels) != 1 and not all(isinstance(each, Mapping) for each in answers.values())
        ):
            shape = "{id: value}" if len(channels) == 1 else "{id: {channel: value}}, or with channel=..., {id: value}"
            raise InputError(f"the oracle must return {shape}; the audit is kept, so a retry spends no more risk")
        by_channel: dict[str, dict[str, Any]] = {}
        for subject, answer in answers.items():
            for name, value in (answer if isinstance(answer, Mapping) else {channels[0]: answer}).items():
                by_channel.setdefault(name, {})[subject] = value
        bought = 0
        for name, values in by_channel.items():
            if given := {subject: value for subject, value in values.items() if value is not None}:
                bought += len(given) - self.observe(given, channel=name, premises=premises).blank
            if lacking := [subject for subject in values if subject not in given]:
                self.unavailable(channel=name, subjects=lacking, reason="the oracle had no value")
        return bought


def _look_up(answers: Mapping[str, Any], ids: list[str]) -> dict[str, Any]:
    return {name: answers[name] for name in ids if name in answers}


def _channels_of(claim: Claim) -> list[str]:
    expressions = [each for term in claim.terms for each in (term.numerator, term.denominator or ONE)]
    return sorted(frozenset[str]().union(*map(channels_in, expressions)))


def _require_resolvable(state: State, claim: str, premises: tuple[str, ...], channel: str | None, method: str) -> None:
    """Refuse what could never lead to a verdict, before any risk is spent or any label bought."""
    if not premises:
        raise InputError("the labels rest on a premise; name one with --premise")
    state.require_in_force(premises)
    if lookup(METHOD_NAMES, method, "method") == EXTERNAL:
        raise InputError("an external audit draws nothing; fund it with `upheld audit`, then `upheld attest` it")
    if channel is not None:
        lookup(state.channels, channel, "channel")
        scope = scope_of_claim(state, claim_in_use(state, claim))
        linked = scope.channels if scope else []
        if linked and channel not in linked:
            raise Refused(f"channel {channel!r} tells nothing about {claim!r}; give --channel one of {listed(linked)}")


def _next_audit(
    state: State, claim: str, passed: set[int], spent: set[str], risk: Rational | None
) -> tuple[str | None, Reason | None]:
    """An audit to go on with, or why no new one should be funded."""
    stated = claim_in_use(state, claim)
    scope = scope_of_claim(state, stated)
    if scope is None or not scope.region().varies[:, : len(scope.expressions)].any():
        return None, "empty"
    wanted = wanted_subjects(state, stated)
    wanted[list(passed)] = False
    if not wanted.any():
        return None, "no-access"
    if audit := audit_under_way(state, stated, wanted, spent):
        return audit.definition.name, None
    if (awaited := latest_audit(state, stated)) and awaited.definition.commitment and awaited.seed is None:
        name = awaited.definition.name
        raise Refused(f"audit {name!r} awaits its committed seed; give it with `upheld seed`, or revoke the audit")
    spend = default_risk(state) if risk is None else rational(risk, "--risk")
    return None, "no-budget" if not state.risk_left or spend > state.risk_left else None


def _batch(state: State, name: str) -> int:
    audit = state.audits[name]
    drawn = len(audit.drawn)
    return next((look - drawn for look in audit.definition.looks if look > drawn), max(1, drawn // 100))
