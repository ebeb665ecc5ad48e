"""The `rvhd` command. Each subcommand is the `command` of the module with its name."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from rvhd.errors import RvhdError

COMMANDS = (
    "asm",
    "disasm",
    "run",
    "train",
    "predict",
    "export",
    "sweep",
    "reproduce",
    "kernels",
    "isa",
    "compare",
    "cosim",
    "characterize",
    "rtl",
    "tailor",
)


class _LazyGroup(click.Group):
    """Imports a command only when it is asked for, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"rvhd.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RvhdError as error:
            click.echo(str(error), err=True)
            sys.exit(1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rvhd")
def main() -> None:
    """Assemble and simulate RISC-V programs, with exact cycles and energy."""


def start() -> None:
    """The installed command."""
    gc.set_threshold(100_000)  # imports and compilers make many objects and little garbage
    try:
        main()
    except SystemExit as exit:
        if sys.argv[1:2] != ["run"] or not isinstance(exit.code, int):
            raise
        # Neither wait for a translation that is no longer needed, nor unload LLVM piece by piece.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, AttributeError):
                stream.flush()
        os._exit(exit.code)
