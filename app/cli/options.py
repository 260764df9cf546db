"""What commands share: the ledger, `--json`, `--as-of`, the table options, and printing."""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from upheld.book import Ledger

F = TypeVar("F", bound=Callable[..., Any])


def _keep(context: click.Context, option: click.Parameter, value: object) -> None:
    if isinstance(value, str) and not value.strip():  # An unset shell variable must not pick the default.
        raise click.BadParameter("it is empty; give a value, or leave the option out")
    if value:
        context.meta[f"upheld.{option.name}"] = value


def _shared(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_keep, **settings)


def setting(name: str) -> Any:
    """The value of `--ledger`, `--actor`, `--json` or `--as-of`, given before or after the command's name."""
    return click.get_current_context().meta.get(f"upheld.{name}")


def common(function: F) -> F:
    """`--ledger`, `--actor` and `--json`, which every command takes."""
    for option in (
        _shared("--json", is_flag=True, help="Print JSON Lines."),
        _shared("--actor", metavar="NAME", help="Who acts. Default: UPHELD_ACTOR, else the login name."),
        _shared(
            "--ledger", type=click.Path(), help="A ledger or bundle. Default: UPHELD_LEDGER, else assurance.ledger."
        ),
    ):
        function = option(function)
    return function


as_of_option = _shared("--as-of", metavar="WHEN", help="Read the past: a position, a date or a time (UTC).")
force_option = click.option("--force", is_flag=True, help="Replace what is already there.")
reason_option = click.option("--reason", required=True, help="Why; it goes on the record.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, not on local cores.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Print what would change, and record nothing.")


def with_ledger(function: Callable[..., None]) -> Callable[..., None]:
    """Add the common options, and pass the open ledger as the first argument."""

    @common
    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        from upheld.book import open as open_ledger

        with open_ledger(setting("ledger"), actor=setting("actor")) as book:
            view: Ledger = book.as_of(setting("as_of")) if setting("as_of") else book
            function(view, **arguments)

    return run


def table_options(function: F) -> F:
    """The options of a table argument. They reach the command as keywords that `upheld.tables.Dialect` takes."""
    for option in (
        click.option("--sheet", help="The workbook's sheet."),
        click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Day or month first, where ambiguous."),
        click.option("--skip", type=int, help="Rows above the header, where ambiguous."),
        click.option("--decimal", metavar="MARK", help="The decimal mark, where ambiguous."),
        click.option("--sep", metavar="CHAR", help="The separator, where ambiguous."),
        click.option("--missing", multiple=True, metavar="VALUE", help="A value that stands for an empty cell."),
        click.option("--header/--no-header", default=True, help="Without one, columns are named 1, 2, ..."),
    ):
        function = option(function)
    return function


def pairs(values: Iterable[str], option: str, at_last: bool = True) -> dict[str, str]:
    """Read repeated FROM=TO options. The last equals sign splits, so `<=50K=0` works."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} needs the form FROM=TO", param_hint=option)
    return dict(value.rsplit("=", 1) if at_last else value.split("=", 1) for value in values)


def show(result: object, text: Callable[[], str] | None = None) -> None:
    """Print a struct or dict as one line of JSON under `--json`, else as `text()` or `str(result)`."""
    from upheld.replay.wording import printable, to_json

    shown = to_json(result) if setting("json") else printable(text() if text else str(result), lines=True)
    sys.stdout.write(shown + "\n")


def show_all(results: Iterable[object], text: Callable[[], str]) -> None:
    """Print a line of JSON for each result under `--json`, else `text()` once."""
    if setting("json"):
        from upheld.replay.wording import to_json

        sys.stdout.writelines(to_json(result) + "\n" for result in results)
    else:
        show(None, text)


def show_edit(result: object) -> None:
    """Print what an edit recorded, or the changes that its dry run found."""
    if isinstance(result, list):
        from upheld.replay.comparison import changes_text

        show_all(result, lambda: changes_text(result))
    else:
        show(result)
