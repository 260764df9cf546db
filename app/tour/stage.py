"""Where the demo plays: its folder, and the terminal on which it shows real commands with their real output."""

import io
import shlex
import shutil
import textwrap
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path

import click

from upheld.cli import upheld
from upheld.ledger.errors import InputError, StorageError

LEDGER, BUNDLE, REPORT = "assurance.ledger", "digits.upheld", "report.html"
_GIVEN = ("plan.toml", "replacement.toml", "gate.toml", "predictions.csv", "answers.csv", "cases.csv", "later.csv")
_MADE = ("todo.csv", "labelled.csv", BUNDLE, REPORT)
_MARK = ".upheld-demo"
_WIDTH = 100


def prepare(folder: Path, force: bool) -> None:
    """Put the plans and tables in the folder. Of an earlier demo's folder, only what the demo wrote is replaced."""
    try:
        if (folder / _MARK).is_file():
            if not force:
                raise InputError(f"{folder} holds an earlier demo; name another folder, or pass --force to replace it")
            if (folder / LEDGER).exists():
                shutil.rmtree(folder / LEDGER)
            for name in (*_GIVEN, *_MADE):
                (folder / name).unlink(missing_ok=True)
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and no demo made it, so it is never replaced; name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).write_text("`upheld demo --force` may replace the demo's ledger and files in this folder.\n")
        for name in _GIVEN:
            (folder / name).write_bytes((files("upheld.tour") / name).read_bytes())
    except OSError as error:
        raise StorageError(
            f"cannot write the demo to {folder}: {error.strerror or error}; name another folder"
        ) from None


class Stage:
    """Runs commands on the ledger in the current folder, whatever UPHELD_LEDGER says."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._scenes = 0
        self.commands: list[str] = []

    def show(self, text: str) -> None:
        if not self._quiet:
            click.echo(text)

    def scene(self, title: str) -> None:
        self._scenes += 1
        self.show("\n" + click.style(f"{self._scenes}. {title}", bold=True, underline=True))

    def say(self, sentences: str) -> None:
        self.show("\n" + textwrap.fill(sentences, _WIDTH, break_on_hyphens=False, break_long_words=False))

    def run(self, line: str, status: int = 0, key: str = "") -> None:
        """`status` is the exit status that the story expects. `key` is what a shell would put for $(upheld key)."""
        self.commands.append(f"upheld {line}")
        self.show(click.style(f"  $ upheld {line}", fg="cyan"))
        arguments = ["--ledger", LEDGER, *shlex.split(line.replace("$(upheld key)", key))]
        with redirect_stdout(io.StringIO()) as output:
            found = upheld.main(arguments, prog_name="upheld", standalone_mode=False) or 0
        self.show(textwrap.indent(output.getvalue().rstrip("\n"), "    "))
        if found != status:
            raise RuntimeError(f"the demo expected `upheld {line}` to exit with {status}, not {found}")
