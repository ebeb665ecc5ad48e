"""What a program needs to run without a host: its memories and first registers, or why it cannot.

The code shows some of that. The rest comes from a trial run in the simulator, without input, which
finds the stack and the heap, and the host calls that the program really makes.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from rvhd.assembler.host_calls import EXITS, VENUS_EXITS, find_host_calls
from rvhd.errors import RvhdError
from rvhd.flow import code_spans, instructions_in
from rvhd.isa.registers import A0, A1, SP
from rvhd.program import SCRATCH, Program
from rvhd.rtl_model.handover import memory_pages
from rvhd.rtl_model.modules.block_ram import Region
from rvhd.simulator import Host, Machine
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.stops import ProgramExit
from rvhd.system import System
from rvhd.system.devices import CONSOLE, TITLES, VIRT_RAM, calls_spike
from rvhd.text import memory_size

#: Few FPGAs have more block RAM than this.
DEFAULT_MAX_BYTES = 1 << 20
#: For the stack, and for a C library's heap, beyond what they took in the trial.
RESERVE = 8 << 10
#: Where the variables of an exported model start. Its image has all the memory that it will use.
_MODEL_VARIABLES = "rvhd_variables"
_LARGEST_HEAP = 16 << 20
#: The trial goes on in slices. Interrupts and characters are slow, so they may end it early.
_TRIAL_SLICES = 500
_SLICE_INSTRUCTIONS = 10_000
_TRIAL_EVENTS = 10_000
#: Filling a gap of so many pages costs less than another memory would.
_WIDEST_GAP = 2
_SEMIHOSTING_OPEN = 0x01
_SEMIHOSTING_EXITS = (0x18, 0x20)
#: picolibc asks for this file on its way out.
_FEATURES = b":semihosting-features"
#: Functions of picolibc that use the standard streams, and what those call the host through.
_STDIO = ("printf", "puts", "putchar", "fprintf", "fputs", "fputc", "fwrite", "getchar", "fgetc")
_HOST_PUTC = "sys_semihost_putc"


@dataclass(frozen=True)
class Standalone:
    regions: tuple[Region, ...]
    #: The first values of the 32 registers, and then of pc.
    start: tuple[int, ...]
    #: It has no trap handler, so an `ebreak` can only be its C library's exit.
    ebreak_ends: bool
    #: It may write instructions that its code does not show.
    writes_code: bool


class _AbsentHost(Host):
    """Notes the first call that is not the program's exit, and ends the run there."""

    def __init__(self) -> None:
        self.printed = io.BytesIO()
        super().__init__(io.BytesIO(), self.printed, io.BytesIO())
        self.refused: str | None = None

    def ecall(self) -> bool:
        number = self._registers[self._number_register]
        exits = VENUS_EXITS if self._number_register == A0 else EXITS
        self._end(None if number in exits else f"host call {number}")

    def semihost(self) -> None:
        operation, memory = self._registers[A0], self._services.memory
        is_exit = operation in _SEMIHOSTING_EXITS
        if operation == _SEMIHOSTING_OPEN:
            name = int.from_bytes(memory.read(self._registers[A1], 4), "little")
            is_exit = memory.string(name) == _FEATURES
        self._end(None if is_exit else f"semihosting call {operation:#x}")

    def _end(self, call: str | None) -> NoReturn:
        place = self._program.describe_address(self._services.guest.pc)
        self.refused = f"{call} at {place}" if call else None
        raise ProgramExit(0)


def standalone(program: Program, system: System) -> Standalone:
    host = _AbsentHost()
    machine = Machine(program, system=system, host=host, energy="counts")
    first_pages = {address // PAGE_SIZE: bytes(page) for address, page in memory_pages(machine)}
    start = (*machine.registers.values[:32], machine.pc)
    pages = {
        page
        for segment in program.segments
        for page in _pages(segment.address, segment.address + segment.size)
    }
    stack = heap = range(0)
    if _MODEL_VARIABLES not in program.symbols_by_name:
        _try_out(machine, host)
        stack, heap = _stack_and_heap(machine, start[SP], pages)
        pages |= {*stack, *heap, *(address // PAGE_SIZE for address, _ in memory_pages(machine))}
    runs = _fitted(_runs(pages), stack, heap, program.name, system.memory_bytes)
    writes_code = any(i.mnemonic == "fence.i" for i in instructions_in(program, machine.isa))
    variables = [*_variables(program)]
    regions = tuple(
        _region(run, first_pages, program, None if writes_code else variables) for run in runs
    )
    return Standalone(regions, start, not machine.csrs["mtvec"], writes_code)


def _try_out(machine: Machine, host: _AbsentHost) -> None:
    program = machine.program
    if calls_spike(program):
        _refuse(program, "calls the host through tohost")
    for _ in range(_TRIAL_SLICES):
        outcome = machine.run(_SLICE_INSTRUCTIONS)
        if outcome.reason != "limit" or machine.interrupts + host.printed.tell() > _TRIAL_EVENTS:
            break
    if outcome.reason == "interrupt":
        raise KeyboardInterrupt
    if host.refused:
        _refuse(program, f"makes {host.refused}")
    if outcome.reason == "fault":
        raise RvhdError(
            f"{program.name} fails in the simulator, so no chip is written:\n{outcome.message}"
        )
    if any(device.kind == CONSOLE for device in machine.bus.used):
        _refuse(program, f"uses the {TITLES[CONSOLE]}")
    if _prints_through_host(machine):
        _refuse(program, "has the C library's stdout, which calls the host")
    if not machine.csrs["mtvec"]:  # a handler would get every ecall
        calls = find_host_calls(program.segments, machine.code)
        spans = code_spans(program, machine.isa)
        for address, number in calls.sites.items():
            if address not in calls.exits and any(address in span for span in spans):
                call = f"host call {number}" if isinstance(number, int) else "a host call"
                _refuse(program, f"makes {call} at {program.describe_address(address)}")


def _refuse(program: Program, cause: str) -> NoReturn:
    raise RvhdError(
        f"{program.name} {cause}, but a chip has no host. Use the UART for input and output; "
        "for a model, give its file or an image from rvhd export --uart"
    )


def _prints_through_host(machine: Machine) -> bool:
    """Whether the program uses stdio, with a `stdout` whose `put` function is the host's."""
    symbols = machine.program.symbols_by_name
    if not ({"stdout", _HOST_PUTC} <= symbols.keys() and symbols.keys() & {*_STDIO}):
        return False
    stream = int(machine.read("stdout", "uint32")[0])
    return bool(stream) and symbols[_HOST_PUTC].address in machine.read(stream, "uint32", 3)


def _stack_and_heap(machine: Machine, first_sp: int, image: set[int]) -> tuple[range, range]:
    """Their pages. The space between the image and sp is split in half between the two."""
    written = {address // PAGE_SIZE for address, _ in memory_pages(machine)} - image
    sp = machine.registers[SP]
    top = ((sp if machine.memory.contains(sp - 1) else first_sp) - 1) // PAGE_SIZE
    below = (page for page in (0, *image, SCRATCH[-1][-1] // PAGE_SIZE) if page <= top)
    middle = (max(below) + top) // 2
    deepest = min([top, *(page for page in written if middle < page < top)])
    stack = range(deepest - RESERVE // PAGE_SIZE, top + 1)
    start = machine.memory.heap_start // PAGE_SIZE - 1
    heap = (page for page in written if start < page < start + _LARGEST_HEAP // PAGE_SIZE)
    last = max([start, *(page for page in heap if not middle < page <= top)])
    if machine.program.symbols_by_name.keys() & {"sbrk", "_sbrk"}:
        last += RESERVE // PAGE_SIZE
    return range(0) if top in image else stack, range(start, last + 1)


def _pages(start: int, stop: int) -> range:
    return range(start // PAGE_SIZE, -(-stop // PAGE_SIZE))


def _runs(pages: Iterable[int]) -> list[range]:
    """The simulator's stack ends just below `virt`'s memory, but is no part of it."""
    runs: list[range] = []
    for page in sorted(pages):
        if runs and page - runs[-1].stop <= _WIDEST_GAP and page * PAGE_SIZE != VIRT_RAM:
            runs[-1] = range(runs[-1].start, page + 1)
        else:
            runs.append(range(page, page + 1))
    return runs


def _fitted(
    runs: list[range], stack: range, heap: range, name: str, size: int | None
) -> list[range]:
    """What a given size leaves over goes half to the stack, and half to the heap."""
    needed = PAGE_SIZE * sum(map(len, runs))
    if needed > (size or DEFAULT_MAX_BYTES):
        limit = f"few FPGAs have over {memory_size(DEFAULT_MAX_BYTES)}; give --memory if yours does"
        if size:
            limit = f"--memory is {memory_size(size)}"
        places = ", ".join(
            f"{memory_size(len(run) * PAGE_SIZE)} at {run.start * PAGE_SIZE:#x}" for run in runs[:6]
        )
        raise RvhdError(f"{name} needs {memory_size(needed)} of memory ({places}), but {limit}")
    spare = ((size or needed) - needed) // PAGE_SIZE
    for_stack = spare // 2 if stack else 0
    pages = {page for run in runs for page in run}
    for run in runs:
        if stack and stack.start in run:
            pages.update(range(run.start - for_stack, run.start))
        if heap and heap.start in run:
            pages.update(range(run.stop, run.stop + spare - for_stack))
    return _runs(pages)


def _region(
    run: range, pages: dict[int, bytes], program: Program, variables: list[int] | None
) -> Region:
    """Without a list of `variables`, the program may change any word, and run it."""
    contents = b"".join(pages.get(page, bytes(PAGE_SIZE)) for page in run)
    region = Region(run.start * PAGE_SIZE, contents)
    span = region.span
    has_code = any(s.executable and s.address in span for s in program.segments)
    if variables is None:
        return region._replace(has_code=not any(span.start in area for area in SCRATCH))
    sections = [section for section in program.sections if section.address in span]
    if not sections or sections[0].address >= span.start + PAGE_SIZE:  # a stack may lie below
        return region._replace(has_code=has_code)
    changing = (address for address in variables if address in span)
    end = min(sections[-1].address + sections[-1].size, span.stop, *changing)
    return region._replace(constant_bytes=end - span.start, has_code=has_code)


def _variables(program: Program) -> Iterator[int]:
    """Where each stretch starts that the program may change. Assembly may have some in its code."""
    if _MODEL_VARIABLES in program.symbols_by_name:
        yield program.symbol(_MODEL_VARIABLES).address
    else:
        yield from (s.address for s in program.sections if s.kind in ("data", "zero") and s.size)
        yield from (span.start for span in program.data_in_code)
