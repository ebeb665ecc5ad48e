"""The `rvhd` command. `start` prepares the process, and `main` runs a subcommand in it."""

import gc
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from rvhd.lazy import defer, imported_on_use

if TYPE_CHECKING:
    from rvhd.cli.commands import COMMANDS, main

__all__ = ["COMMANDS", "main", "start"]
__getattr__ = imported_on_use(__name__, "commands")

#: Modules that click, Lark, llvmlite and the standard library import, but a short run never uses.
#: Of llvmlite's binding, code from the cache needs only the linker.
_RARELY_USED = (
    "getpass",
    "ipaddress",
    "linecache",
    "llvmlite.binding",
    "pkgutil",
    "shutil",
    "tokenize",
    "traceback",
    "zipfile",
)


def start() -> None:
    """The installed command."""
    name = sys.argv[1] if sys.argv[1:] else ""
    is_quick = name in ("run", "asm", "disasm")  # these start no workers
    # Imports, compilers and decoded programs are many objects and little garbage.
    gc.set_threshold(1_000_000 if is_quick else 100_000)
    defer(*(_RARELY_USED if is_quick else ["llvmlite.binding"]))
    if name in ("train", "predict", "export"):
        # They multiply on one thread, and OpenBLAS's others would start only to spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from rvhd.cli.commands import main
    from rvhd.platforms import platform
    from rvhd.termination import unwind_on_signals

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
    finally:
        gc.freeze()  # spares the search for garbage as Python ends
