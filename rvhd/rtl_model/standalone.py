"""What a program needs to run without a host: its memories and first registers, or why it cannot.

The code shows some of that. The rest comes from a trial run in the simulator, without input, which
finds the stack and the heap, and the host calls that the program really makes.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from rvhd.assembler.host_calls import find_host_calls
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
from rvhd.system.devices import CONSOLE, TITLES, calls_spike
from rvhd.text import memory_size

#: Few FPGAs have more block RAM than this.
DEFAULT_MAX_BYTES = 1 << 20
#: Below the deepest point that the stack reached in the trial.
STACK_RESERVE = 8 << 10
#: An exported model has this symbol. Its image has its stack, and a reset need only clear its .bss.
_SELF_CONTAINED = "rvhd_self_contained"
_TRIAL_INSTRUCTIONS = 5_000_000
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
        super().__init__(io.BytesIO(), io.BytesIO(), io.BytesIO())
        self.refused: str | None = None

    def ecall(self) -> bool:
        number = self._registers[self._number_register]
        exits = (10, 17) if self._number_register == A0 else (10, 93, 94)
        self._end(None if number in exits else f"host call {number}")

    def semihost(self) -> None:
        operation, memory = self._registers[A0], self._services.memory
        is_exit = operation in _SEMIHOSTING_EXITS
        if operation == _SEMIHOSTING_OPEN:
            name = int.from_bytes(memory.read(self._registers[A1], 4), "little")
            is_exit = memory.string(name) == _FEATURES
        self._end(None if is_exit else f"semihosting call {operation:#x}")

    def _end(self, refused: str | None) -> NoReturn:
        self.refused = refused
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
    stack = heap = None
    if _SELF_CONTAINED not in program.symbols_by_name:
        _try_out(machine, host)
        written = {address // PAGE_SIZE for address, _ in memory_pages(machine)}
        stack = _stack_page(machine, start[SP], pages, written)
        heap = max(_pages(machine.memory.heap_start - 1, machine.memory.heap_start))
        pages |= written
        if stack is not None:
            pages |= {*range(stack - STACK_RESERVE // PAGE_SIZE, stack + 1)}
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
    outcome = machine.run(_TRIAL_INSTRUCTIONS)
    if outcome.reason == "interrupt":
        raise KeyboardInterrupt
    if host.refused:
        _refuse(program, f"makes {host.refused} at {program.describe_address(machine.pc)}")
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


def _stack_page(machine: Machine, first_sp: int, image: set[int], written: set[int]) -> int | None:
    """The lowest page that the stack has reached, unless the stack lies in the image."""
    sp = machine.registers[SP]
    page = ((sp if machine.memory.contains(sp - 1) else first_sp) - 1) // PAGE_SIZE
    if page in image:
        return None
    while page - 1 in written - image:
        page -= 1
    return page


def _pages(start: int, stop: int) -> range:
    return range(start // PAGE_SIZE, -(-stop // PAGE_SIZE))


def _runs(pages: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for page in sorted(pages):
        if runs and page - runs[-1].stop <= _WIDEST_GAP:
            runs[-1] = range(runs[-1].start, page + 1)
        else:
            runs.append(range(page, page + 1))
    return runs


def _fitted(
    runs: list[range], stack: int | None, heap: int | None, name: str, size: int | None
) -> list[range]:
    """What a given size leaves over goes half to the stack, and half to the heap."""
    needed = PAGE_SIZE * sum(map(len, runs))
    if needed > (size or DEFAULT_MAX_BYTES):
        limit = (
            f"--memory is {memory_size(size)}"
            if size
            else (
                f"few FPGAs have over {memory_size(DEFAULT_MAX_BYTES)}; give --memory if yours does"
            )
        )
        places = ", ".join(
            f"{memory_size(len(run) * PAGE_SIZE)} at {run.start * PAGE_SIZE:#x}" for run in runs[:6]
        )
        raise RvhdError(f"{name} needs {memory_size(needed)} of memory ({places}), but {limit}")
    spare = ((size or needed) - needed) // PAGE_SIZE
    for_stack = 0 if stack is None else spare // 2
    pages = {page for run in runs for page in run}
    for run in runs:
        if stack in run:
            pages.update(range(run.start - for_stack, run.start))
        if heap in run:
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
    known_end = max((s.address + s.size for s in program.sections if s.address in span), default=0)
    changing = (address for address in variables if address in span)
    constant_bytes = max(min(known_end, span.stop, *changing) - span.start, 0)
    return region._replace(constant_bytes=constant_bytes, has_code=has_code)


def _variables(program: Program) -> Iterator[int]:
    """Where each stretch starts that the program may change. Assembly may have some in its code."""
    yield from (s.address for s in program.sections if s.kind == "zero" and s.size)
    if _SELF_CONTAINED not in program.symbols_by_name:
        yield from (s.address for s in program.sections if s.kind == "data" and s.size)
        yield from (span.start for span in program.data_in_code)
