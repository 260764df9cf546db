"""Commands that fund audits, buy labels and decide claims."""

from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import F, as_of_option, force_option, pairs, show, show_all, table_options, with_ledger

if TYPE_CHECKING:
    from upheld.book import Ledger
    from upheld.replay.decisions import Decision

record_option = click.option("--record", is_flag=True, help="Append each decision with its receipt.")


def design_options(function: F) -> F:
    for option in (
        click.option("--seed", help="A seed of your own. Default: a random one."),
        click.option(
            "--predictor", metavar="ATTRIBUTE", help="A model's confidence, to draw doubtful subjects more often."
        ),
        click.option(
            "--strategy",
            type=click.Choice(["complement", "fresh", "guided"]),
            default="complement",
            help="Which subjects to sample. Default: complement, those not yet known.",
        ),
        click.option("--looks", metavar="32,64", help="The sample sizes at which hoeffding or hypergeometric decide."),
        click.option(
            "--method",
            type=click.Choice(["betting", "hoeffding", "hypergeometric", "external"]),
            default="betting",
            help="Default: betting, which needs the fewest labels.",
        ),
        click.option("--risk", help="The risk to spend. Default: the budget / audits, at most half of what is left."),
        click.option("--name", help="The audit's name."),
    ):
        function = option(function)
    return function


@click.command()
@click.argument("claim")
@design_options
@click.option(
    "--seed-commit",
    metavar="SHA256",
    help="The SHA-256 of a seed that an outsider gives later: printf %s SEED | sha256sum.",
)
@click.option("--where", metavar="TEST", help="Sample only the subjects whose attributes pass this test.")
@click.option("--premise", "premises", multiple=True, help="A premise that the audit itself rests on.")
@with_ledger
def audit(book: "Ledger", **options: Any) -> None:
    """Fund a random sample of a claim's statistic."""
    show(book.audit(**options))


@click.command()
@click.argument("audit")
@click.argument("value")
@with_ledger
def seed(book: "Ledger", **options: Any) -> None:
    """Give an audit the seed that an outsider committed to."""
    show(book.seed(**options))


@click.command()
@click.argument("audit")
@click.option("--low", required=True, help="The lower end, for the claim's left side.")
@click.option("--high", required=True, help="The upper end.")
@with_ledger
def attest(book: "Ledger", **options: Any) -> None:
    """Give an external audit its interval."""
    show(book.attest(**options))


@click.command()
@click.argument("audit")
@click.option("-n", type=int, required=True, help="How many subjects to list, at most.")
@click.option(
    "-o",
    "--output",
    metavar="TABLE",
    type=click.Path(),
    help="A table to fill in: .csv, .xlsx, .tsv, .jsonl or .parquet.",
)
@force_option
@with_ledger
def draw(book: "Ledger", output: str | None, **options: Any) -> None:
    """Draw subjects to label: those still unlabelled first, then new ones."""
    from upheld.cli.options import setting
    from upheld.replay.wording import counted, listed, printable

    drawn = book.draw(output=None if output == "-" and setting("json") else output, **options)
    written = f"wrote {counted(len(drawn), 'subject')} to {output}; fill in {listed(drawn.channels)} and observe it"
    if setting("json") or (output != "-" and (drawn or output)):
        result = {"subjects": list(drawn), "channels": drawn.channels, "position": drawn.position}
        show(result, lambda: written if output else "\n".join(map(printable, drawn)))
    if not drawn:
        click.echo("this audit has nothing left to label; run `upheld check`", err=True)


@click.command()
@click.argument("claim")
@click.option(
    "--answers", metavar="TABLE", type=click.Path(), help="A table in which to look up each label as it is needed."
)
@click.option(
    "--oracle", metavar="PROGRAM", help="A program that reads ids, one a line, and prints a table of id and value."
)
@click.option("--premise", "premises", multiple=True, required=True, help="A premise that the labels rest on.")
@click.option("--channel", help="The channel to label. Default: every channel that the claim reads.")
@click.option("--id", multiple=True, metavar="COLUMN", help="The answers' id column.")
@click.option("--column", help="The answers' column of values. Default: the channel's name.")
@click.option("--map", "translations", multiple=True, metavar="FROM=TO", help="Read one value as another.")
@click.option("--batch", type=int, help="Subjects to ask for at a time. Default: 1% of those drawn so far.")
@click.option("--limit", type=int, help="Ask for no more subjects than this.")
@design_options
@record_option
@table_options
@with_ledger
def resolve(book: "Ledger", translations: tuple[str, ...], **options: Any) -> None:
    """Buy labels until a claim is decided."""
    from upheld.replay.wording import counted

    decision = book.resolve(map=pairs(translations, "--map"), **options)
    cost = decision.cost
    assert cost is not None
    spent = f"search {cost.search_seconds:.2f} s, checking {cost.check_seconds:.2f} s, {cost.storage_bytes:,} bytes"
    show(decision, lambda: f"{decision}\nbought {counted(cost.labels, 'label')}; {spent}")
    _exit_by_verdict([decision])


@click.command()
@click.argument("claims", nargs=-1)
@record_option
@as_of_option
@with_ledger
def check(book: "Ledger", claims: tuple[str, ...], record: bool) -> None:
    """Decide claims: ADMIT, REFUTE or OPEN. Exits 0 only if all are ADMIT."""
    decisions = book.check(claims or None, record=record)
    show_all(decisions, decisions.__str__)
    _exit_by_verdict(decisions)


def _exit_by_verdict(decisions: "list[Decision]") -> None:
    click.get_current_context().exit(max({"ADMIT": 0, "OPEN": 3, "REFUTE": 4}[each.verdict] for each in decisions))


COMMANDS = [audit, seed, attest, draw, resolve, check]
