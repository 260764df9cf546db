"""The `upheld` command: each subcommand is a thin call of a method, and errors become messages here alone."""

import os
import sys
from importlib import import_module

import click

from upheld.cli.options import as_of_option, common
from upheld.ledger.errors import Damaged, UpheldError

# Help lists the commands in this order. A module loads only when one of its commands is asked for.
_MODULES = {
    "evidence": ("init", "declare", "observe", "retract", "unavailable", "revoke", "restore", "retire"),
    "audits": ("audit", "seed", "attest", "draw", "resolve", "check"),
    "monitors": ("monitor", "switch"),
    "gates": ("gate", "assign", "evaluate"),
    "explanations": ("explain", "impact", "diff", "history", "view"),
    "records": ("status", "log", "report", "rebuild", "demo"),
    "trust": ("key", "rotate", "checkpoint", "prove", "export", "verify", "backup", "adopt"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _MODULES.items():
            if cmd_name in names:
                commands: list[click.Command] = import_module(f"upheld.cli.{module}").COMMANDS
                return next(command for command in commands if command.name == cmd_name)
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for module, names in _MODULES.items():
            commands = [command for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(module.capitalize()):
                formatter.write_dl([(each.name or "", each.get_short_help_str(120)) for each in commands])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="upheld")
@as_of_option
@common
def upheld() -> None:
    """A verifiable ledger of why a claim was believed, or an action released. Start with `upheld demo`.

    Exit status: 0 done (for check: all ADMIT), 1 a fault in upheld, 2 bad usage or input, 3 some claim OPEN,
    4 some claim REFUTE, 5 failed verification or a damaged ledger.
    """


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = upheld.main(arguments, prog_name="upheld", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = 2
    except click.Abort:
        status = 130
    except UpheldError as error:
        from upheld.replay.wording import printable

        print(f"upheld: {printable(str(error))}", file=sys.stderr)
        status = 5 if isinstance(error, Damaged) else 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status or 0)
