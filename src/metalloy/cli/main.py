"""The `metalloy` command."""

import atexit
import gc
import logging
import os
import pkgutil
import sys
from importlib import import_module

import click

from metalloy import __version__
from metalloy.cli import commands
from metalloy.errors import InputError


class _Commands(click.Group):
    """Finds subcommands in `commands`, and turns users' errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            from difflib import get_close_matches

            if nearest := get_close_matches(args[0].lower(), names, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {nearest[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Genome-wide association meta-analysis."""


class _Lines(logging.Formatter):
    """Marks warnings, for readers and for the workflow, which finds them in its jobs' logs."""

    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno == logging.WARNING) + super().format(record)


def main() -> None:
    # Steps run their own threads, and BLAS threads inside them would compete for the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all objects come from imports and live to the end, so looking for cycles is wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("metalloy")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    cli(prog_name="metalloy")
