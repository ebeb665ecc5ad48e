"""The `rvhd` command. `start` prepares the process, and `main` runs a subcommand in it."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from rvhd.lazy import defer, imported_on_use

if TYPE_CHECKING:
    from rvhd.cli.commands import COMMANDS, main

__all__ = ["COMMANDS", "main", "start"]
__getattr__ = imported_on_use(__name__, "commands")

#: These commands start no workers, and are often over in a tenth of a second.
_QUICK = ("run", "asm", "disasm")
#: Modules that click, Lark, llvmlite and the standard library import, but a short run never uses.
_RARELY_USED = (
    "getpass",
    "ipaddress",
    "linecache",
    "pkgutil",
    "shutil",
    "tokenize",
    "traceback",
    "zipfile",
)


def start() -> None:
    """The installed command."""
    command = sys.argv[1] if sys.argv[1:] else ""
    try:
        _shorten_start_up(command)
        from rvhd.cli.commands import main

        _prepare_process()
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except SystemExit as exit:
        if command not in _QUICK or not isinstance(exit.code, int):
            raise
        # Neither wait for a translation that is no longer needed, nor free memory piece by piece.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(exit.code)
    finally:
        gc.freeze()  # spares the search for garbage as Python ends


def _shorten_start_up(command: str) -> None:
    # Imports, compilers and decoded programs are many objects and little garbage.
    gc.set_threshold(5_000_000 if command in _QUICK else 100_000)
    defer("llvmlite.binding")  # code from the cache needs only its linker
    if command in _QUICK:
        defer(*_RARELY_USED)
    if command in ("train", "predict", "export"):
        # They multiply on one thread, and OpenBLAS's others would start only to spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if command in ("run", "train", "predict"):
        from rvhd.cli.bytecode import import_from_cache

        import_from_cache()


def _prepare_process() -> None:
    from rvhd.platforms import platform
    from rvhd.termination import unwind_on_signals

    platform.prepare_streams()
    # A stream that the shell closed (>&-) takes output and drops it.
    sys.stdout, sys.stderr = (
        stream or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        for stream in (sys.stdout, sys.stderr)
    )
    unwind_on_signals()
