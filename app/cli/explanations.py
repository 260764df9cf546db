"""Commands that say why a verdict holds, how it came to, and what an edit undid."""

import sys
from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import (
    as_of_option,
    common,
    force_option,
    scheduler_option,
    setting,
    show,
    show_all,
    with_ledger,
)

if TYPE_CHECKING:
    from upheld.book import Ledger
    from upheld.replay.comparison import Change


@click.command()
@click.argument("claim", required=False)
@click.option("--gate", help="The gate that decided the case.")
@click.option("--case", metavar="ID", help="A recorded case.")
@click.option("--event", type=int, metavar="N", help="A recorded event, by its position.")
@click.option("--worlds", metavar="TABLE", type=click.Path(), help="Write an OPEN claim's two worlds, a row a subject.")
@force_option
@as_of_option
@with_ledger
def explain(book: "Ledger", **options: Any) -> None:
    """Say why a claim, a monitor, a case or an event stands as it does."""
    if options["worlds"] == "-":
        raise click.BadParameter("name a file, since the explanation goes to standard output", param_hint="--worlds")
    show(book.explain(**options))


@click.command()
@click.argument("bundles", nargs=-1, type=click.Path())
@click.option("-o", "--output", metavar="TABLE", type=click.Path(), help="Write them all to a table.")
@force_option
@scheduler_option
@as_of_option
@common
def impact(bundles: tuple[str, ...], scheduler: str | None, output: str | None, force: bool) -> None:
    """List recorded verdicts and responses that are no longer supported: here, or in each of BUNDLES."""
    if not bundles:
        if scheduler:
            raise click.UsageError("--scheduler spreads bundles over a cluster; name the bundles")
        _ledger_impact(output=output, force=force)
        return
    if output:
        raise click.UsageError("-o takes the impact on one ledger or bundle; give that as --ledger")
    if setting("as_of") or setting("ledger"):
        raise click.UsageError("BUNDLES are each read at their end; for the past, give one as --ledger with --as-of")
    from upheld.fleet import impact as impact_of
    from upheld.replay.wording import printable

    results = impact_of(bundles, scheduler=scheduler)
    for each in results:
        text = f"cannot be read: {printable(each.error)}" if each.error else _impact_text(each.changes)
        show(each, f"{printable(each.source)}\n{text}".replace("\n", "\n  ").__str__)
    click.get_current_context().exit(5 if any(each.error for each in results) else 0)


@with_ledger
def _ledger_impact(book: "Ledger", output: str | None, force: bool) -> None:
    if output == "-":
        raise click.BadParameter("name a file, or use --json", param_hint="-o")
    changes = book.impact(output=output, force=force)
    show_all(changes, lambda: _impact_text(changes, output))


def _impact_text(changes: "list[Change]", output: str | None = None) -> str:
    from upheld.replay.comparison import changes_text
    from upheld.replay.wording import counted

    if not changes:
        return "every recorded verdict and response is still supported"
    cases = [each for each in changes if each.case is not None]
    total = (
        f"{counted(len(changes) - len(cases), 'verdict')} and {counted(len(cases), 'response')} are no longer supported"
    )
    if cases:
        total += f"; {sum(each.was == 'admit' for each in cases):,} of the responses released an action"
    return f"wrote {output}: {total}" if output else f"{total}\n{changes_text(changes)}"


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@as_of_option
@with_ledger
def diff(book: "Ledger", a: str, b: str | None) -> None:
    """Show what changed from A to B, each a position, a date or a time. B is now by default."""
    show(book.diff(a, b))


@click.command()
@click.argument("claim")
@click.option("--most", default=2000, show_default=True, help="Of a longer history, examine this many positions.")
@as_of_option
@with_ledger
def history(book: "Ledger", **options: Any) -> None:
    """Show a claim's range and verdict at each change."""
    points = book.history(**options)
    show_all(points, points.__str__)


@click.command()
@click.argument("name")
@click.option("--of", metavar="NAME", help="Only the rows of this channel, audit, claim or gate.")
@click.option("-o", "--output", metavar="TABLE", type=click.Path(), help="Write .csv, .xlsx, .tsv, .jsonl or .parquet.")
@force_option
@as_of_option
@with_ledger
def view(book: "Ledger", output: str | None, **options: Any) -> None:
    """Show a table: observations, premises, audits, draws, budget, decisions or cases."""
    from upheld.replay.wording import counted

    if output == "-" and (setting("json") or sys.stdout.isatty()):  # Raw text could drive the terminal.
        output = None
    table = book.view(output=output, **options)
    if output is None:
        show_all(table.rows(), table.__str__)
    elif output != "-":
        show({"output": output, "rows": table.size}, lambda: f"wrote {counted(table.size, 'row')} to {output}")


COMMANDS = [explain, impact, diff, history, view]
