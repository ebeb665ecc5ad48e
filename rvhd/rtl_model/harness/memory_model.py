"""Verilog that connects a core to memory, shared by the Verilator harness and the test bench.

The enclosing module supplies `clk`, `rst`, the host's inputs, and these:

    function read_word(address, era)        era changes every cycle, so that reads are made again
    function is_absent(first_page, last_page, era)
    function is_off_chip(first_page, last_page, era)
    function wait_states(is_data, address, era)
    function has_moved(bytes, cycles, continues)     whether the off-chip device is done by then
    task write_word(address, mask, data, is_vector)
"""

from collections.abc import Iterator
from typing import NamedTuple

from rvhd.isa.sizes import BASE_SIZE
from rvhd.rtl_model.design import TOP_MODULE, Design
from rvhd.rtl_model.harness.memories import SEMIHOSTING_ENTRY, SEMIHOSTING_EXIT
from rvhd.rtl_model.ports import BASES, CLOCKING

_IS_ASKED = "(off_chip_read || off_chip_write_mask)"


class _Drive(NamedTuple):
    """An input of the core, the Verilog expression for it, and the condition for driving it."""

    enable: str
    target: str
    value: str


def core_instance(design: Design) -> str:
    """Declares a signal for each port but the clock, under the port's name, and places the core."""
    lines = []
    for port in (CLOCKING[1], *design.ports):
        declared = f"[{port.width - 1}:0] {port.name}" if port.width > 1 else port.name
        lines.append(f"reg {declared} = 0;" if port.direction == "input" else f"wire {declared};")
    connections = ",\n".join(f"    .{p.name}({p.name})" for p in (*CLOCKING, *design.ports))
    return "".join(f"  {line}\n" for line in lines) + f"  {TOP_MODULE} core(\n{connections});\n"


def memory_system(design: Design, at_edge: str, after_store: str = "") -> str:
    """`at_edge` runs at each rising edge, before the writes; `after_store` after each."""
    immediate, clocked = list(_answers(design)), list(_read_ports(design))
    if not design.core_class.MEMORY_LATENCY:
        immediate, clocked = immediate + clocked, []
    lines = ["reg [31:0] era = 0, waited = 0;"]
    for enable, target, value in immediate:
        lines.append(f"always @* if ({enable}) {target} = {value}; else {target} = 0;")
    lines += ["always @(posedge clk) begin", "  era <= era + 1;"]
    lines.append(f"  waited <= {_IS_ASKED} && !off_chip_ready ? waited + 1 : 0;")
    lines += [f"  if ({enable}) {target} <= {value};" for enable, target, value in clocked]
    lines += [f"  {line}" for line in at_edge.splitlines()]
    for name in BASES:
        lines.append(f"  if (|{name}_write_mask{_when_served(name)}) begin")
        lines += [
            f"    write_word({address}, {name}_write_mask[{4 * word}+:4],"
            f" write_data[{32 * word}+:32], streaming);"
            for word, address in enumerate(_word_addresses(design, name))
        ]
        lines.append(f"  {after_store}end")
    return "".join(f"  {line}\n" for line in [*lines, "end"])


def _read_ports(design: Design) -> Iterator[_Drive]:
    yield _Drive("fetch_read", "fetch_data", "read_word(fetch_address, era)")
    yield _Drive(
        "fetch_read", "fetch_absent", "is_absent(fetch_address[31:12], fetch_address[31:12], era)"
    )
    for name in BASES:
        for word, address in enumerate(_word_addresses(design, name)):
            enable = f"{name}_read >> {word} & 1 && !{name}_write_mask{_when_served(name)}"
            yield _Drive(enable, f"{name}_read_data[{32 * word}+:32]", f"read_word({address}, era)")


def _word_addresses(design: Design, name: str) -> list[str]:
    size = design.line_bits // 8
    return [
        f"32'h{BASES[name] + offset:x} | {name}_address & ~32'd{size - 1}"
        for offset in range(0, size, 4)
    ]


def _when_served(name: str) -> str:
    return " && off_chip_ready" if name == "off_chip" else ""


def _answers(design: Design) -> Iterator[_Drive]:
    """The inputs that follow their questions within the cycle, on any core."""
    for name in design.probes:
        for fact in ("absent", "off_chip"):
            answer = f"is_{fact}({name}_first_page, {name}_last_page, era)"
            yield _Drive(f"{name}_probe", f"{name}_{fact}", answer)
    if design.slow.slows_fetch:
        yield _Drive("1", "fetch_wait_states", "wait_states(0, fetch_address, era)")
    if design.slow.slows_data:
        page = "data_map_address[31:12]"
        yield _Drive("1", "data_wait_states", "wait_states(1, data_map_address, era)")
        yield _Drive("1", "data_map_off_chip", f"is_off_chip({page}, {page}, era)")
    size = f"streaming ? {design.line_bits // 8} : 4"
    yield _Drive(_IS_ASKED, "off_chip_ready", f"has_moved({size}, waited + 1, off_chip_continues)")
    before = _holds(f"ebreak_address - {BASE_SIZE}", SEMIHOSTING_ENTRY)
    after = _holds(f"ebreak_address + {BASE_SIZE}", SEMIHOSTING_EXIT)
    yield _Drive("ebreak", "ebreak_is_call", f"{before} && {after}")


def _holds(address: str, word: int) -> str:
    """Whether an instruction near the `ebreak` is this one. It may span two words."""
    both = f"{{read_word({address} + 4, era), read_word({address}, era)}}"
    return f"({both} >> 8 * ebreak_address[1:0] & 64'hffffffff) == 64'h{word:08x}"
