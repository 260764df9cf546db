"""The verifier: one streaming pass over a history, with no snapshot and no solver."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from upheld.ledger.chain import Event, Log
from upheld.ledger.checkpoint import Checkpoint, VerifierKey, checkpoint_body, origin_of
from upheld.ledger.errors import Damaged, Refused
from upheld.ledger.merkle import Frontier
from upheld.projections.audits.funded import EXTERNAL
from upheld.projections.fold import apply
from upheld.projections.state import State
from upheld.replay.bundle import BundleFile, require_signed
from upheld.replay.conformance import Conformance
from upheld.replay.progress import progress
from upheld.replay.wording import Readable, columns, counted, printable

Outcome: TypeAlias = Literal["ok", "failed", "not checked"]
LAYERS = ("hashes", "signer", "continuity", "rules", "audits", "decisions")


class Layer(Struct, frozen=True):
    outcome: Outcome
    detail: str
    event: int | None = None


class Trusted(Struct, frozen=True):
    """Something that no replay can prove."""

    kind: Literal["premise", "external audit", "seed", "fork"]
    name: str
    detail: str


class Verification(Struct, Readable, frozen=True):
    """`decisions` counts claims' receipts and gates' cases together. `event` is the first bad event, where known."""

    source: str
    ok: bool
    position: int
    decisions: int
    layers: dict[str, Layer]
    trusted: tuple[Trusted, ...] = ()
    error: str | None = None
    event: int | None = None
    checkpoint: str | None = None
    since: str | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [f"{printable(self.source)}: {'verified' if self.ok else 'FAILED'}"]
        lines += [
            columns([(name, each.outcome, each.detail) for name, each in self.layers.items()], "  ")
            or f"  {self.error}"
        ]
        if self.since and self.layers["continuity"].outcome == "failed":
            lines += ["The earlier checkpoint:", self.since, "This history's:", self.checkpoint or ""]
        if self.trusted:
            lines += ["Taken on trust:", columns(_trusted_rows(self.trusted), "  ")]
        return "\n".join(lines)


def _trusted_rows(trusted: Sequence[Trusted]) -> list[tuple[str, str, str]]:
    """Many seeds that the operator's machine took share a row, so that they bury no other."""
    usual = [each for each in trusted if (each.kind, each.detail) == ("seed", _SEEDS["system"])]
    merged = set(usual) if len(usual) > 3 else set()
    rows = [(str(each.kind), each.name, each.detail) for each in trusted if each not in merged]
    return [*rows, ("seeds", f"of {len(merged):,} audits", _SEEDS["system"])] if merged else rows


class VerificationFailed(Damaged):
    """`report` says which layers held and which did not."""

    def __init__(self, report: Verification) -> None:
        failed = next((name for name, layer in report.layers.items() if layer.outcome == "failed"), "hashes")
        super().__init__(f"{report.source} failed verification: {report.error}", failed)
        self.report, self.event = report, report.event


def trusted_in(state: State) -> tuple[Trusted, ...]:
    found = [
        Trusted("premise", name, text + " (revoked)" * (name in state.revoked)) for name, text in state.premises.items()
    ]
    for name, audit in state.audits.items():
        if audit.definition.method == EXTERNAL:
            found.append(Trusted("external audit", name, "its interval comes from another tool"))
        elif audit.definition.commitment and not len(audit.drawn):
            found.append(Trusted("seed", name, "committed to by an outsider, but UNUSED: no verdict rests on it"))
        elif audit.seed is not None:
            found.append(Trusted("seed", name, _SEEDS[audit.seed.source]))
    forks = [
        Trusted("fork", f"event {at}", "a copy became writable here; the original may have spent risk too")
        for at in state.forks
    ]
    return (*found, *forks)


_SEEDS = {
    "system": "taken at random by the operator's machine",
    "operator": "chosen by the operator, without regard to the labels",
    "outsider": "committed to by an outsider, and kept from the operator until the audit was funded",
}


class _Pass:
    def __init__(self, checkpoints: Sequence[Checkpoint]) -> None:
        self.state, self.frontier, self.conformance = State(), Frontier(), Conformance()
        self.failures: dict[str, Damaged] = {}
        self.last: Event | None = None
        self._checkpoints = checkpoints
        self.roots = {each.size: b"" for each in checkpoints}

    @property
    def earlier(self) -> Sequence[Checkpoint]:
        """The checkpoints of this ledger; if there are none, all the others, which then fail."""
        return [each for each in self._checkpoints if each.origin == origin_of(self.state.ledger)] or self._checkpoints

    def run(self, events: Iterable[Event]) -> None:
        """After a broken rule the state means nothing, but the hashes are still followed to the end."""
        state, append, checks, failures = self.state, self.frontier.append, self.conformance.checks, self.failures
        for event in events:
            self.last, header = event, event.header
            append(event.hash)
            if header.position in self.roots:
                self.roots[header.position] = self.frontier.root()
            if failures:
                continue
            layer = "rules"
            try:
                body = None if event.stored_body is None else event.body()
                apply(state, header, body)
                if check := checks.get(type(body)):
                    layer = check[0]
                    check[1](state, body)
            except Refused as error:
                failures[layer] = Damaged(str(error), layer, header.position)
            except Damaged as error:
                failures[layer] = error
            state.position, state.head = header.position, event.hash


def _signer(state: State, keys: Sequence[VerifierKey], is_bundle: bool) -> Layer:
    origin = origin_of(state.ledger)
    if not keys:
        if is_bundle:
            return Layer(
                "failed", "anyone can sign a forged history; pass --key with the key that the operator gave you"
            )
        return Layer("not checked", "this is the ledger itself; --key would check whose it is")
    chain = [index for index, each in enumerate(state.keys) if VerifierKey(origin, each.key) in keys]
    if not chain:
        return Layer("failed", "that key is not one of this ledger's")
    if forks := [each.position for each in state.keys[chain[-1] + 1 :] if not each.endorsed]:
        return Layer(
            "failed", f"that key does not vouch for the fork at event {forks[0]}; ask for the new key", forks[0]
        )
    return Layer(
        "ok",
        f"key {VerifierKey(origin, state.keys[chain[-1]].key).id.hex()}"
        + ", through the keys it endorsed" * (chain[-1] + 1 < len(state.keys)),
    )


def _continuity(run: _Pass, since: Checkpoint, position: int) -> Layer:
    origin = origin_of(run.state.ledger)
    if since.origin != origin:
        return Layer("failed", "the earlier checkpoint is of another ledger")
    if since.size > position:
        return Layer(
            "failed", f"shortened: the earlier checkpoint covers {since.size} events, and this history {position}"
        )
    if since.root != run.roots[since.size]:
        return Layer(
            "failed", f"rewritten or forked: its first {since.size} events are not those of the earlier checkpoint"
        )
    if not any(since.is_signed_by(VerifierKey(origin, each.key)) for each in run.state.keys):
        return Layer("failed", "the earlier checkpoint is not signed by a key of this ledger")
    return Layer("ok", f"extends the checkpoint of {counted(since.size, 'event')}")


def _verify(
    source: str,
    events: Iterable[Event],
    file: BundleFile | None,
    keys: Sequence[VerifierKey],
    since: Sequence[Checkpoint],
) -> Verification:
    run, layers = _Pass(since), dict.fromkeys(LAYERS, Layer("not checked", ""))
    state, counts, shown = run.state, run.conformance, None
    try:
        run.run(events)
        if file:
            require_signed(file.checkpoint, run.last, run.frontier.root, None)
        position = run.last.header.position if run.last else 0
        layers["hashes"] = Layer("ok", f"{counted(position, 'event')} chained")
        layers["continuity"] = Layer(
            "not checked", "--since with an earlier checkpoint would expose a rewritten history"
        )
        for shown in sorted(run.earlier, key=lambda each: each.size):
            layers["continuity"] = _continuity(run, shown, position)
            if layers["continuity"].outcome == "failed":
                break
        if not run.failures:
            layers["rules"] = Layer("ok", f"risk {float(state.spent):g} of {float(state.risk):g} spent")
            layers["audits"] = Layer("ok", f"{counted(len(state.audits), 'audit')}: ranges, seeds and draws")
            layers["decisions"] = Layer(
                "ok", f"{counted(counts.decisions, 'receipt')}, {counted(counts.cases, 'gate case')}"
            )
            layers["signer"] = _signer(state, keys, file is not None)
            if file:
                require_signed(
                    file.checkpoint,
                    run.last,
                    run.frontier.root,
                    VerifierKey(origin_of(state.ledger), state.keys[-1].key),
                )
    except Damaged as error:
        run.failures = {error.layer: error}
    layers.update({name: Layer("failed", str(error), error.event) for name, error in run.failures.items()})
    failed = next((layer for layer in layers.values() if layer.outcome == "failed"), None)
    size = run.last.header.position if run.last else 0
    own = file.checkpoint if file else run.last and checkpoint_body(origin_of(state.ledger), size, run.frontier.root())
    return Verification(
        source,
        failed is None,
        size,
        counts.decisions + counts.cases,
        layers,
        trusted_in(state) if failed is None else (),
        failed.detail if failed else None,
        failed.event if failed else None,
        str(own) if own else None,
        str(shown) if shown else None,
    )


def verify_bundle(path: Path, keys: Sequence[VerifierKey], since: Sequence[Checkpoint]) -> Verification:
    file = BundleFile(path)
    return _verify(str(path), progress(file.events(), None, "verifying", "events"), file, keys, since)


def verify_log(
    source: str, log: Log, size: int, keys: Sequence[VerifierKey], since: Sequence[Checkpoint]
) -> Verification:
    return _verify(source, progress(log.events(0, size), size, "verifying", "events"), None, keys, since)
