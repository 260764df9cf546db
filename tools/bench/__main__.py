"""`python -m tools.bench [GROUP...]`: the product beside its peers, as a Markdown table. Ledgers go under TMPDIR."""

import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tools.bench.timing import HEADER
from tools.scratch import scratch_keys

GROUPS = ("decisions", "storage", "gates")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
def main(groups: tuple[str, ...]) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "lmdb", "eventsourcing", "pymerkle"))
    click.echo(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {versions}\n\n{HEADER}"
    )
    for group in groups or GROUPS:
        with scratch_keys(), TemporaryDirectory() as folder:
            for ratio in import_module(f"tools.bench.{group}").ratios(Path(folder)):
                click.echo(ratio)


if __name__ == "__main__":
    main()
