"""The `rvhd` command. Each subcommand is the `command` of the module with its name.

Every way in which a command fails ends here, as a message and a status: 1 for bad source, data or
options, and a shell's usual ones for Ctrl-C and for a pipe that was closed.
"""

import errno
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from rvhd.errors import RvhdError
from rvhd.platforms import platform
from rvhd.termination import unwind_on_signals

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
    "suggest",
    "cosim",
    "characterize",
    "rtl",
    "tailor",
)
_INTERRUPTED = 130
_CLOSED_PIPE = 141


@contextmanager
def _failures_as_statuses() -> Iterator[None]:
    try:
        try:
            yield
        except RvhdError as error:
            click.echo(str(error), err=True)
            sys.exit(1)
        except click.UsageError as error:
            error.show()
            sys.exit(1)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        finally:
            sys.stdout.flush()
    except OSError as error:
        is_closed = isinstance(error, BrokenPipeError)
        if not is_closed:
            if error.errno != errno.ENOSPC:
                raise
            with suppress(OSError):
                click.echo(f"cannot write: {error.strerror}", err=True)
        for stream in (sys.stdout, sys.stderr):  # or Python tries once more as it exits
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(_CLOSED_PIPE if is_closed else 1)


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
        with _failures_as_statuses():
            return super().invoke(ctx)

    def make_context(self, *arguments: Any, **settings: Any) -> click.Context:
        with _failures_as_statuses():
            return super().make_context(*arguments, **settings)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExamples:\n  rvhd run program.s\n  rvhd train digits --baseline\n  rvhd run --help",
)
@click.version_option(package_name="rvhd")
def main() -> None:
    """Assemble and simulate RISC-V programs, with exact cycles and energy."""


def start() -> None:
    """The installed command."""
    is_quick = sys.argv[1:2] in (["run"], ["asm"])  # these start no workers
    # Imports, compilers and decoded programs are many objects and little garbage.
    gc.set_threshold(1_000_000 if is_quick else 100_000)
    platform.prepare_streams()
    # A stream that the shell closed (>&-) takes output and drops it.
    sys.stdout, sys.stderr = (
        stream or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        for stream in (sys.stdout, sys.stderr)
    )
    unwind_on_signals()
    try:
        main()
    except SystemExit as exit:
        if not is_quick or not isinstance(exit.code, int):
            raise
        # Neither wait for a translation that is no longer needed, nor free memory piece by piece.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(exit.code)
