"""The cache saves work, and nothing that happens to it changes a result."""

import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import rvhd
from rvhd import cache
from rvhd.assembler import assemble_text
from rvhd.simulator import Machine
from rvhd.simulator.engine import tiering

ROOT = Path(__file__).parents[2]
LOOP = "li t0, 6000000\n1: addi a0, a0, {}\naddi t0, t0, -1\nbnez t0, 1b\nandi a0, a0, 0xFF\nret"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    cache.package_digest()  # which is an entry too
    monkeypatch.setenv("RVHD_CACHE_DIR", str(tmp_path))
    return tmp_path / "code"


def warm_up(program, settle, **options):
    machine = Machine(program, **options)
    machine.run(4_100_000)
    settle()
    return machine


def is_translated_at_once(program, **options):
    """With the compiler switched off, translations can only come from the cache."""
    machine = Machine(program, **options)
    with mock.patch.object(tiering, "compile_in_background", return_value=None):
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
    cache.save("entry", bytes(500))
    assert cache.load("entry") == bytes(500)
    (folder / "entry").write_bytes(damage((folder / "entry").read_bytes()))
    assert cache.load("entry") is None


def test_the_least_recently_used_entries_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for age, key in enumerate("abc"):
        cache.save(key, bytes(1000))
        os.utime(folder / key, (age, age))
    cache.load("a")
    cache.save("d", bytes(1000))
    assert cache.keys("") == ["a", "c", "d"]


def test_the_folder_is_private_or_unused(folder):
    assert cache.folder().stat().st_mode & 0o777 == 0o700
    cache.save("entry", b"code")
    folder.chmod(0o777)
    assert cache.load("entry") is None


def test_racing_processes_and_an_unusable_folder(tmp_path):
    (tmp_path / "loop.s").write_text(LOOP.format(1).replace("6000000", "60000001"))
    (tmp_path / "a file").touch()
    command = [sys.executable, "-m", "rvhd", "run", "-q", "loop.s"]
    runs = [
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"RVHD_CACHE_DIR": name})
        for name in ("cache", "cache", "cache", "a file")
    ]
    assert [run.wait() for run in runs] == [60_000_001 % 256] * 4


def test_no_damage_to_any_entry_changes_a_page(tmp_path):
    (tmp_path / "a.s").write_text("li a0, 7\nret")
    command = [sys.executable, "-m", "rvhd", "run", "-q", "a.s", "--html", "-"]
    environment = os.environ | {"RVHD_CACHE_DIR": "cache"}
    first = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    for entry in entries:
        data = entry.read_bytes()
        entry.write_bytes(data[: len(data) // 2] + bytes(~b & 255 for b in data[len(data) // 2 :]))
    second = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert len(entries) >= 3  # the grammar, the interpreter and a template
    assert (second.returncode, second.stdout, second.stderr) == (7, first.stdout, b"")


@pytest.fixture
def installed(tmp_path, folder, monkeypatch):
    """A copy of the package laid out as in a wheel, and a way to take its digest afresh."""
    original, root = cache.package_digest(), tmp_path / "rvhd"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "rvhd", root, ignore=skipped)
    shutil.copytree(ROOT / "kernels", root / "kernels", ignore=skipped)
    kernels = SimpleNamespace(origin=str(root / "kernels/__init__.py"))
    monkeypatch.setattr(rvhd, "__file__", str(root / "__init__.py"))
    monkeypatch.setattr(rvhd, "IMPORTED_NS", time.time_ns())
    monkeypatch.setattr(cache, "find_spec", lambda _: kernels)
    monkeypatch.setattr(cache, "_package", cache._package.__wrapped__)
    monkeypatch.setattr(cache, "_TIME_STAMP_NS", 0)
    time.sleep(0.02)  # time stamps move in ticks
    return root, original


def test_the_digest_is_the_same_wherever_the_package_is(installed):
    root, original = installed
    (root / "cache.py~").write_text("an editor's copy")
    (root / "kernels" / "matvec.elf").write_text("a user's output")
    assert cache.package_digest() == original


@pytest.mark.parametrize("name", ["text.py", "assembler/grammar.lark", "kernels/matvec.s"])
def test_any_edit_changes_the_digest_and_stops_old_code_from_saving(installed, name):
    root, original = installed
    assert cache.package_digest() == original
    before = (root / name).stat()
    (root / name).write_bytes((root / name).read_bytes()[::-1])
    os.utime(root / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.package_digest() != original
    cache.save("entry", b"made by the old code")
    assert cache.keys("entry") == []


def test_the_digest_covers_every_kind_of_file_that_is_shipped():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = [pattern for group in setup["package-data"].values() for pattern in group]
    shipped = {path.suffix for pattern in patterns for path in ROOT.glob(f"rvhd/**/{pattern}")}
    assert shipped - {".typed"} <= set(cache.PACKAGE_SUFFIXES)
