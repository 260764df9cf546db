"""Commands that show the ledger as it is."""

import sys
from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import as_of_option, common, force_option, setting, show, with_ledger

if TYPE_CHECKING:
    from upheld.book import Ledger


@click.command()
@as_of_option
@with_ledger
def status(book: "Ledger") -> None:
    """Show the risk budget, and everything that is declared or funded."""
    show(book.status())


@click.command()
@click.option("--kind", multiple=True, help="Only events of this kind.")
@click.option("--name", multiple=True, help="Only events that name this.")
@click.option("--by", multiple=True, metavar="ACTOR", help="Only events by this actor; --actor does the same here.")
@click.option("--since", metavar="WHEN", help="From this position, date or time on.")
@click.option("--until", metavar="WHEN", help="Up to this position, date or time.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing events as they are recorded.")
@as_of_option
@with_ledger
def log(book: "Ledger", by: tuple[str, ...], follow: bool, **options: Any) -> None:
    """List events."""
    for entry in book.log(actor=by or setting("actor"), follow=follow, **options):
        show(entry)
        if follow:
            sys.stdout.flush()


@click.command()
@click.option("-o", "--output", required=True, metavar="FILE.html", type=click.Path(), help="The page to write.")
@force_option
@as_of_option
@with_ledger
def report(book: "Ledger", **options: Any) -> None:
    """Write one self-contained page for an inspector."""
    show(book.report(**options))


@click.command()
@with_ledger
def rebuild(book: "Ledger") -> None:
    """Discard the snapshots, and make the views anew from the log."""
    rebuilt = book.rebuild()
    show(rebuilt, lambda: f"rebuilt the views up to position {rebuilt.position}")


@click.command()
@click.argument("folder", default="upheld-demo", type=click.Path())
@force_option
@common
def demo(folder: str, force: bool) -> None:
    """Take the guided tour, and keep its ledger in FOLDER to play with."""
    from upheld.tour.scenes import demo as tour

    result = tour(folder, force=force, quiet=bool(setting("json")))
    if setting("json"):
        show(result)


COMMANDS = [status, log, report, rebuild, demo]
