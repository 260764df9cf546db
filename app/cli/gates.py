"""Commands that decide a gate's cases, change its provenance, and score it."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from upheld.cli.options import (
    as_of_option,
    dry_run_option,
    force_option,
    pairs,
    reason_option,
    setting,
    show,
    show_all,
    show_edit,
    table_options,
    with_ledger,
)

if TYPE_CHECKING:
    from upheld.book import Ledger
    from upheld.projections.gates.responses import Response
    from upheld.tables.text import Stored

_CHUNK_BYTES = 1 << 22


def _arrivals() -> "Iterator[Stored]":
    """Cases on standard input, a line each, as they come. Anything else there is read to its end."""
    from upheld.tables.text import MAX_LINE_CHARACTERS, Stored

    stream: Any = sys.stdin.buffer
    waiting, lines = stream.readline(MAX_LINE_CHARACTERS), 0
    if stream.seekable() or b'"opinions"' not in waiting or not waiting.rstrip().endswith(b"}"):
        yield Stored("standard input", waiting + stream.read())
        return
    while True:
        whole, _, waiting = waiting.rpartition(b"\n") if len(waiting) < 2 * _CHUNK_BYTES else (waiting, b"", b"")
        if whole.strip():
            yield Stored("standard input" + f" after line {lines}" * bool(lines), whole)
        lines += whole.count(b"\n") + bool(whole)
        if not (more := stream.read1(_CHUNK_BYTES)) and not waiting:
            return
        waiting += more or b"\n"


def _text(responses: "Sequence[Response]") -> str:
    from upheld.replay.wording import columns, counted

    return (
        columns(
            (
                each.case,
                each.response,
                each.action,
                f"score {each.score:.3f}",
                counted(len(each.origins), "origin"),
                f"failed: {each.rule}" if each.rule else "",
            )
            for each in responses
        )
        or "no cases"
    )


@click.command()
@click.argument("gate")
@click.argument("cases", type=click.Path(allow_dash=True))
@click.option("--rename", multiple=True, metavar="FROM=TO", help="Read a column or key under another name.")
@click.option("-o", "--output", metavar="TABLE", type=click.Path(), help="Write the responses here, and print counts.")
@click.option("--dry-run", is_flag=True, help="Print the responses, and record nothing. Release nothing on them.")
@force_option
@table_options
@with_ledger
def gate(
    book: "Ledger", cases: str, rename: tuple[str, ...], output: str | None, dry_run: bool, **options: Any
) -> None:
    """Decide and record cases: admit, hold, confirm or fallback.

    CASES is a table with the columns case, source, and either vote or one probability for each action. Or it is JSON
    Lines, a case a line:

    \b
      {"case": "c1", "opinions": [{"source": "camera", "p": [0.9, 0.1]}, {"source": "lidar", "vote": "go"}]}
    """
    from upheld.replay.wording import counted

    book = book.suppose() if dry_run else book
    for part in _arrivals() if cases == "-" and not output else [cases]:
        responses = book.gate(cases=part, rename=pairs(rename, "--rename"), output=output, **options)
        if output is None or (setting("json") and output != "-"):
            show_all(responses, partial(_text, responses))
        elif output != "-":
            counts = responses.counts().most_common()
            show(f"wrote {output}: " + ", ".join(f"{count:,} {response}" for response, count in counts))
        sys.stdout.flush()
        if responses.repeated:
            old = counted(responses.repeated, "case")
            click.echo(f"{old} got the answer already on record; `upheld impact` lists any now unsupported", err=True)


@click.command()
@click.argument("gate")
@click.argument("source")
@click.option("--parents", multiple=True, required=True, metavar="A,B", help="What the source's outputs derive from.")
@click.option(
    "--case", "cases", multiple=True, metavar="ID", help="Only correct the parents that it gave in this case."
)
@click.option("--past", is_flag=True, help="Also correct the parents that it gave in every recorded case.")
@reason_option
@dry_run_option
@with_ledger
def assign(book: "Ledger", **options: Any) -> None:
    """Change a source's provenance.

    The parents replace its declared ones from now on, and `upheld impact` lists the past responses that they undo.
    """
    show_edit(book.assign(**options))


@click.command()
@click.argument("gate")
@click.option("--truth", required=True, metavar="TABLE", type=click.Path(), help="Each case's true action.")
@click.option("--id", default="case", show_default=True, metavar="COLUMN", help="The column of case ids.")
@click.option("--column", help="The column of true actions. Default: truth, action, label or answer.")
@click.option("--group", metavar="COLUMN", help="Intervals resample these groups, such as scenes, and not cases.")
@click.option("--provenance", multiple=True, help="recorded (default), today, separate, merged, or a partition a,b|c.")
@click.option("--score", multiple=True, help="Rank by budget (default), peak, margin or entropy.")
@click.option("--coverage", default="0.5", show_default=True, help="Fit a threshold that admits this share.")
@click.option("--support", default="0.1,0.9", show_default=True, help="The coverages over which ncsAURC averages.")
@click.option("--penalty", default="10", show_default=True, help="A wrong admission's cost; withholding costs 1.")
@click.option("--draws", type=int, help="Bootstrap draws. Default: 1,000, and fewer for very many cases.")
@click.option("-o", "--output", metavar="TABLE", type=click.Path(), help="Write the whole risk-coverage curves.")
@force_option
@table_options
@as_of_option
@with_ledger
def evaluate(book: "Ledger", **options: Any) -> None:
    """Score a gate's recorded cases against true answers."""
    found = book.evaluate(**options)
    show_all(found, found.__str__)


COMMANDS = [gate, assign, evaluate]
