"""Runs outside tools, such as Verilator and Yosys, so that nothing of them outlives rvhd."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess

from rvhd.termination import cleaning_up, kill_tree


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="rvhd-", dir=parent)).absolute()
    with cleaning_up(partial(shutil.rmtree, folder, ignore_errors=True)):
        yield folder


def run_tool(command: Sequence[str], folder: Path | None = None) -> CompletedProcess[str]:
    """Run it in `folder`, and capture its output. Its own temporary files are removed after it."""
    with (
        temporary_folder() as scratch,
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process,
        cleaning_up(partial(_kill, process)),
    ):
        stdout, stderr = process.communicate()
    return CompletedProcess(command, process.returncode, stdout, stderr)


def _kill(process: subprocess.Popen[str]) -> None:
    if process.poll() is None:
        kill_tree(process.pid)
