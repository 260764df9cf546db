"""Commands for keys, checkpoints, bundles and copies."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import (
    as_of_option,
    common,
    force_option,
    reason_option,
    scheduler_option,
    setting,
    show,
    with_ledger,
)

if TYPE_CHECKING:
    from upheld.book import Ledger


@click.command()
@as_of_option
@with_ledger
def key(book: "Ledger") -> None:
    """Print the public key that auditors verify with."""
    show({"key": book.key()}, book.key)


@click.command()
@reason_option
@with_ledger
def rotate(book: "Ledger", reason: str) -> None:
    """Sign with a new key from now on, endorsed by the old one."""
    position = book.rotate(reason=reason).position
    show({"position": position, "key": book.key()}, lambda: f"the new key is {book.key()}")


@click.command()
@as_of_option
@with_ledger
def checkpoint(book: "Ledger") -> None:
    """Print a signed checkpoint, for someone else to keep."""
    note = book.checkpoint()
    origin, size, root = note.split("\n")[:3]
    show({"checkpoint": note, "origin": origin, "position": int(size), "root": root}, note.rstrip)


@click.command()
@click.option("--event", type=int, help="Prove that this event is in the ledger.")
@click.option("--since", metavar="CHECKPOINT", help="Prove that the ledger extends this checkpoint's file, or size.")
@as_of_option
@with_ledger
def prove(book: "Ledger", **options: Any) -> None:
    """Print an RFC 6962 inclusion or consistency proof."""
    show(book.prove(**options))


@click.command()
@click.option("-o", "--output", required=True, metavar="BUNDLE", type=click.Path(), help="The file to write.")
@click.option("--without-ids", is_flag=True, help="Withhold the subjects' ids. The bundle still verifies.")
@force_option
@as_of_option
@with_ledger
def export(book: "Ledger", **options: Any) -> None:
    """Write the history and a signed checkpoint to one file."""
    show(book.export(**options))


@click.command()
@click.argument("bundles", nargs=-1, type=click.Path())
@click.option("--key", multiple=True, metavar="VKEY", help="A public key, or a file of them. A bundle needs one.")
@click.option(
    "--since",
    multiple=True,
    metavar="CHECKPOINT",
    type=click.Path(),
    help="An earlier checkpoint that the history must extend.",
)
@scheduler_option
@as_of_option
@common
def verify(bundles: tuple[str, ...], key: tuple[str, ...], since: tuple[str, ...], scheduler: str | None) -> None:
    """Replay bundles, or the ledger itself, and check every hash, rule and decision."""
    from upheld import fleet
    from upheld.arguments import ledger_path
    from upheld.replay.verify import VerificationFailed

    sources = bundles or (ledger_path(setting("ledger")),)
    try:
        if setting("as_of"):
            from upheld.book import open as open_ledger

            if bundles or Path(sources[0]).is_file():
                raise click.UsageError(
                    "a bundle is verified whole, since its checkpoint covers all of it; leave out --as-of"
                )
            with open_ledger(sources[0], readonly=True) as book:
                reports = [book.as_of(setting("as_of")).verify(key=key, since=since)]
        elif len(sources) == 1:
            reports = [fleet.verify(sources[0], key=key, since=since, scheduler=scheduler)]
        else:
            reports = fleet.verify(sources, key=key, since=since, scheduler=scheduler)
    except VerificationFailed as failure:
        reports = [failure.report]
    for report in reports:
        show(report)
    click.get_current_context().exit(0 if all(reports) else 5)


@click.command()
@click.argument("folder", type=click.Path())
@force_option
@as_of_option
@with_ledger
def backup(book: "Ledger", **options: Any) -> None:
    """Make a checked, read-only copy, even while others write."""
    show(book.backup(**options))


@click.command()
@click.argument("source", type=click.Path())
@click.option("--reason", default="adopted from a copy", help="Why; it goes on the record.")
@force_option
@common
def adopt(source: str, **options: Any) -> None:
    """Make a writable ledger at --ledger from a backup or bundle, with the fork on record."""
    from upheld.book import adopt as adopt_copy

    with adopt_copy(source, setting("ledger"), actor=setting("actor"), **options) as book:
        text = f"adopted at position {book.position}; give auditors the new key:\n{book.key()}"
        show({"position": book.position, "key": book.key()}, lambda: text)


COMMANDS = [key, rotate, checkpoint, prove, export, verify, backup, adopt]
