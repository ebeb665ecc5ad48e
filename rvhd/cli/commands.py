"""The subcommands. Each is the `command` of the module with its name.

Every way in which a command fails ends here, as a message and a status: 1 for bad source, data or
options, and a shell's usual ones for Ctrl-C and for a pipe that was closed.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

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
