"""Builds a core and its memory system into a shared library with Verilator, and caches it.

The system's only input is the clock, so Verilator evaluates the core's logic once a cycle. It
reaches `glue.cpp` by `$c`: a DPI call would stop Verilator from keeping wires in local variables.
"""

import ctypes
import functools
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from pathlib import Path

from rvhd import cache
from rvhd.errors import RvhdError
from rvhd.rtl_model.design import AnyDesign
from rvhd.rtl_model.harness.base import RETIRED_PORTS, recorded_ports
from rvhd.rtl_model.harness.memory_model import core_instance, memory_system
from rvhd.rtl_model.makers.design import MakerDesign
from rvhd.rtl_model.ports import Port
from rvhd.tools import run_tool, temporary_folder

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
bool is_off_chip(uint32_t first_page, uint32_t last_page, uint32_t era);
uint32_t wait_states(bool is_data, uint32_t address, uint32_t era);
bool has_moved(uint32_t bytes, uint32_t cycles, bool continues);
void write_word(uint32_t address, uint32_t mask, uint32_t data, bool is_vector);
uint64_t begin_cycle(bool running, bool halted, bool issue, uint32_t host_read_data);
void note_retirement(const void* words, size_t size);
void note_ports(const void* words, size_t size);
"""
#: Each function's result, then its arguments.
_SIGNATURES = {
    "rvhd_open": (c_void_p, [c_void_p, c_char_p]),
    "rvhd_close": (None, [c_void_p]),
    "rvhd_clock": (c_int, [c_void_p, c_uint64, c_uint64]),
    "rvhd_command": (None, [c_void_p, c_uint64]),
    "rvhd_record_ports": (None, [c_void_p, c_uint64]),
    "rvhd_set_pages": (None, [c_void_p, c_char_p, c_uint64]),
    "rvhd_set_off_chip": (None, [c_void_p, c_char_p, c_uint64, c_uint64, c_uint64]),
    "rvhd_set_wait_states": (None, [c_void_p, c_char_p, c_uint64, c_uint64]),
    "rvhd_log_size": (c_uint64, [c_void_p, c_uint64]),
    "rvhd_log": (c_void_p, [c_void_p, c_uint64]),
    "rvhd_drop_log": (None, [c_void_p, c_uint64, c_uint64]),
}
_loaded: dict[str, ctypes.PyDLL] = {}


def missing_tools() -> list[str]:
    return [tool for tool in ("verilator", "g++") if not shutil.which(tool)]


def load_library(design: AnyDesign, waves: bool) -> ctypes.PyDLL:
    if missing := missing_tools():
        raise RvhdError(f"cannot use Verilator without {' and '.join(missing)} on the PATH")
    key = cache.key_for("verilated", _toolchain(), waves, design.fingerprint, _system(design))
    if key not in _loaded:
        _loaded[key] = _open(cache.fetch(key, lambda: _build(design, waves)))
    return _loaded[key]


def _open(contents: bytes) -> ctypes.PyDLL:
    # The system's temporary folder may be mounted so that nothing in it can be executed.
    with temporary_folder(cache.folder()) as folder:
        (folder / "system.so").write_bytes(contents)
        try:
            library = ctypes.PyDLL(str(folder / "system.so"))
        except OSError as error:
            raise RvhdError(f"cannot load what Verilator built: {error}") from error
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


def _system(design: AnyDesign) -> str:
    """The top module: the core, its memories, and the calls into `glue.cpp`."""
    retired, retired_bits = _packed(RETIRED_PORTS)
    recorded, recorded_bits = _packed(recorded_ports(design))
    if isinstance(design, MakerDesign):
        body = "".join(f"  reg [{p.width - 1}:0] {p.name} = 0;\n" for p in RETIRED_PORTS)
        body += design.bench()
    else:
        at_edge = "begin_cycle();\nif (rvfi_valid) note_retirement();"
        body = core_instance(design) + memory_system(design, at_edge)
    return f"""\
`timescale 1ns / 1ns
module system(input clk);
  function [31:0] read_word(input [31:0] address, input [31:0] era);
    read_word = $c32("read_word(", address, ",", era, ")");
  endfunction
  function is_absent(input [19:0] first, input [19:0] last, input [31:0] era);
    is_absent = $c1("is_absent(", first, ",", last, ",", era, ")");
  endfunction
  function is_off_chip(input [19:0] first, input [19:0] last, input [31:0] era);
    is_off_chip = $c1("is_off_chip(", first, ",", last, ",", era, ")");
  endfunction
  function [7:0] wait_states(input is_data, input [31:0] address, input [31:0] era);
    wait_states = $c8("wait_states(", is_data, ",", address, ",", era, ")");
  endfunction
  function has_moved(input [31:0] bytes, input [31:0] cycles, input continues);
    has_moved = $c1("has_moved(", bytes, ",", cycles, ",", continues, ")");
  endfunction
  task write_word(input [31:0] address, input [3:0] mask, input [31:0] data, input is_vector);
    $c("write_word(", address, ",", mask, ",", data, ",", is_vector, ");");
  endtask
  reg [63:0] command;
  reg [{retired_bits - 1}:0] retired;
  reg [{recorded_bits - 1}:0] recorded;
  task begin_cycle;
    command = $c64("begin_cycle(", running, ",", halted, ",", issue, ",", host_read_data, ")");
    {{rst, host_resume, host_write, host_address, host_write_data}} <= command[47:0];
    if (command[48]) begin
      recorded = {recorded};
      $c("note_ports(&", recorded, ", {recorded_bits // 8});");
    end
  endtask
  task note_retirement;
    retired = {retired};
    $c("note_retirement(&", retired, ", {retired_bits // 8});");
  endtask
{body}
`systemc_imp_header
{_CALLBACKS}`verilog
endmodule
"""


def _packed(ports: Sequence[Port]) -> tuple[str, int]:
    """The ports side by side as `port_dtype` lays them out, and their width."""
    widths = [32 * port.words for port in ports]
    parts = [f"{width}'({port.name})" for port, width in zip(ports, widths, strict=True)]
    return "{" + ", ".join(reversed(parts)) + "}", sum(widths)


def _build(design: AnyDesign, waves: bool) -> bytes:
    with temporary_folder() as work:
        (work / "system.sv").write_text(_system(design), "utf-8", newline="\n")
        if isinstance(design, MakerDesign):
            core = design.verilator_arguments()
        else:
            core = ["core.v"]
            (work / "core.v").write_text(design.verilog(), "utf-8", newline="\n")
        shutil.copy(_GLUE, work)
        tracing = ["--trace"] if waves else []
        _run(work, "verilator", *_VERILATE, *tracing, *core, "system.sv")
        # Verilator's own runtime is the same for every design, and as slow to compile as one.
        runtime_key = cache.key_for("verilator runtime", _toolchain(), waves)
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(_compile, work, group, waves) for group in ("model", "start")]
            runtime = cache.fetch(runtime_key, lambda: _compile(work, "runtime", waves))
            (work / "runtime.o").write_bytes(runtime)
            for job in jobs:
                job.result()
        _run(work, *_COMPILE, "-shared", "-o", "system.so", *(f"{group}.o" for group in _GROUPS))
        return (work / "system.so").read_bytes()


def _compile(work: Path, group: str, waves: bool) -> bytes:
    pattern, level = _GROUPS[group]
    listing = (work / "Vsystem_classes.mk").read_text("utf-8").replace("\\\n", " ")
    names = " ".join(re.findall(rf"^VM_{pattern} \+=(.*)", listing, re.MULTILINE)).split()
    if group == "model":
        names.append(_GLUE.stem)
    (work / f"{group}.cpp").write_text(
        "".join(f'#include "{name}.cpp"\n' for name in names), "utf-8", newline="\n"
    )
    include = Path(_run(work, "verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")
    options = [level, f"-DVM_TRACE={waves:d}", f"-I{include}", f"-I{include / 'vltstd'}"]
    _run(work, *_COMPILE, *options, "-c", f"{group}.cpp")
    return (work / f"{group}.o").read_bytes()


def _run(work: Path | None, *command: str) -> str:
    done = run_tool(command, work)
    if done.returncode:
        complaint = "\n".join(done.stderr.splitlines()[-20:])
        instead = "for rvhd's own cores, --backend amaranth does without it"
        raise RvhdError(f"{command[0]} failed; {instead}:\n{complaint}")
    return done.stdout


@functools.cache
def _toolchain() -> str:
    return _run(None, "verilator", "--version") + _run(None, "g++", "--version")
