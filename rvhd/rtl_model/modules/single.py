"""The single-cycle core: fetch, decode, execute and write back between two clock edges.

Its memories answer within the cycle. Only streams, and accesses that span two words or go off chip,
stay longer. So do a sleeping `wfi`, a store that waits for the UART, and a jump to an instruction
that spans two words.
"""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.aligner import Aligner
from rvhd.rtl_model.modules.core import Core
from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.execute import Execute
from rvhd.rtl_model.modules.load_store import LoadAligner
from rvhd.rtl_model.modules.logic import NEVER, delayed, register, wire


class SingleCycleCore(Core):
    MEMORY_LATENCY = 0
    FILL_CYCLES = 0

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        peripherals = self.peripherals()
        ports, fetching = self.ports, self.ports["fetch_read"]
        if self.isa.compressed:  # not every instruction takes a read
            fetching = Signal(name="starting")
        busy = Signal()
        m.d.comb += fetching.eq(ports["running"] & ~delayed(m, "staying", busy))
        held = register(m, "held_word", ports["fetch_data"], fetching & busy)
        word = wire(m, "word", Mux(fetching, ports["fetch_data"], held))
        absent = fetching & ports["fetch_absent"]
        aligner = None
        if self.isa.compressed:
            halfwords = Signal(31, name="pc_halfwords")
            pc: Value = Cat(0, halfwords)
            aligner = Aligner(pc, word, absent)
            word, encoding = aligner.word, aligner.encoding
            controls = self.decode_aligned(m, aligner, ports["running"])
        else:
            pc, encoding = ports["fetch_address"], word
            controls = self.decode(m, word, absent, ports["running"])
        registers = self.read_registers(m, word, controls)
        if peripherals:
            controls = peripherals.displace(m, controls)

        operation = Operation(pc, word, controls, registers.values)
        m.submodules.execute = execute = Execute(
            self.isa, operation, ports, self.MEMORY_LATENCY, peripherals
        )
        m.submodules.load_aligner = load_aligner = LoadAligner(
            execute.access.load, execute.access.earlier_word, execute.access.request.read_data
        )
        users = execute.users
        loaded, second = users.finish_load(m, load_aligner.value, users.second_result)
        written = wire(m, "written", Mux(controls["load"], loaded, execute.result))
        m.d.comb += busy.eq(execute.busy)

        self.write_register(m, registers, execute.destination, written)
        self.write_second_register(m, registers, users.second_destination, second)
        if aligner:
            self.drive_pc(m, halfwords, execute.next_pc, execute.done)
            m.d.comb += [
                ports["fetch_read"].eq(fetching & aligner.needs_word),
                ports["fetch_address"].eq(Cat(Const(0, 2), pc[2:] + aligner.has_spare)),
                aligner.step.eq(ports["running"] & ~busy),
                aligner.flush.eq(execute.redirect),
            ]
        else:
            self.program_counter(m, ports["fetch_address"], execute.next_pc, execute.done)
        self.halt_and_resume(m, execute, NEVER)
        self.report(m, operation, execute, encoding, written)
        return self.with_clock_enable(m, peripherals, NEVER)
