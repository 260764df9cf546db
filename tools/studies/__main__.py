"""`python -m tools.studies [NAME...] [--long]`: print our figures beside the papers', and fail where one must agree."""

from importlib import import_module
from pathlib import Path
from time import perf_counter

import click

from tools.scratch import data_folder, scratch_keys
from tools.studies import PAPERS
from tools.studies.figures import Run, Study


@click.command()
@click.argument("names", nargs=-1)
@click.option("--long", is_flag=True, help="Repeat each study as often as its paper does.")
@click.option(
    "--plots", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Draw plots in this folder."
)
def main(names: tuple[str, ...], long: bool, plots: Path | None) -> None:
    """Rerun the papers or studies with these NAMES, or all, on the data in UPHELD_DATA."""
    studies: dict[tuple[str, str], Study] = {
        (paper, name): study
        for paper in PAPERS
        for name, study in import_module(f"tools.studies.{paper}").STUDIES.items()
    }
    known = dict.fromkeys(name for key in studies for name in key)
    if unknown := set(names) - set(known):
        raise click.UsageError(f"{min(unknown)!r} is no paper or study; choose among {', '.join(known)}")
    run, differing = Run(data_folder(), long, plots), []
    with scratch_keys():
        for key, study in studies.items():
            if names and not set(names) & set(key):
                continue
            click.echo(": ".join(key))
            started = perf_counter()
            for figure in study(run):
                click.echo(figure)
                differing += [figure.name] * (figure.standing == "DIFFERS")
            click.echo(f"  {perf_counter() - started:.1f} s\n")
    if differing:
        raise click.ClickException(f"these figures differ from their papers': {'; '.join(differing)}")


if __name__ == "__main__":
    main()
