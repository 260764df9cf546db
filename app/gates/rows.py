"""From a long table, a row an opinion, to a batch."""

import json
from collections.abc import Mapping

import numpy as np

from upheld.gates.documents import action_named, are_single_names, known_key, parents_in
from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError
from upheld.ledger.events import Context, Gate
from upheld.projections.gates.batch import EVIDENCE, MISSING, PROBABILITIES, UNREADABLE, VALUES, VOTE, Batch
from upheld.projections.gates.context import is_set
from upheld.projections.gates.limits import MAX_OPINIONS, NO_NAME, is_name
from upheld.projections.grouping import firsts, spans
from upheld.replay.wording import listed
from upheld.tables import Table
from upheld.tables.grid import fold

COLUMNS = ("case", "source", "vote", "quality", "conflict", "parents", "missing")


class _Rows:
    def __init__(self, gate: Gate, table: Table, rename: Mapping[str, str]) -> None:
        self._gate, self._table = gate, table
        self._headers = {name: header for header, name in rename.items()}
        self.names = [name for name in table.columns if name not in rename] + list(self._headers)
        for header in rename:
            table.text(header)
        for name in ("case", "source"):
            if len(table.columns) > 2 and not self.has(name):
                fix = f"name one with --rename COLUMN={name}"
                raise InputError(f"{table.name} has no column {name!r}: it has {listed(table.columns)}; {fix}")
        for name in self.names:
            try:
                if action_named(gate, name) < 0:
                    known_key(name, COLUMNS)
            except InputError as error:
                raise InputError(f"{table.name}: column {error}") from None

    def header(self, name: str) -> str:
        return self._headers.get(name, name)

    def has(self, name: str) -> bool:
        return self._table.has(self.header(name))

    def levels(self, name: str) -> tuple[list[str], Array]:
        if not self.has(name):
            return [], np.full(len(self._table), -1)
        return self._table.levels(self.header(name), verbatim=name == "parents")

    def floats(self, name: str, default: float) -> tuple[Array, Array]:
        """The numbers, and which cells were filled."""
        values, blank = self._table.floats(self.header(name))
        values[blank & ~self._table.nans(self.header(name))] = default
        return values, ~blank

    def forms_and_numbers(self) -> tuple[Array, Array]:
        size, actions = len(self._table), self._gate.actions
        numbers, filled = np.zeros((2 + len(actions), size)), dict[int, Array]()
        for row, (name, default) in enumerate((("quality", 1.0), ("conflict", 0.0))):
            numbers[row] = self.floats(name, default)[0] if self.has(name) else default
        for form, prefix in ((PROBABILITIES, "p."), (PROBABILITIES, ""), (EVIDENCE, "evidence.")):
            found = [self.has(prefix + each) and prefix + each not in COLUMNS for each in actions]
            if form not in filled and (all(found) or (any(found) and prefix)):
                filled[form], has_nan = np.zeros((2, size), dtype=bool)
                for at in np.flatnonzero(found):
                    values, given = self.floats(prefix + actions[at], 0.0)
                    np.copyto(numbers[VALUES][at], values, where=given)
                    filled[form] |= given
                    has_nan |= np.isnan(values) & ~given
                numbers[VALUES][0, filled[form] & has_nan] = np.nan
        votes, voted = self.levels("vote")
        if not filled and not self.has("vote"):
            lacking = next(each for each in actions if not self.has(each) or each in COLUMNS)
            raise InputError(
                f"{self._table.name} has no column `vote`, and none for action {lacking!r}; add one, or use --rename"
            )
        filled[VOTE], chosen = voted >= 0, np.array([*(action_named(self._gate, each) for each in votes), -1])[voted]
        numbers[VALUES][chosen[chosen >= 0], chosen >= 0] = 1
        forms = np.full(size, MISSING)
        for form, given in filled.items():
            forms[given] = np.where(forms[given] == MISSING, form, UNREADABLE)
        forms[filled[VOTE] & (chosen < 0)] = UNREADABLE
        for name in self.names:
            prefix, dot, action = name.partition(".")
            is_form = dot and prefix.lower() in ("p", "evidence") and any(self.has(f"{prefix}.{a}") for a in actions)
            if is_form and not any(fold(action) == fold(each) for each in actions):
                values, given = self.floats(name, 0.0)
                forms[given & ~np.isnan(values)] = UNREADABLE  # It speaks for an unknown action.
        flags, flagged = self.levels("missing")
        forms[np.array([*map(is_set, flags), False])[flagged]] = MISSING
        if (unread := forms >= MISSING).any():
            numbers[:, unread] = np.eye(len(numbers), 1)
        return forms, numbers

    def verbatim(self, rows: Array) -> dict[int, str]:
        cells = {
            name: self._table.text(self.header(name)).gather(rows)
            for name in self.names
            if len(rows) and self._is_read(name)
        }
        return {row: json.dumps(dict(zip(cells, each))) for row, each in zip(rows.tolist(), zip(*cells.values()))}

    def _is_read(self, name: str) -> bool:
        plain = name.lower().removeprefix("p.").removeprefix("evidence.")
        return plain != name.lower() or plain in ("vote", "quality", "conflict") or action_named(self._gate, plain) >= 0

    def contexts(self, prefix: str, owners: Array) -> dict[int, Context]:
        found: dict[int, Context] = {}
        for name in (each for each in self.names if each.lower().startswith(prefix)):
            for row, (owner, value) in enumerate(zip(owners.tolist(), self._table.text(self.header(name)))):
                if value is not None and found.setdefault(owner, {}).setdefault(name[len(prefix) :], value) != value:
                    raise InputError(
                        f"{self._table.place(row, name)}: another row of this case differs; give one value"
                    )
        return found


def _parent_lists(table: Table, texts: list[str]) -> tuple[list[str], Array, Array]:
    """The parents' names, how many each text lists and 0 for a blank, and their indices, list after list."""
    if are_single_names(texts):
        return texts, np.append(np.ones(len(texts), dtype=np.int64), 0), np.arange(len(texts))
    names: dict[str, int] = {}
    lists = [[names.setdefault(name, len(names)) for name in parents_in(text)] for text in texts]
    if wrong := [name for name in names if not is_name(name)]:
        raise InputError(f"{table.name}: the parent {wrong[0]!r:.60} {NO_NAME}")
    indices = np.array([code for each in lists for code in each], dtype=np.int64)
    return list(names), np.array([*map(len, lists), 0]), indices


def batch_of_rows(gate: Gate, table: Table, rename: Mapping[str, str]) -> Batch:
    """Cases come in the order of their first rows, which need not be together."""
    rows = _Rows(gate, table, rename)
    (ids, cases), (source_names, sources) = (table.id_codes(rows.header(name)) for name in ("case", "source"))
    counts = np.bincount(cases, minlength=len(ids))
    if counts.max(initial=0) > MAX_OPINIONS:
        raise InputError(f"{table.name}: case {ids[counts.argmax()]!r} has over {MAX_OPINIONS:,} rows; split it")
    (forms, numbers), (texts, given) = rows.forms_and_numbers(), rows.levels("parents")
    parent_names, lengths, parents = _parent_lists(table, texts)
    batch = Batch(
        ids,
        counts,
        source_names,
        sources,
        forms,
        numbers,
        parent_names,
        np.repeat(np.arange(len(table)), lengths[given]),
        parents[spans((np.cumsum(lengths) - lengths)[given], lengths[given])],
        rows.contexts("case.", cases),
        rows.contexts("context.", np.arange(len(table))),
        rows.verbatim(np.flatnonzero((forms == UNREADABLE) | np.isnan(numbers.sum(axis=0)))),
    )
    if len(firsts(cases)) == len(ids):
        return batch
    return batch.picked(np.arange(len(ids)), np.argsort(cases, kind="stable"))
