"""Runs outside tools, such as Verilator and Yosys, so that nothing of them outlives rvhd."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen
from typing import Any

from rvhd.platforms import platform
from rvhd.termination import cleaning_up


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="rvhd-", dir=parent)).absolute()
    with cleaning_up(partial(shutil.rmtree, folder, ignore_errors=True)):
        yield folder


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[Popen[Any]]:
    """As `Popen`, but if the block or the process ends early, the tool and its children do too."""

    def kill() -> None:
        if process.poll() is None:
            platform.kill_tree(process.pid)

    with Popen(command, **options) as process, cleaning_up(kill):
        yield process
        process.wait()


def run_tool(command: Sequence[str], folder: Path | None = None) -> CompletedProcess[str]:
    """Run it in `folder`, and capture its output. Its own temporary files are removed after it."""
    text = {"stdout": PIPE, "stderr": PIPE, "encoding": "utf-8", "errors": "replace"}
    with temporary_folder() as scratch:
        environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch))
        with running(command, cwd=folder, env=environment, **text) as process:
            stdout, stderr = process.communicate()
    return CompletedProcess(command, process.returncode, stdout, stderr)
