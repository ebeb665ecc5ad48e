"""What both cores have around their stages: decoding, the host's access and the retirement port.

The core halts for a host call and for a trap that has no handler. The host then reads and writes
registers through the register file's own ports, and resumes it. The cycle counter waits meanwhile.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from amaranth.hdl import (
    Cat,
    Const,
    DomainRenamer,
    Elaboratable,
    EnableInserter,
    Module,
    Mux,
    Signal,
    Value,
)

from rvhd.isa import Instruction, InstructionSet
from rvhd.rtl_model.modules.aligner import Aligner
from rvhd.rtl_model.modules.decoder import (
    READ_PORTS,
    Controls,
    Decoder,
    Operation,
    core_lines,
    field,
    read_ports,
    reading_lines,
    source_number,
)
from rvhd.rtl_model.modules.execute import Execute
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    delayed,
    gate,
    host_writes_to,
    is_zero,
    replaced,
    unless,
    wire,
)
from rvhd.rtl_model.modules.peripherals import ALWAYS_ON, Peripherals
from rvhd.rtl_model.modules.register_file import RegisterFile
from rvhd.rtl_model.modules.slow_ports import SlowMemories
from rvhd.rtl_model.modules.uart import SerialLine
from rvhd.rtl_model.ports import HOST_PC, HOST_REGISTERS, Port
from rvhd.system.devices import Device, has_timer


class Core(Elaboratable):
    #: Cycles from presenting an address to memory until its data is there.
    MEMORY_LATENCY: ClassVar[int]
    #: Cycles from resuming until the first instruction executes.
    FILL_CYCLES: ClassVar[int]

    def __init__(
        self,
        isa: InstructionSet,
        ports: Sequence[Port],
        devices: Sequence[Device] = (),
        slow: SlowMemories | None = None,
        serial: SerialLine | None = None,
    ) -> None:
        self.isa = isa
        self.ports = {port.name: Signal(port.width, name=port.name) for port in ports}
        self._devices = devices
        self.slow = slow or SlowMemories()
        self._serial = serial

    def peripherals(self) -> Peripherals | None:
        if not self._devices:
            return None
        return Peripherals(self._devices, self.ports, self.MEMORY_LATENCY, self._serial)

    def with_clock_enable(
        self, m: Module, peripherals: Peripherals | None, stalled: Value
    ) -> Elaboratable:
        """The whole core. Every domain except `ALWAYS_ON` stops while it sleeps or is stalled."""
        if not (peripherals or any(self.slow)):
            return m
        stopped = any_of([peripherals.sleeping(m) if peripherals else NEVER, stalled])
        core = m if is_zero(stopped) else EnableInserter(~stopped)(m)
        return DomainRenamer({ALWAYS_ON: "sync"})(core)

    def decode(self, m: Module, word: Value, absent: Value, valid: Value) -> Controls:
        fetched = wire(m, "fetched", valid & ~absent)
        m.submodules.decoder = decoder = Decoder(self.isa, self._lines, word, fetched)
        lines = decoder.controls | self._decode_extra_reads(m, word, fetched)
        fault = wire(m, "fetch_fault", valid & absent)
        return Controls({**lines, "valid": valid, "fetch_fault": fault})

    def decode_aligned(self, m: Module, aligner: Aligner, valid: Value) -> Controls:
        """Decode through the aligner, in a core with compressed instructions."""
        m.submodules.aligner = aligner
        valid = wire(m, "aligned", valid & aligner.complete)
        controls = self.decode(m, aligner.word, aligner.fault, valid)
        controls["compressed"] = aligner.compressed | aligner.cut_short
        controls["cut_short"] = aligner.cut_short
        return controls

    def _lines(self, instruction: Instruction) -> list[str]:
        lines = core_lines(instruction)
        if instruction.mnemonic == "wfi" and has_timer(self._devices):
            lines.append("wait")
        return lines

    def read_registers(self, m: Module, word: Value, controls: Controls) -> RegisterFile:
        """Place the register file. Its first two ports read without waiting for the decoder."""
        ports = self.ports
        numbers = [
            Mux(ports["running"], field(word, "rs1"), ports["host_address"][:5]),
            field(word, "rs2"),
            *(source_number(word, controls, port) for port in read_ports(controls)[2:]),
        ]
        registers = RegisterFile([wire(m, f"read_number_{i}", n) for i, n in enumerate(numbers)])
        m.submodules.register_file = registers
        m.d.comb += ports["host_read_data"].eq(gate(ports["halted"], registers.values[0]))
        return registers

    def _decode_extra_reads(self, m: Module, word: Value, fetched: Value) -> Controls:
        """Where only users' instructions have more sources, a small decoder finds those sooner."""
        readers = [i for i in self.isa if {"rd", "rs3"} & {*i.effects.reads}]
        if not readers or not all(instruction.is_user_defined for instruction in readers):
            return Controls()
        m.submodules.source_decoder = decoder = Decoder(readers, reading_lines, word, fetched)
        names = (f"reads_{name}" for port in READ_PORTS[2:] for name in port)
        return Controls(
            {name: decoder.controls[name] for name in names if name in decoder.controls}
        )

    def write_register(
        self, m: Module, registers: RegisterFile, number: Value, value: Value
    ) -> None:
        ports, address = self.ports, self.ports["host_address"]
        by_host = wire(m, "by_host", ports["host_write"] & (address[5:] == HOST_REGISTERS >> 5))
        m.d.comb += [
            registers.write_number.eq(Mux(by_host, address[:5], number)),
            registers.write_value.eq(Mux(by_host, ports["host_write_data"], value)),
        ]

    def write_second_register(
        self, m: Module, registers: RegisterFile, number: Value, value: Value
    ) -> None:
        """Write the second result of a user's instruction, from the memory stage."""
        if not is_zero(number):
            registers.second_write = number, value
        if "rvfi_valid" in self.ports:
            for name, part in (("addr", number), ("wdata", gate(number.any(), value))):
                late: Value | int = 0
                if not is_zero(number):
                    late = delayed(m, f"rd2_{name}", part, self.MEMORY_LATENCY)
                m.d.comb += self.ports[f"rvfi_rd2_{name}"].eq(late)

    def program_counter(self, m: Module, address: Signal, next_pc: Value, enable: Value) -> None:
        """Drive the fetch address from a register that the host can write too."""
        words = Signal(30, name="pc_words")
        self.drive_pc(m, words, next_pc, enable)
        m.d.comb += address.eq(Cat(Const(0, 2), words))

    def drive_pc(self, m: Module, stored: Signal, next_pc: Value, enable: Value) -> None:
        """`stored` holds the upper bits of an address."""
        ports, lowest = self.ports, 32 - len(stored)
        with m.If(host_writes_to(ports, HOST_PC)):
            m.d.sync += stored.eq(ports["host_write_data"][lowest:])
        with m.Elif(enable):
            m.d.sync += stored.eq(next_pc[lowest:])

    def halt_and_resume(self, m: Module, execute: Execute, draining: Value) -> None:
        ports = self.ports
        m.d.comb += ports["halted"].eq(~ports["running"] & ~draining)
        with m.If(execute.halt):
            m.d.sync += [ports["running"].eq(0), ports["trapped"].eq(execute.trap)]
        with m.Elif(ports["halted"] & ports["host_resume"]):
            m.d.sync += [ports["running"].eq(1), ports["trapped"].eq(0)]

    def report(
        self, m: Module, operation: Operation, execute: Execute, encoding: Value, written: Value
    ) -> None:
        """Drive the retirement port, as late as the instruction writes its register.

        `encoding` is the instruction as it lies in memory, and `written` the value that the
        register file is given.
        """
        ports, access = self.ports, execute.access
        pc, word, controls, sources = operation
        if "rvfi_valid" not in ports:
            return
        starting = controls["valid"] & ~delayed(m, "was_busy", execute.busy)
        m.d.comb += ports["issue"].eq(unless(execute.stalled, starting))
        moved = wire(m, "moved", gate(~execute.trap, access.size_mask))
        modify, storing = controls["modify"], unless(access.refusing, controls["store"])
        known: dict[str, Value] = {
            "valid": execute.done,
            "insn": gate(~controls["fetch_fault"], encoding),
            "trap": execute.trap,
            "cause": execute.cause,
            "tval": execute.trap_value,
            "halt": execute.halt,
            "pc_rdata": pc,
            "pc_wdata": execute.next_pc,
            "rd_addr": execute.destination,
            "mem_addr": gate(moved[0], access.address),
            "mem_rmask": gate(controls.any("load", "modify"), moved),
            "mem_wmask": gate(storing, moved),
            "mem_wdata": _bytes_of(
                replaced(execute.users.stored, modify, access.new_word), gate(storing, moved)
            ),
        }
        for port, value in zip(READ_PORTS[:2], sources, strict=False):
            known[f"{port[0]}_addr"] = source_number(word, controls, port)
            known[f"{port[0]}_rdata"] = gate(controls[f"reads_{port[0]}"], value)
        loaded = written
        if execute.users.changes_loads:
            loaded = delayed(m, "loaded", execute.users.loaded, self.MEMORY_LATENCY)
        if "modify" in controls:
            late = 2 * self.MEMORY_LATENCY
            old_word = delayed(m, "old_word", access.earlier_word, late)
            loaded = Mux(delayed(m, "modified", modify, late), old_word, loaded)
        self._drive_retirement(m, known, written, loaded, execute.stalled)

    def _drive_retirement(
        self, m: Module, known: Mapping[str, Value], written: Value, loaded: Value, stalled: Value
    ) -> None:
        ports = self.ports
        for name, value in known.items():
            late = delayed(m, name, value, 2 * self.MEMORY_LATENCY)
            m.d.comb += ports[f"rvfi_{name}"].eq(unless(stalled, late) if name == "valid" else late)
        m.d.comb += [
            ports["rvfi_rd_wdata"].eq(gate(ports["rvfi_rd_addr"].any(), written)),
            ports["rvfi_mem_rdata"].eq(_bytes_of(loaded, ports["rvfi_mem_rmask"])),
        ]
        with m.If(ports["rvfi_valid"]):
            m.d.sync += ports["rvfi_order"].eq(ports["rvfi_order"] + 1)


def _bytes_of(value: Value, mask: Value) -> Value:
    return Cat(gate(mask[byte], value.word_select(byte, 8)) for byte in range(4))
