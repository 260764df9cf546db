"""The `monitor` and `switch` commands."""

from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import pairs, show, table_options, with_ledger

if TYPE_CHECKING:
    from upheld.book import Ledger


@click.command()
@click.argument("name")
@click.argument("table")
@click.option("--id", multiple=True, required=True, metavar="COL", help="A column of the rows' ids.")
@click.option("--column", required=True, metavar="COL", help="The column of 0/1 outcomes.")
@click.option("--map", multiple=True, metavar="FROM=TO", help="Translate a value.")
@table_options
@with_ledger
def monitor(book: "Ledger", name: str, table: str, map: tuple[str, ...], **options: Any) -> None:
    """Feed a monitor with outcomes, in row order.

    Each id counts once, so a growing log can be fed again.
    """
    show(book.monitor(name, table, map=pairs(map, "--map"), **options))


@click.command()
@click.argument("name")
@click.option("--prior", multiple=True, required=True, metavar="Q=W,...", help="Rates outside the null, and weights.")
@click.option("--rebase", is_flag=True, help="Weigh the rates by future rows only.")
@with_ledger
def switch(book: "Ledger", name: str, prior: tuple[str, ...], rebase: bool) -> None:
    """Change a monitor's prior.

    Its evidence restarts at 1 under a higher boundary, and no more of the ledger's risk is spent.
    """
    show(book.switch(name, ",".join(prior), rebase=rebase))


COMMANDS = [monitor, switch]
