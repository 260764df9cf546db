"""Oracles for `resolve` that need no Python: a table of answers, and a program."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError
from upheld.ledger.events import Channel
from upheld.projections.channels import spell
from upheld.tables import Dialect, Table, read_table
from upheld.values import column_values, each_once

Lookup = Callable[[list[str]], dict[str, dict[str, str]]]


@dataclass(frozen=True)
class Answers:
    """Where a table's ids and values are. `columns` maps each channel to its column.

    `subjects_in` gives each row's subject or -1, and `subjects_named` that of each id.
    """

    columns: Mapping[Channel, str]
    id_columns: Sequence[str]
    subjects_in: Callable[[Table], Array]
    subjects_named: Callable[[list[str]], Array]
    translate: Mapping[Any, Any]
    dialect: Dialect

    def from_table(self, source: Any) -> Lookup:
        table = read_table(source, self.dialect, [*self.id_columns, *self.columns.values()])
        subjects, found = self.subjects_in(table), {}
        for channel, column in self.columns.items():
            rows, values, _ = column_values(channel, table, column, self.translate)
            ours = subjects[rows] >= 0
            found[channel] = each_once(table, rows[ours], subjects[rows[ours]], values[ours])

        def look_up(ids: list[str]) -> dict[str, dict[str, str]]:
            asked, answers = self.subjects_named(ids), {name: dict[str, str]() for name in ids}
            for channel, (known, values) in found.items():
                for name, subject, at in zip(ids, asked.tolist(), known.searchsorted(asked).tolist()):
                    if at < len(known) and known[at] == subject:
                        answers[name][channel.name] = spell(channel, int(values[at]))
            return answers

        return look_up

    def from_program(self, command: str) -> Lookup:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--oracle is no command line ({error}); correct its quotes") from None
        if not words or not shutil.which(words[0]):
            raise InputError(f'--oracle {command!r} names no program that can run; write it as in "python ask.py"')

        def ask(ids: list[str]) -> dict[str, dict[str, str]]:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "the oracle's output"
                try:
                    with path.open("wb") as output:
                        subprocess.run(words, input="\n".join([*ids, ""]).encode(), stdout=output, check=True)
                except (OSError, subprocess.CalledProcessError) as error:
                    raise InputError(
                        f"the oracle failed ({error}); its audit and labels are kept, so a retry spends no more risk"
                    ) from None
                return self.from_table(path)(ids)

        return ask
