"""The code cache saves work, and nothing that happens to it changes a result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rvhd.assembler import assemble_text
from rvhd.files import cache_folder
from rvhd.isa import STANDARD_ISA
from rvhd.native import code_cache, jit
from rvhd.simulator import Machine

LOOP = "li t0, 6000000\n1: addi a0, a0, {}\naddi t0, t0, -1\nbnez t0, 1b\nandi a0, a0, 0xFF\nret"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RVHD_CACHE_DIR", str(tmp_path))
    return tmp_path / "code"


def warm_up(program, settle, **options):
    machine = Machine(program, **options)
    machine.run(4_100_000)
    settle()
    return machine


def is_translated_at_once(program, **options):
    """Too short a run for the compiler to have delivered anything."""
    machine = Machine(program, **options)
    machine.run(2_000_000)
    machine.run(10_000)
    return machine.translated_instructions > 0


def test_a_second_run_starts_from_the_cache_unless_something_differs(folder, settle):
    program = assemble_text(LOOP.format(3))
    first = warm_up(program, settle)
    assert is_translated_at_once(program)
    second = Machine(program)
    assert first.run() == second.run()
    assert first.report().total == second.report().total
    assert not is_translated_at_once(assemble_text(LOOP.format(5)))
    assert not is_translated_at_once(program, core="single")
    settle()


def test_cached_code_is_not_used_for_memory_that_was_changed(folder, settle):
    program = assemble_text(LOOP.format(3))
    warm_up(program, settle)
    machine = Machine(program)
    machine.write(program.entry, assemble_text(LOOP.format(1)).segments[0].data)
    assert machine.run().exit_code == 6_000_000 % 256
    settle()


@pytest.mark.parametrize(
    "damage", [lambda d: d[:-9], lambda d: b"", lambda d: d[:99] + b"?" + d[100:]]
)
def test_a_damaged_entry_is_ignored(folder, damage):
    code_cache.save("entry", bytes(500))
    assert code_cache.load("entry") == bytes(500)
    (folder / "entry").write_bytes(damage((folder / "entry").read_bytes()))
    assert code_cache.load("entry") is None


def test_the_least_recently_used_entries_go(folder, monkeypatch):
    monkeypatch.setattr(code_cache, "MAX_BYTES", 3500)
    for age, key in enumerate("abc"):
        code_cache.save(key, bytes(1000))
        os.utime(folder / key, (age, age))
    code_cache.load("a")
    code_cache.save("d", bytes(1000))
    assert code_cache.keys("") == ["a", "c", "d"]


def test_the_folder_is_private_or_unused(folder):
    assert cache_folder("code").stat().st_mode & 0o777 == 0o700
    code_cache.save("entry", b"code")
    folder.chmod(0o777)
    assert code_cache.load("entry") is None


def test_racing_processes_and_an_unusable_folder(tmp_path):
    (tmp_path / "loop.s").write_text(LOOP.format(1).replace("6000000", "60000001"))
    (tmp_path / "a file").touch()
    command = [sys.executable, "-m", "rvhd", "run", "-q", "loop.s"]
    runs = [
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"RVHD_CACHE_DIR": name})
        for name in ("cache", "cache", "cache", "a file")
    ]
    assert [run.wait() for run in runs] == [60_000_001 % 256] * 4


def test_the_key_follows_the_code_that_counts_cycles(monkeypatch):
    before, read = jit._fingerprint.__wrapped__(STANDARD_ISA), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p) + b"#" * (p.name == "timing.py"))
    assert jit._fingerprint.__wrapped__(STANDARD_ISA) != before
