"""The benchmark's programs build and run correctly. Nothing here is timed."""

import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def programs(monkeypatch, tool, tmp_path):
    tool("riscv64-unknown-elf-gcc")
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import programs

    monkeypatch.setattr(programs, "BUILD", tmp_path)
    return programs


def test_workloads_print_qemus_checksum(programs, run, tool):
    # The flat one takes GCC longer than all other tests here together.
    for workload in (w for w in programs.WORKLOADS.values() if w.name != "flat"):
        elf = programs.executable(workload)
        theirs = subprocess.run([tool("qemu-riscv32"), elf, "2"], capture_output=True).stdout
        assert theirs.startswith(b"checksum ")
        for build in (elf, programs.executable(workload, "tohost", stripped=True)):
            assert run(build, arguments=["2"])[:2] == (0, theirs), workload.name
