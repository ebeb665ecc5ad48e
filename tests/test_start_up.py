"""What a short run may import, since imports are most of its time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rvhd.assembler import assemble, elf_bytes
from rvhd.lazy import defer

ROOT = Path(__file__).parents[1]
MATVEC = str(ROOT / "kernels/matvec.s")
#: Each stands for its own modules too.
UNNEEDED = [
    *("amaranth", "elftools", "importlib.metadata", "json", "numpy", "rich"),
    *("subprocess", "tomllib"),
    *("llvmlite.ir", "llvmlite.binding.module"),
    *("rvhd.compiler", "rvhd.experiments", "rvhd.learn", "rvhd.rtl_model", "rvhd.views"),
    *("rvhd.simulator.check", "rvhd.simulator.trace", "rvhd.simulator.debug.faults"),
    *("rvhd.simulator.engine.interpreter", "rvhd.simulator.engine.semantics"),
    "rvhd.simulator.engine.translator",
]
#: Each takes about 0.2 ms. Before raising this, see whether a plain run needs the new module.
MOST_OWN_MODULES = 200


def imported_by(*arguments):
    """With a warm cache."""
    command = [sys.executable, "-X", "importtime", "-m", "rvhd", *arguments]
    subprocess.run(command, capture_output=True, check=True)
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}


def among(modules, *packages):
    return {m for m in modules for package in packages if f"{m}.".startswith(f"{package}.")}


def test_running_source_imports_little():
    modules = imported_by("run", MATVEC)
    assert among(modules, *UNNEEDED, "rvhd.elf.reader") == set()
    assert 100 < len(among(modules, "rvhd")) <= MOST_OWN_MODULES


def test_running_an_elf_file_imports_no_assembler(tmp_path):
    (tmp_path / "matvec.elf").write_bytes(elf_bytes(assemble(MATVEC)))
    modules = imported_by("run", str(tmp_path / "matvec.elf"))
    assert "rvhd.elf.reader" in modules
    assert among(modules, *UNNEEDED, "lark", "rvhd.assembler") == set()


def test_assembling_imports_no_simulator(tmp_path):
    modules = imported_by("asm", MATVEC, "-o", str(tmp_path / "matvec.elf"))
    assert "lark" in modules
    assert among(modules, *UNNEEDED, "llvmlite.binding", "rvhd.simulator") == set()


def test_disassembling_imports_no_compiler():
    modules = imported_by("disasm", MATVEC)
    assert "rvhd.assembler.disassembler" in modules
    assert among(modules, *UNNEEDED, "llvmlite.binding", "rvhd.native") == set()


def test_cached_bytecode_is_used_until_any_file_changes(tmp_path):
    shutil.copytree(ROOT / "rvhd", tmp_path / "rvhd")
    environment = os.environ | {"RVHD_CACHE_DIR": str(tmp_path / "cache")}

    def help_and_log():
        command = [sys.executable, "-B", "-v", "-m", "rvhd", "run", "--help"]
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return ran.stdout, [line for line in ran.stderr.splitlines() if "code object from" in line]

    edited = tmp_path / "rvhd/cli/run.py"
    for bytecode in edited.parent.glob("__pycache__/run.*"):
        bytecode.unlink()
    assert any(str(edited) in line for line in help_and_log()[1])
    text, log = help_and_log()
    assert "Leave out the report" in text and not any(str(edited) in line for line in log)

    before = edited.stat()
    edited.write_bytes(edited.read_bytes().replace(b"out the report", b"out the REPORT"))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Leave out the REPORT" in help_and_log()[0]


@pytest.fixture
def package(tmp_path, monkeypatch):
    """It prints the name of each of its modules as that runs."""
    (tmp_path / "put_off").mkdir()
    (tmp_path / "put_off/__init__.py").write_text("print('package')\nfrom put_off.part import *")
    (tmp_path / "put_off/part.py").write_text("print('part')\nvalue = 7")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in among(sys.modules, "put_off"):
        del sys.modules[name]


def test_a_deferred_module_runs_once_when_it_is_first_read(package, capsys):
    defer("put_off", "put_off_and_missing")
    import put_off

    assert capsys.readouterr().out == ""
    from put_off import part

    assert (part.value, capsys.readouterr().out) == (7, "part\n")
    assert (put_off.value, capsys.readouterr().out) == (7, "package\n")
    assert not hasattr(put_off, "other") and capsys.readouterr().out == ""
    with pytest.raises(ModuleNotFoundError):
        import put_off_and_missing  # noqa: F401
