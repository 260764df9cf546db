"""Oracles for `resolve` that need no Python: a table of answers, and a program."""

import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upheld.ledger.errors import InputError
from upheld.ledger.events import Channel
from upheld.projections.channels import spell
from upheld.tables import Dialect, Table, read_table
from upheld.values import column_values

Lookup = Callable[[list[str]], dict[str, dict[str, str]]]


@dataclass(frozen=True)
class Answers:
    """Where a table's ids and values are. `columns` maps each channel to its column; `ids_in` gives each row's id."""

    columns: Mapping[Channel, str]
    id_columns: Sequence[str]
    ids_in: Callable[[Table], list[str]]
    translate: Mapping[str, str]
    dialect: Dialect

    def from_table(self, source: Any) -> Lookup:
        table = read_table(source, self.dialect, [*self.id_columns, *self.columns.values()])
        ids, found = self.ids_in(table), {channel: dict[str, int]() for channel in self.columns}
        for channel, column in self.columns.items():
            rows, values, _ = column_values(channel, table, column, self.translate)
            for row, value in zip(rows.tolist(), values.tolist()):
                if found[channel].setdefault(ids[row], value) != value:
                    raise InputError(
                        f"{table.place(row, column)}: an earlier row gives {ids[row]!r} another value; keep one"
                    )
        return lambda asked: {
            name: {channel.name: spell(channel, values[name]) for channel, values in found.items() if name in values}
            for name in asked
        }

    def from_program(self, command: str) -> Lookup:
        def ask(ids: list[str]) -> dict[str, dict[str, str]]:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "the oracle's output"
                try:
                    with path.open("wb") as output:
                        subprocess.run(
                            shlex.split(command), input="\n".join([*ids, ""]).encode(), stdout=output, check=True
                        )
                except (OSError, ValueError, IndexError, subprocess.CalledProcessError) as error:
                    raise InputError(
                        f"the oracle failed ({error}); labels bought so far are kept, so run this again"
                    ) from None
                return self.from_table(path)(ids)

        return ask
