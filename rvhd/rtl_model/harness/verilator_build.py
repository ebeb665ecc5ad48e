"""Builds a core and its memory system into a shared library with Verilator, and caches it.

The system's only input is the clock, so Verilator evaluates the core's logic once a cycle. It
reaches `glue.cpp` by `$c`: a DPI call would stop Verilator from keeping wires in local variables.
"""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.files import cache_folder, replacing
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.harness.base import RETIRED_PORTS, recorded_ports
from rvhd.rtl_model.harness.memory_model import core_instance, memory_system
from rvhd.rtl_model.ports import Port

MAX_CACHED = 200
_GLUE = Path(__file__).with_name("glue.cpp")
_VERILATE = [
    *("--cc", "--prefix", "Vsystem", "--top-module", "system", "--Mdir", "."),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-O3", "--x-assign", "fast", "--x-initial", "fast"),
]
_COMPILE = ["g++", "-std=gnu++17", "-w", "-fPIC", "-fvisibility=hidden", "-pthread"]
#: The groups of sources in Verilator's list, each compiled as one file, and how hard to optimise.
_GROUPS = {
    "model": (r"(?:CLASSES|SUPPORT)_FAST", "-O2"),
    "start": (r"(?:CLASSES|SUPPORT)_SLOW", "-O0"),
    "runtime": (r"GLOBAL_(?:FAST|SLOW)", "-O1"),
}
#: The part of `glue.cpp` that the system calls.
_CALLBACKS = """\
uint32_t read_word(uint32_t address, uint32_t era);
bool is_absent(uint32_t first_page, uint32_t last_page, uint32_t era);
void write_word(uint32_t address, uint32_t mask, uint32_t data, bool is_vector);
uint64_t begin_cycle(bool running, bool halted, bool issue, uint32_t host_read_data);
void note_retirement(const void* words, size_t size);
void note_ports(const void* words, size_t size);
"""
_loaded: dict[str, ctypes.PyDLL] = {}


def missing_tools() -> list[str]:
    return [tool for tool in ("verilator", "g++") if not shutil.which(tool)]


def load_library(design: Design, waves: bool) -> ctypes.PyDLL:
    if missing := missing_tools():
        raise RvhdError(f"cannot use Verilator without {' and '.join(missing)} on the PATH")
    system = _system(design)
    runtime_key = _digest(_toolchain(), *_VERILATE, *_COMPILE, repr((_GROUPS, waves)))
    key = _digest(runtime_key, design.fingerprint, system, _GLUE.read_text()) + ".so"
    if key not in _loaded and not _load_cached(key):
        with tempfile.TemporaryDirectory(prefix="rvhd-") as name:
            work = Path(name)
            (work / "system.sv").write_text(system)
            (work / "core.v").write_text(design.verilog())
            _build(work, waves, runtime_key, key)
            _store(work / key, key)
            try:
                if not _load_cached(key):
                    _loaded[key] = ctypes.PyDLL(str(work / key))
            except OSError as error:
                raise RvhdError(f"cannot load what Verilator built: {error}") from error
    return _loaded[key]


def _load_cached(key: str) -> bool:
    if (folder := cache_folder("rtl")) and _is_intact(folder / key):
        with suppress(OSError):
            _loaded[key] = ctypes.PyDLL(str(folder / key))
            os.utime(folder / key)
    return key in _loaded


def _system(design: Design) -> str:
    retired, retired_bits = _packed(RETIRED_PORTS)
    recorded, recorded_bits = _packed(recorded_ports(design))
    at_edge = f"""\
command = $c64("begin_cycle(", running, ",", halted, ",", issue, ",", host_read_data, ")");
{{rst, host_resume, host_write, host_address, host_write_data}} <= command[47:0];
if (rvfi_valid) begin
  retired = {retired};
  $c("note_retirement(&", retired, ", {retired_bits // 8});");
end
if (command[48]) begin
  recorded = {recorded};
  $c("note_ports(&", recorded, ", {recorded_bits // 8});");
end"""
    return f"""\
`timescale 1ns / 1ns
module system(input clk);
  function [31:0] read_word(input [31:0] address, input [31:0] era);
    read_word = $c32("read_word(", address, ",", era, ")");
  endfunction
  function is_absent(input [19:0] first, input [19:0] last, input [31:0] era);
    is_absent = $c1("is_absent(", first, ",", last, ",", era, ")");
  endfunction
  task write_word(input [31:0] address, input [3:0] mask, input [31:0] data, input is_vector);
    $c("write_word(", address, ",", mask, ",", data, ",", is_vector, ");");
  endtask
  reg [63:0] command;
  reg [{retired_bits - 1}:0] retired;
  reg [{recorded_bits - 1}:0] recorded;
{core_instance(design)}{memory_system(design, at_edge)}
`systemc_imp_header
{_CALLBACKS}`verilog
endmodule
"""


def _packed(ports: Sequence[Port]) -> tuple[str, int]:
    """The ports side by side as `port_dtype` lays them out, and their width."""
    widths = [-(-port.width // 32) * 32 for port in ports]
    parts = [f"{width}'({port.name})" for port, width in zip(ports, widths, strict=True)]
    return "{" + ", ".join(reversed(parts)) + "}", sum(widths)


def _build(work: Path, waves: bool, runtime_key: str, library: str) -> None:
    _run(work, "verilator", *_VERILATE, *["--trace"] * waves, "system.sv", "core.v")
    shutil.copy(_GLUE, work)
    include = Path(_run(work, "verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")
    compiler = [*_COMPILE, f"-DVM_TRACE={waves:d}", f"-I{include}", f"-I{include / 'vltstd'}"]
    listing = (work / "Vsystem_classes.mk").read_text().replace("\\\n", " ")

    def compile_group(group: str) -> None:
        pattern, level = _GROUPS[group]
        names = " ".join(re.findall(rf"^VM_{pattern} \+=(.*)", listing, re.MULTILINE)).split()
        names += [_GLUE.stem] * (group == "model")
        (work / f"{group}.cpp").write_text("".join(f'#include "{name}.cpp"\n' for name in names))
        _run(work, *compiler, level, "-c", f"{group}.cpp")

    # Verilator's own runtime is the same for every design, and as slow to compile as one.
    folder, runtime = cache_folder("rtl"), f"{runtime_key}.o"
    if folder and _is_intact(folder / runtime):
        with suppress(OSError):
            shutil.copy(folder / runtime, work / "runtime.o")
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_group, [g for g in _GROUPS if not (work / f"{g}.o").exists()]))
    _run(work, *_COMPILE, "-shared", "-o", library, *(f"{group}.o" for group in _GROUPS))
    _store(work / "runtime.o", runtime)


def _run(work: Path | None, *command: str) -> str:
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
    if done.returncode:
        complaint = "\n".join(done.stderr.splitlines()[-20:])
        raise RvhdError(f"{command[0]} failed; --backend amaranth does without it:\n{complaint}")
    return done.stdout


@cache
def _toolchain() -> str:
    return _run(None, "verilator", "--version") + _run(None, "g++", "--version")


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _store(built: Path, name: str) -> None:
    """Cache a file with its checksum at the end, where neither loader nor linker looks."""
    if folder := cache_folder("rtl"):
        with suppress(OSError, RvhdError):
            if not _is_intact(folder / name):
                contents = built.read_bytes()
                with replacing(folder / name) as stream:
                    stream.write(contents + hashlib.sha256(contents).digest())
            libraries = sorted(folder.glob("*.so"), key=lambda path: path.stat().st_mtime)
            for stale in libraries[:-MAX_CACHED]:
                stale.unlink()


def _is_intact(path: Path) -> bool:
    try:
        contents = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(contents[:-32]).digest() == contents[-32:]
