"""Deciding and recording a gate's cases, and changing its provenance."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from upheld.arguments import Location, Names, TableOptions, dialect_of, names
from upheld.gates.documents import are_cases, as_declared, batch_of_documents, parents_in
from upheld.handle import Handle, Written
from upheld.ledger.columns import Column, pack
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.events import Assign, Cases, File, Gate
from upheld.projections.gates.admission import first_failures
from upheld.projections.gates.batch import Batch
from upheld.projections.gates.fold import conditions_of, gate_in_use
from upheld.projections.gates.fusion import Fusion
from upheld.projections.gates.responses import Decided, ResponseList, Responses
from upheld.projections.state import State, lookup
from upheld.replay.cases import cases_named, policy_at, recorded_cases
from upheld.replay.decisions import decide
from upheld.replay.history import Command
from upheld.replay.progress import progress
from upheld.subjects import file_of
from upheld.tables.text import Stored

if TYPE_CHECKING:
    from upheld.replay.comparison import Change

_FEW = 1000


class Gating(Handle):
    def gate(
        self,
        gate: str,
        cases: Any,
        *,
        rename: Mapping[str, str] | None = None,
        output: Location | None = None,
        force: bool = False,
        **options: Unpack[TableOptions],
    ) -> ResponseList | Responses:
        """Decide and record cases: one, a list, JSON Lines or a long table. A case seen before gets its old answer.

        A long list of responses is read-only, and spells each out when it is read. `output` names a table for them.
        """
        with self._reading() as state:
            definition = gate_in_use(state, gate).definition
            for name in _undecided(state, definition):
                decide(state, name)  # Solved here, so that other writers need not wait for it.
        batch, file = _read_cases(definition, cases, rename or {}, options)
        if output is not None:
            from upheld.tables.writing import require_writable

            require_writable(output, force)
        with self._command() as command:
            if gate_in_use(command.state, gate).definition != definition:
                raise Refused(f"gate {gate!r} was revised while its cases were read; send them again")
            responses = self._respond(command, definition, as_declared(definition, batch), file)
        if output is not None:
            from upheld.tables import write_table

            write_table(output, responses.columns(), force)
        return ResponseList(responses) if len(responses) <= _FEW else responses

    def _respond(self, command: Command, gate: Gate, batch: Batch, file: File | None) -> Responses:
        earlier = list(cases_named(self._history, command.state, gate.name, batch.ids))
        if not earlier and len(set(batch.ids)) == len(batch):
            return Responses(list(_record(command, gate, batch, file)))
        known = [pair for each in earlier for pair in zip(each.batch.ids, each.batch.fingerprints())]
        seen, fresh, order = {name: (number, said) for number, (name, said) in enumerate(known)}, list[int](), []
        for row, (name, said) in enumerate(zip(batch.ids, batch.fingerprints())):
            if name not in seen:
                seen[name] = len(known) + len(fresh), said
                fresh.append(row)
            if seen[name][1] != said:
                raise Refused(f"case {name!r} was already given with other content; give this one a new id")
            order.append(seen[name][0])
        parts = [Decided(Fusion(each.policy, each.batch), each.rules) for each in earlier]
        parts += _record(command, gate, batch.take(np.array(fresh, dtype=np.int64)), file)
        return Responses(parts, order, len(known))

    def assign(
        self,
        gate: str,
        source: str,
        *,
        parents: Names,
        reason: str,
        cases: Names | None = None,
        past: bool = False,
        dry_run: bool = False,
    ) -> "Written | list[Change]":
        """Give a source new parents in place of its declared ones. `impact` then lists the responses that this undoes.

        `past` also corrects the parents that it gave in all recorded cases. `cases` corrects those cases alone.
        """
        from upheld.plans.spelling import require_known_parents

        listed, ids = tuple(sorted({name for each in names(parents) for name in parents_in(each)})), names(cases)
        if past and ids:
            raise InputError("--past corrects every recorded case; leave out --case")
        with self._reading() as state:
            self._require_source(state, gate, source)
            standing = policy_at(state.gate(gate), state.position, ()).parents
            require_known_parents(listed, [name for each in standing.values() for name in each])
            edits = [Assign(gate, source, listed, self._numbers_of(state, gate, ids) if ids else None, reason)]
        if past:
            edits.append(Assign(gate, source, listed, (), reason))
        return self._preview(edits) if dry_run else self._write(*edits)

    def _require_source(self, state: State, gate: str, source: str) -> None:
        known = {each.name: True for revision in state.gate(gate).revisions for each in revision.definition.sources}
        for recorded in () if source in known else recorded_cases(self._history, state, gate):
            known |= dict.fromkeys(recorded.batch.source_names, True)
            if source in known:
                break
        if known:
            lookup(known, source, "source")

    def _numbers_of(self, state: State, gate: str, ids: tuple[str, ...]) -> Column:
        found = {
            name: number
            for each in cases_named(self._history, state, gate, ids)
            for name, number in zip(each.batch.ids, each.numbers.tolist())
        }
        if unknown := [name for name in ids if name not in found]:
            raise Refused(f"gate {gate!r} has recorded no case {unknown[0]!r}; `upheld view cases` lists them")
        return pack(sorted(found.values()))


def _undecided(state: State, gate: Gate) -> list[str]:
    """The required claims that have no current receipt."""
    claims = [name for name in gate.requires if name in state.claims and not state.claims[name].retired]
    return [name for name in claims if not state.standing(name)]


def _record(command: Command, gate: Gate, batch: Batch, file: File | None) -> Iterator[Decided]:
    state = command.state
    for name in _undecided(state, gate) if len(batch) else ():
        command.add(decide(state, name))
    view, conditions = state.gates[gate.name], conditions_of(state, gate)
    policy, blocks = policy_at(view, state.position, conditions.revoked), batch.blocks(gate)
    for block in progress(blocks, None, "deciding", "blocks") if len(batch) > _FEW else blocks:
        fusion = Fusion(policy, block)
        rules = first_failures(fusion, bool(conditions.unmet))
        command.add(Cases(gate.name, view.cases, block.stored(), *conditions, pack(fusion.actions), pack(rules), file))
        yield Decided(fusion, rules)


def _read_cases(gate: Gate, cases: Any, rename: Mapping[str, str], options: TableOptions) -> tuple[Batch, File | None]:
    if isinstance(cases, Mapping) and are_cases([cases], rename):
        cases = [cases]
    cases = list(cases) if isinstance(cases, Iterator) else cases
    if isinstance(cases, list | tuple) and not isinstance(cases, Stored) and are_cases(cases, rename):
        return batch_of_documents(gate, cases, rename, lambda at: f"case number {at + 1}"), None
    from upheld.gates.rows import COLUMNS, batch_of_rows
    from upheld.tables.reading import Documents, flattened, read_source

    dialect = dialect_of(options)
    read = read_source(cases, dialect, [*COLUMNS, *rename, *gate.actions])
    if isinstance(read, Documents) and are_cases(read.rows, rename):
        name, numbers = read.name, read.numbers
        return batch_of_documents(gate, read.rows, rename, lambda at: f"{name}, row {numbers[at]}"), file_of(read)
    return batch_of_rows(gate, flattened(read, dialect), rename), file_of(read)
