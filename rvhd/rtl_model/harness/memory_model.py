"""Verilog that connects a core to memory, shared by the Verilator harness and the test bench.

The enclosing module supplies `clk`, `rst`, the host's inputs, and these:

    function read_word(address, era)        era changes every cycle, so that reads are made again
    function is_absent(first_page, last_page, era)
    task write_word(address, mask, data, is_vector)
"""

from collections.abc import Iterator

from rvhd.isa.sizes import BASE_SIZE
from rvhd.rtl_model.design import TOP_MODULE, Design
from rvhd.rtl_model.harness.base import SEMIHOSTING_ENTRY, SEMIHOSTING_EXIT
from rvhd.rtl_model.ports import CLOCKING, SCALAR_PROBE, VECTOR_PROBES


def core_instance(design: Design) -> str:
    """Declares a signal for each port but the clock, under the port's name, and places the core."""
    lines = []
    for port in (CLOCKING[1], *design.ports):
        declared = f"[{port.width - 1}:0] {port.name}" if port.width > 1 else port.name
        lines.append(f"reg {declared} = 0;" if port.direction == "input" else f"wire {declared};")
    connections = ",\n".join(f"    .{p.name}({p.name})" for p in (*CLOCKING, *design.ports))
    return "".join(f"  {line}\n" for line in lines) + f"  {TOP_MODULE} core(\n{connections});\n"


def memory_system(design: Design, at_edge: str, after_store: str = "") -> str:
    """`at_edge` runs at each rising edge, before the writes; `after_store` after a scalar one."""
    immediate, clocked = list(_answers(design)), list(_read_ports(design))
    if not design.core_class.MEMORY_LATENCY:
        immediate, clocked = immediate + clocked, []
    lines = ["reg [31:0] era = 0;"]
    for enable, target, value in immediate:
        lines.append(f"always @* if ({enable}) {target} = {value}; else {target} = 0;")
    lines += ["always @(posedge clk) begin", "  era <= era + 1;"]
    lines += [f"  if ({enable}) {target} <= {value};" for enable, target, value in clocked]
    lines += [f"  {line}" for line in at_edge.splitlines()]
    lines.append("  if (|data_write_mask) begin")
    lines.append("    write_word(data_address, data_write_mask, data_write_data, 1'b0);")
    lines.append(f"  {after_store}end")
    if design.has_streams:
        lines.append("  if (|vector_out_write_mask) begin")
        lines += [
            f"    write_word(vector_out_address + {4 * word}, vector_out_write_mask[{4 * word}+:4],"
            f" vector_out_write_data[{32 * word}+:32], 1'b1);"
            for word in range(design.lanes // 32)
        ]
        lines.append("  end")
    return "".join(f"  {line}\n" for line in [*lines, "end"])


def _read_ports(design: Design) -> Iterator[tuple[str, str, str]]:
    yield "fetch_read", "fetch_data", "read_word(fetch_address, era)"
    yield "fetch_read", "fetch_absent", "is_absent(fetch_address[31:12], fetch_address[31:12], era)"
    yield "data_read", "data_read_data", "read_word(data_address, era)"
    for name in VECTOR_PROBES[:2] if design.has_streams else ():
        offsets = reversed(range(0, design.lanes // 8, 4))
        words = ", ".join(f"read_word({name}_address + {offset}, era)" for offset in offsets)
        yield f"{name}_read", f"{name}_read_data", f"{{{words}}}"


def _answers(design: Design) -> Iterator[tuple[str, str, str]]:
    for name in (SCALAR_PROBE, *(VECTOR_PROBES if design.has_streams else ())):
        answer = f"is_absent({name}_first_page, {name}_last_page, era)"
        yield f"{name}_probe", f"{name}_absent", answer
    before = f"read_word(ebreak_address - {BASE_SIZE}, era) == 32'h{SEMIHOSTING_ENTRY:08x}"
    after = f"read_word(ebreak_address + {BASE_SIZE}, era) == 32'h{SEMIHOSTING_EXIT:08x}"
    yield "ebreak", "ebreak_is_call", f"{before} && {after}"
