"""`python -m tools.reliability [NAME...]`: run the long campaigns, and print what happened in each."""

import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click

from tools.reliability.corruptions import corruptions
from tools.reliability.forgeries import forgeries
from tools.reliability.kills import kills
from tools.reliability.proofs import proofs
from tools.reliability.simulator import simulate
from tools.reliability.writers import writers
from tools.scratch import scratch_keys

CAMPAIGNS = {
    "kills": (kills, 1000),
    "interrupts": (partial(kills, how=signal.SIGINT), 200),
    "corruptions": (corruptions, 10_000),
    "forgeries": (forgeries, 5000),
    "writers": (partial(writers, ballast=20 << 20), 1600),
    "simulator": (simulate, 100_000),
    "proofs": (proofs, 100),
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CAMPAIGNS)))
@click.option("--seed", default=0, show_default=True)
@click.option("--count", type=int, help="In place of each campaign's own.")
def main(names: tuple[str, ...], seed: int, count: int | None) -> None:
    for name in names or CAMPAIGNS:
        (campaign, usual), started = CAMPAIGNS[name], perf_counter()
        with scratch_keys(), TemporaryDirectory() as folder:
            tally = campaign(Path(folder), count or usual, seed)
        click.echo(f"{name}, {count or usual:,}: passed in {perf_counter() - started:.0f} s")
        for outcome, times in sorted(tally.items()):
            click.echo(f"  {times:>11,}  {outcome}")


if __name__ == "__main__":
    main()
