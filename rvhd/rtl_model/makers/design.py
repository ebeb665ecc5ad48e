"""Another maker's core as co-simulation sees it: its bench, and how it takes a machine's state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD, signed
from rvhd.program import SCRATCH
from rvhd.rtl_model.makers.sources import BOOT_ADDRESS, SOURCES, Sources
from rvhd.rtl_model.ports import HOST_PC, HOST_REGISTERS, Port, halves
from rvhd.simulator import Machine
from rvhd.system import NO_UNIT, System, load_system

#: The bench's own host addresses, beside those for the registers and pc.
HOST_COUNTERS = 0x1030
HOST_USER_MODE = 0x1034
HOST_STUB = 0x1100
#: The bench has this many words for the stub, and shows them at every address while it boots.
STUB_WORDS = 256
#: The word at which the stub's second part starts.
_LOADER = 64
#: That part runs this far from the program's pc, so that a `jal` can reach it.
_LOADER_DISTANCE = 0x2000
_SCRATCH_REGISTER = 1

#: What can be recorded: the core's inputs that change, and the requests that they answer.
PORTS = (
    Port("running", "output", 1, "this cycle is the program's, and counts"),
    Port("reset_n", "input", 1, ""),
    Port("fetch_request", "output", 1, ""),
    Port("fetch_address", "output", 32, ""),
    Port("fetch_granted", "input", 1, ""),
    Port("fetch_valid", "input", 1, "in the cycle after the grant, as is the data"),
    Port("fetch_data", "input", 32, ""),
    Port("data_request", "output", 1, ""),
    Port("data_address", "output", 32, ""),
    Port("data_writes", "output", 1, ""),
    Port("data_mask", "output", 4, ""),
    Port("data_out", "output", 32, ""),
    Port("data_granted", "input", 1, ""),
    Port("data_valid", "input", 1, "in the cycle after the grant, as is the data"),
    Port("data_in", "input", 32, ""),
)


@dataclass(frozen=True)
class MakerDesign:
    """It has the attributes of a `Design` that co-simulation reads."""

    core: str

    lanes = NO_UNIT
    has_streams = False
    retirement_port = True
    devices = ()
    ports = PORTS
    #: The columns of a comparison that the bench does not give. The register writes imply them.
    unobserved = ("rs1 value", "rs2 value", "value loaded")

    def __post_init__(self) -> None:
        _ = self.sources.root  # this raises an error if the package is not installed

    @property
    def sources(self) -> Sources:
        return SOURCES[self.core]

    @cached_property
    def system(self) -> System:
        return load_system(core=self.core)

    @property
    def isa(self) -> InstructionSet:
        return self.system.isa

    @property
    def fingerprint(self) -> str:
        return f"{self.sources!r} {self.sources.version}"

    def verilator_arguments(self) -> list[str]:
        sources = self.sources
        return [
            *("-Wno-BLKANDNBLK", "--no-timing"),
            *(f"-D{name}" for name in sources.defines),
            *(f"-I{folder}" for folder in sources.includes),
            *map(str, sources.files),
        ]

    def bench(self) -> str:
        """The body of a module, in SystemVerilog. Inputs that it leaves open are zero."""
        sources, folder = self.sources, Path(__file__).parent
        parameters = ", ".join(f".{name}({value})" for name, value in sources.parameters.items())
        tied = {sources.clock: "core_clk", sources.reset: "reset_n"}
        tied |= {name: f"32'h{value:x}" for name, value in sources.tied.items()}
        connections = "".join(f".{name}({value}), " for name, value in tied.items())
        constants = {
            "HOST_REGISTERS": HOST_REGISTERS,
            "HOST_PC": HOST_PC,
            "HOST_COUNTERS": HOST_COUNTERS,
            "HOST_USER_MODE": HOST_USER_MODE,
            "HOST_STUB": HOST_STUB,
            "SCRATCH_0": SCRATCH[0].start,
            "SCRATCH_1": SCRATCH[1].start,
            "SCRATCH_SIZE": len(SCRATCH[0]),
            "FENCE": STANDARD_ISA["fence"].match,
            "FENCE_I": STANDARD_ISA["fence.i"].match,
        }
        return "\n".join(
            [
                f"`define INSTANCE {sources.top} #({parameters}) core({connections}",
                *(f"localparam {name} = 32'h{value:x};" for name, value in constants.items()),
                (folder / "bench.sv").read_text("utf-8"),
                (folder / f"{self.core}.sv").read_text("utf-8"),
            ]
        )

    def state_writes(self, machine: Machine) -> list[tuple[int, int]]:
        """The host addresses and values that bring the core from reset to the machine's state."""
        counters = [machine.csrs.counter(name) for name in ("cycle", "instret")]
        words = [word for count in counters for word in halves(count)]
        stub = boot_stub(machine.pc, kept_csrs(machine), machine.registers.values)
        return [
            *enumerate(stub, HOST_STUB),
            *enumerate(words, HOST_COUNTERS),
            (HOST_USER_MODE, machine.csrs.is_user_mode),
            (HOST_PC, machine.pc),
        ]

    def refuse_missing_parts(self, machine: Machine) -> None:
        """The bench has plain memory, and nothing else."""
        hierarchy = machine.timing.hierarchy
        if hierarchy.instruction_cache or hierarchy.data_cache:
            raise RvhdError(
                f"the RTL of {self.core} is run without caches; leave them out, or co-simulate "
                "the pipeline core"
            )
        if machine.bus.used:
            raise RvhdError(
                f"the program has used a device, but the RTL of {self.core} is run without any; "
                "co-simulate it on the pipeline core, or use host calls"
            )
        if machine.memory.off_chip:
            raise RvhdError(
                f"some data lies off chip, but the RTL of {self.core} is run with all of it on "
                "chip; leave out --memory"
            )


def kept_csrs(machine: Machine) -> dict[int, int]:
    """By number, the values of the CSRs that a boot stub must set."""
    kept = (csr for csr in machine.csrs.present.values() if csr.writable and not csr.counter)
    return {csr.number: machine.csrs[csr.name] for csr in kept}


def boot_stub(pc: int, csrs: Mapping[int, int], registers: Sequence[int]) -> list[int]:
    """Code that jumps near the pc, sets the CSRs and then the registers, and jumps to the pc."""
    page = (pc ^ _LOADER_DISTANCE) & -BASE_SIZE * STUB_WORDS
    first = _load(_SCRATCH_REGISTER, page + BASE_SIZE * _LOADER)
    first.append(STANDARD_ISA["jalr"].encode(rd=0, rs1=_SCRATCH_REGISTER, imm12=0))
    words = [0] * (BOOT_ADDRESS // BASE_SIZE % STUB_WORDS) + first
    words += [0] * (_LOADER - len(words))
    for number, value in csrs.items():
        words += _load(_SCRATCH_REGISTER, value)
        words.append(STANDARD_ISA["csrrw"].encode(rd=0, csr=number, rs1=_SCRATCH_REGISTER))
    for register in range(1, len(registers)):
        words += _load(register, registers[register])
    distance = pc - (page + BASE_SIZE * len(words))
    return [*words, STANDARD_ISA["jal"].encode(rd=0, far=distance)]


def _load(register: int, value: int) -> list[int]:
    low = signed(value, 12)
    return [
        STANDARD_ISA["lui"].encode(rd=register, imm20=((value - low) & WORD) >> 12),
        STANDARD_ISA["addi"].encode(rd=register, rs1=register, imm12=low),
    ]
