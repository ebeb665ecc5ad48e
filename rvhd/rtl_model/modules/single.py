"""The single-cycle core: fetch, decode, execute and write back between two clock edges.

Its memories answer within the cycle. Only streams, and accesses that span two words or go off chip,
stay longer.
"""

from amaranth.hdl import Module, Mux, Signal

from rvhd.rtl_model.modules.core import Core
from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.execute import Execute
from rvhd.rtl_model.modules.load_store import LoadAligner
from rvhd.rtl_model.modules.logic import NEVER, delayed, register, wire


class SingleCycleCore(Core):
    MEMORY_LATENCY = 0
    FILL_CYCLES = 0

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports, fetching = self.ports, self.ports["fetch_read"]
        busy = Signal()
        m.d.comb += fetching.eq(ports["running"] & ~delayed(m, "staying", busy))
        held = register(m, "held_word", ports["fetch_data"], fetching & busy)
        word = wire(m, "word", Mux(fetching, ports["fetch_data"], held))
        controls = self.decode(m, word, fetching & ports["fetch_absent"], ports["running"])
        registers = self.read_registers(m, word, controls)

        operation = Operation(ports["fetch_address"], word, controls, registers.values)
        m.submodules.execute = execute = Execute(self.isa, operation, ports, self.MEMORY_LATENCY)
        m.submodules.load_aligner = aligner = LoadAligner(
            execute.access.load, execute.access.earlier_word, execute.access.request.read_data
        )
        written = wire(m, "written", Mux(controls["load"], aligner.value, execute.result))
        m.d.comb += busy.eq(execute.busy)

        self.write_register(m, registers, execute.destination, written)
        self.program_counter(m, execute.next_pc, execute.done)
        self.halt_and_resume(m, execute, NEVER)
        self.report(m, operation, execute, written)
        return m
