"""Tests that test_wine.py has Windows's own pytest run."""

import ctypes
import os
import pkgutil
import subprocess
import sys
import threading
from importlib import import_module
from io import BytesIO
from pathlib import Path

import pytest
from loop_programs import loop_program
from random_programs import DATA, DATA_SIZE, random_program
from test_source import EVERYWHERE

import rvhd
from rvhd import Machine, RvhdError, assemble_text, cache
from rvhd.native import address_of, reserve
from rvhd.platforms import platform
from rvhd.simulator.engine.modules import Module
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import OPEN_MODES, Files
from rvhd.simulator.host.guest import CallError
from rvhd.tools import running

EACCES = 13


def test_pip_has_installed_the_command():
    assert Path(rvhd.__file__).is_relative_to(sys.prefix)
    done = subprocess.run([Path(sys.prefix, "Scripts/rvhd.exe"), "--version"], capture_output=True)
    assert done.returncode == 0 and b"version" in done.stdout


def test_every_command_imports_and_the_names_that_the_source_may_use_exist():
    for command in pkgutil.iter_modules(import_module("rvhd.cli").__path__):
        import_module(f"rvhd.cli.{command.name}")
    for module, names in EVERYWHERE.items():
        assert set(names.split()) <= set(dir(import_module(module)))


def test_only_what_is_touched_is_committed():
    def is_committed(offset):
        region = (ctypes.c_uint32 * 12)()
        assert ctypes.windll.kernel32.VirtualQuery(ctypes.c_void_p(start + offset), region, 48)
        return region[8:10] == [0x1000, 4]  # committed, and writable

    for _ in range(3):
        memory = reserve((8 << 30) + 1)
        start = address_of(memory)
        memory[5 << 30] = 7
        assert (memory[5 << 30], memory[-1]) == (7, 0)
        assert [is_committed(gibibytes << 30) for gibibytes in (4, 5, 6)] == [False, True, False]


def test_a_fault_elsewhere_is_still_a_fault():
    reserve(1 << 20)
    with pytest.raises(OSError, match="access violation"):
        ctypes.string_at(8, 4)


@pytest.mark.usefixtures("unsampled")
@pytest.mark.parametrize("compiled", [Module.compiled, Module.compiled_quickly])
def test_the_engines_agree_on_random_programs(compiled, monkeypatch):
    monkeypatch.setattr(Module, "compiled", compiled)
    for seed in range(4):
        machines = [Machine(random_program(seed), engine=e) for e in ("interpreter", "translator")]
        for machine in machines:
            machine.run()
        first, second = (
            (list(m.registers.values), m.memory.read(DATA, DATA_SIZE), m.cycles) for m in machines
        )
        assert first == second


@pytest.mark.usefixtures("unsampled")
@pytest.mark.parametrize("compiled", [Module.compiled, Module.compiled_quickly])
def test_code_translated_from_a_profile_agrees_too(compiled, monkeypatch):
    monkeypatch.setattr(Module, "compiled", compiled)
    for seed in range(3):
        program = loop_program(seed, foreign=True)
        machines = [Machine(program, engine=engine) for engine in ("interpreter", "auto")]
        for machine in machines:
            machine.run(6000)
        machines[1]._engine._tiering.translate_everything()
        first, second = ((m.run(100_000), list(m.registers.values), m.cycles) for m in machines)
        assert first == second
        assert machines[1].translated_instructions


@pytest.mark.usefixtures("unsampled")
def test_deep_calls_leave_a_threads_stack_bounds_as_they_were():
    source = """
    main:   li a0, 0
            li a1, 500000
    down:   addi sp, sp, -16
            sw ra, 0(sp)
            addi a0, a0, 1
            beq a0, a1, up
            call down
    up:     lw ra, 0(sp)
            addi sp, sp, 16
            ret
    """
    seen = []

    def note_bounds():
        low, high = ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.windll.kernel32.GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(high))
        seen.append((low.value, high.value))

    def work():
        note_bounds()
        machine = Machine(assemble_text(source), engine="translator")
        machine.run()
        note_bounds()
        seen.append(machine.registers[10])

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen == [seen[0], seen[0], 500000]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "box/sub").mkdir(parents=True)
    (tmp_path / "box/mine").write_bytes(b"mine")
    (tmp_path / "secret").write_bytes(b"secret")
    return Files(Console(BytesIO(), BytesIO(), BytesIO()), tmp_path / "box")


@pytest.mark.parametrize("name", [r"sub\..\mine", r".\mine", "MINE", r"{top}\box\mine"])
def test_names_that_stay_inside(name, files, tmp_path):
    assert files.read(files.open(name.format(top=tmp_path).encode(), os.O_RDONLY), 9) == b"mine"


def test_a_name_need_not_be_utf_8(files):
    with pytest.raises(CallError):
        files.open(b"\xff", os.O_RDONLY)


@pytest.mark.parametrize(
    "name",
    [r"..\secret", "../secret", r"sub\..\..\secret", r"{top}\secret", r"\secret", "{drive}mine",
     r"Q:\mine", r"\\?\{top}\secret", r"\\.\{top}\secret", r"\??\{top}\secret", r"\\.\NUL",
     "NUL", "con", "sub/aux.txt", "COM1", "lpt¹", "nul .txt", "CONIN$", "mine:stream",
     "mine::$DATA", "mine.", "mine ", r".. \secret", r"...\secret", "m*", "mi<"],
)  # fmt: skip
def test_names_that_lead_outside_or_to_no_ordinary_file(name, files, tmp_path):
    name = name.format(top=tmp_path, drive=tmp_path.drive).encode()
    for method, *arguments in (
        (files.open, name, OPEN_MODES["r"]),
        (files.open, name, OPEN_MODES["w"]),
        (files.remove, name),
        (files.make_folder, name),
        (files.rename, b"mine", name),
    ):
        with pytest.raises(CallError) as caught:
            method(*arguments)
        assert caught.value.number == EACCES
    assert (tmp_path / "secret").read_bytes() == b"secret"
    assert sorted(os.listdir(tmp_path / "box")) == ["mine", "sub"]


@pytest.mark.parametrize("name", [r"\\host\share\x.s", "//host/share/x.s", r"/\host", r"\\?\UNC\a"])
def test_another_computer_is_refused_by_its_spelling(name, tmp_path):
    assert not platform.is_ordinary_name(name, tmp_path)


def test_source_includes_no_device(tmp_path):
    with pytest.raises(RvhdError, match="cannot read"):
        assemble_text('.include "NUL.s"', include_dirs=[tmp_path])


def test_a_cache_that_others_can_write_to_is_not_used(monkeypatch):
    assert cache.folder() and cache.keys("")
    monkeypatch.setenv("RVHD_CACHE_DIR", "shared")
    assert os.path.isdir("shared/code") and cache.folder() is None


def test_input_is_seen_without_waiting():
    reader, writer = os.pipe()
    with open(reader, "rb") as stream:
        console = Console(stream, BytesIO(), BytesIO())
        assert console.peek() is None
        os.write(writer, b"a")
        os.close(writer)
        assert (console.peek(), console.read(1), console.peek()) == (b"a", b"a", b"")


def test_a_tool_ends_with_its_block():
    waiting = [sys.executable, "-c", "import time; time.sleep(600)"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with platform.limited(waiting, 60, 1 << 30) as (command, admit):
        with pytest.raises(KeyError), running(command, **pipes) as tool:
            admit(tool.pid)
            raise KeyError
        assert tool.wait(60) != 0
