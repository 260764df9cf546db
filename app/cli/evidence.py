"""Commands that start a ledger, and that add or withdraw evidence."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import (
    F,
    common,
    dry_run_option,
    force_option,
    pairs,
    reason_option,
    setting,
    show,
    show_edit,
    table_options,
    with_ledger,
)

if TYPE_CHECKING:
    from upheld.book import Ledger

channel_option = click.option("--channel", required=True, help="The channel.")
id_option = click.option("--id", multiple=True, metavar="COLUMN", help="The id column. Default: the population's own.")


def subject_options(function: F) -> F:
    options: list[Callable[[F], F]] = [
        table_options,
        id_option,
        click.option("--from", "from_", metavar="TABLE", type=click.Path(), help="A table of subjects."),
        click.option("--subject", "subjects", multiple=True, metavar="ID", help="A subject."),
        reason_option,
        channel_option,
    ]
    for option in options:
        function = option(function)
    return function


@click.command()
@click.option("--risk", default="0.05", show_default=True, help="The chance of any wrong verdict in the ledger's life.")
@click.option("--audits", default=10, show_default=True, help="Audits planned; each takes risk / audits by default.")
@force_option
@common
def init(**options: Any) -> None:
    """Create a ledger, and its signing key outside it."""
    from upheld.arguments import ledger_path
    from upheld.book import create
    from upheld.ledger.checkpoint import parse_key
    from upheld.ledger.keys import key_path

    with create(setting("ledger"), actor=setting("actor"), **options) as book:
        folder, secret = ledger_path(setting("ledger")), key_path(parse_key(book.key()))
        show(
            {"position": book.position, "key": book.key()},
            lambda: (
                f"created {folder} with a risk budget of {options['risk']}\nits signing key is {secret}; back that up"
            ),
        )


@click.command()
@click.argument("plan", type=click.Path())
@click.option("--set", "variables", multiple=True, metavar="NAME=VALUE", help="The value of a ${NAME} in the plan.")
@with_ledger
def declare(book: "Ledger", plan: str, variables: tuple[str, ...]) -> None:
    """Record a plan: premises, populations, channels, relations, claims, monitors and gates.

    PLAN is a TOML file such as this. `upheld demo` leaves more, and docs/plans.md has every key.

    \b
      [premises]
      vendor = "The vendor's labels are correct"
      [populations.images]
      file = "predictions.csv"
      id = "image"
      attributes = ["site", "v1"]    # constants = { week = "${week}" } tags a batch
      [channels.label]
      type = "category"
      levels = ["cat", "dog"]
      [claims]
      error = { that = "mean(label != v1) <= 0.05" }
      recall = { that = "mean(v1 == 'cat', where=label == 'cat') >= 0.9" }
    """
    show(book.declare(plan, set=pairs(variables, "--set", at_last=False)))


@click.command()
@click.argument("table", type=click.Path())
@channel_option
@click.option("--premise", "premises", multiple=True, required=True, help="A premise that the values rest on.")
@id_option
@click.option("--column", help="The column of values. Default: the channel's name.")
@click.option("--map", "translations", multiple=True, metavar="FROM=TO", help="Read one value as another.")
@table_options
@with_ledger
def observe(book: "Ledger", table: str, translations: tuple[str, ...], **options: Any) -> None:
    """Record a channel's values from a table."""
    show(book.observe(table, map=pairs(translations, "--map"), **options))


@click.command()
@subject_options
@click.option("--premise", help="Withdraw only what rests on this premise.")
@click.option("--keep-audits", is_flag=True, help="Audits that have drawn these subjects keep their values.")
@dry_run_option
@with_ledger
def retract(book: "Ledger", **options: Any) -> None:
    """Withdraw observations."""
    show_edit(book.retract(**options))


@click.command()
@subject_options
@with_ledger
def unavailable(book: "Ledger", **options: Any) -> None:
    """Record that values cannot be had. They stay worst case."""
    show(book.unavailable(**options))


@click.command()
@click.argument("name")
@reason_option
@dry_run_option
@with_ledger
def revoke(book: "Ledger", **options: Any) -> None:
    """Withdraw a premise or an audit, and all that rests on it."""
    show_edit(book.revoke(**options))


@click.command()
@click.argument("name")
@reason_option
@with_ledger
def restore(book: "Ledger", **options: Any) -> None:
    """Reinstate a revoked premise or audit."""
    show(book.restore(**options))


@click.command()
@click.argument("name")
@reason_option
@with_ledger
def retire(book: "Ledger", **options: Any) -> None:
    """Take a claim or gate out of use. Its history stays."""
    show(book.retire(**options))


COMMANDS = [init, declare, observe, retract, unavailable, revoke, restore, retire]
