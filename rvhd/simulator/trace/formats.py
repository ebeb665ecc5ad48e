"""The three trace formats. Each gives the template for one kind of line.

A template is text with holes for the record's fields. Everything else about a line follows from
its address, word, flags and cost, so it is worked out once and reused.
"""

import json
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from rvhd.assembler.csr_names import CSR_NAMES
from rvhd.assembler.disassembler import disassemble_word
from rvhd.costs.pricing import Pricing
from rvhd.flow import shape_of
from rvhd.isa import REGISTER_NAMES, Decoded, Instruction
from rvhd.isa.csrs import CSRS, IS_INTERRUPT, cause_text
from rvhd.isa.registers import A0
from rvhd.isa.sizes import word_text
from rvhd.simulator import records
from rvhd.simulator.machine import Machine
from rvhd.simulator.trace.waiting import LineKey, add_waits
from rvhd.system.fetching import fetch_shape, spared_fetches
from rvhd.system.tally import WORD_BURSTS, WORD_ROW, Events
from rvhd.system.timing import stream_row
from rvhd.text import printable

TraceFormat = Literal["text", "spike", "jsonl"]


class Hole(NamedTuple):
    """`hex2` to `hex8` give that many digits; `column` is a decimal number aligned right."""

    field: str
    style: Literal["hex2", "hex4", "hex8", "signed", "unsigned", "column"] = "hex8"
    #: Tells apart holes of one template that are otherwise the same.
    repeat: int = 0


Template = list[str | Hole]
#: For what is loaded or stored, by its size.
_DATA_HOLES = {1: Hole("data", "hex2"), 2: Hole("data", "hex4"), 4: Hole("data", "hex8")}


class Line:
    """What all records with the same template share."""

    def __init__(self, machine: Machine, known: LineKey, pricing: Pricing | None = None) -> None:
        self.pc = known.pc
        self.word = known.word
        self.cycles = known.cycles
        self.data = known.data
        self.fetch_wait = known.fetch_wait
        self.is_trap = bool(known.flags & records.TRAPPED)
        self._is_refused = bool(known.flags & records.REFUSED)
        self.is_host_call = bool(known.flags & records.HOST_CALL)
        self.decoded: Decoded | None = machine.isa.decode(self.word)
        self._instruction = self.decoded.instruction if self.decoded else None
        self._machine = machine
        self._pricing = pricing or machine.pricing
        self.events = Events(traps=1)
        if self.is_trap and self.data & IS_INTERRUPT:  # the instruction has not begun
            self._instruction = None
            self.events.interrupts = 1
        elif self.is_trap:
            self.events.trap_excess = (
                self.cycles - known.fetch_wait - machine.timing.trap_cycles(self._instruction)
            )
        elif self._instruction:
            self.events = self._events_of(self._instruction, known)
        if machine.isa.compressed:
            shape = fetch_shape(self.pc, machine.memory.word_at)
            self.events.spared_fetches = spared_fetches(shape, self._instruction, self.events)
        if machine.waits and self.is_trap:
            add_waits(self.events, None, known, self._pricing)

    def _events_of(self, instruction: Instruction, known: LineKey) -> Events:
        """What a run counts for the instruction. Cycles that are left over have just one cause."""
        timing = self._machine.timing
        events = Events(
            count=1,
            taken=int(bool(known.flags & records.TAKEN)),
            crossings=int(bool(known.flags & records.CROSSED)),
            stalls=timing.stall_counts(known.stalls, 0, 1, 0),
        )
        if stream := instruction.effects.stream:
            placement = records.placement(known.places, len(stream.vectors))
            events.stream = stream_row(stream, self.data, placement)
        elif known.places and (access := instruction.effects.access):
            row = [0] * WORD_ROW
            row[WORD_BURSTS] = known.bursts
            row[known.places] = access.words + events.crossings
            events.elsewhere = tuple(row)
        if self._machine.waits:
            add_waits(events, instruction, known, self._pricing)
        if known.flags & records.DEVICE:
            events.device_accesses = 1
            events.device_wait = self.cycles - self._pricing.cycles(instruction, events)
        elif shape_of(instruction).sleeps:
            events.sleep = self.cycles - self._pricing.cycles(instruction, events)
        elif timing.varies(instruction):
            events.latency = self.cycles - self._pricing.cycles(instruction, events)
        return events

    @property
    def text(self) -> str:
        return disassemble_word(self.word, self.pc, self._machine.isa, self._machine.program)

    @property
    def energy_pj(self) -> float:
        return self._pricing.cost(self._instruction, self.events).energy_pj

    @property
    def stalls(self) -> dict[str, int]:
        """Its cycles beyond the first, by cause."""
        return self._pricing.cycles_by_cause(self._instruction, self.events)

    def register_writes(self) -> Iterator[tuple[int, str]]:
        """Each written register, and the field that holds its value."""
        if self.decoded:
            written = self.decoded.instruction.effects.writes
            for name, field in zip(written, ("result", "result2"), strict=False):
                if self.decoded.fields[name]:
                    yield self.decoded.fields[name], field

    def accesses(self) -> Iterator[tuple[Literal["load", "store"], Hole, int]]:
        """Each load and store, with the field that holds its value, and its size."""
        access = self._instruction.effects.access if self._instruction else None
        if access and access.modifies:
            yield "load", Hole("result"), access.size
        if access and not self._is_refused:
            yield (
                "load" if access.stored is None else "store",
                _DATA_HOLES[access.size],
                access.size,
            )

    def written_csr(self) -> int | None:
        if self.decoded is None:
            return None
        effects, fields = self.decoded.instruction.effects, self.decoded.fields
        if effects.system == "mret":
            return CSRS["mstatus"].number
        if effects.csr_write is None:
            return None
        always = effects.csr_write[1].op == "const"
        return fields["csr"] if always or fields.get("rs1") or fields.get("uimm") else None


def _text(line: Line) -> Template:
    stalls = " ".join(f"+{cycles} {cause}" for cause, cycles in line.stalls.items())
    head = f"  {line.pc:08x}  {printable(line.text):<32} {line.energy_pj:>9.1f}  {stalls:<13}"
    changes: list[Template] = []
    if line.is_trap or line.decoded is None:
        changes.append([f"trap: {cause_text(line.data)}"])
    else:
        for number, field in line.register_writes():
            value: Template = [Hole(field), " (", Hole(field, "signed"), ")"]
            changes.append([f"{REGISTER_NAMES[number]} = 0x", *value])
        effects = line.decoded.instruction.effects
        for kind, data, _ in line.accesses():
            place: Template = ["mem[0x", Hole("address"), "]"]
            changes.append(["from ", *place] if kind == "load" else [*place, " = 0x", data])
        if effects.stream and (vector := effects.stream.destination):
            changes.append(["mem[0x", Hole(vector.pointer), f"] = {vector.size(line.data)} bytes"])
        if (csr := line.written_csr()) is not None:
            changes.append([f"{CSR_NAMES[csr]} = 0x", Hole("data")])
        if line.events.taken:
            changes.append(["pc = 0x", Hole("address")])
        if line.is_host_call:
            changes.append(["host call, a0 = 0x", Hole("result")])
    joined = [part for change in changes for part in (" ", *change)]
    return [Hole("cycle", "column"), head if changes else head.rstrip(), *joined, "\n"]


def _spike(line: Line) -> Template:
    if line.is_trap or line.decoded is None:
        return []
    parts: Template = [f"core   0: 3 0x{line.pc:08x} (0x{word_text(line.word)})"]
    for number, field in sorted(line.register_writes()):
        parts += [f" x{number:<2} 0x", Hole(field)]
    if (csr := line.written_csr()) is not None:
        parts += [f" c{csr}_{CSR_NAMES[csr]} 0x", Hole("data")]
    if line.decoded.instruction.effects.system == "mret":
        parts.append(f" c{CSRS['mstatush'].number}_mstatush 0x00000000")
    for kind, data, _ in line.accesses():
        parts += [" mem 0x", Hole("address")]
        if kind == "store":
            parts += [" 0x", data]
    return [*parts, "\n"]


def _jsonl(line: Line) -> Template:
    known = {"pc": line.pc, "word": line.word, "instruction": line.text, "cycles": line.cycles}
    known |= {"stalls": line.stalls, "energy_pj": round(line.energy_pj, 3)}
    parts: Template = ['{"cycle": ', Hole("cycle", "unsigned"), ", " + json.dumps(known)[1:-1]]
    address, data = Hole("address", "unsigned"), Hole("data", "unsigned")
    if line.is_trap or line.decoded is None:
        return [*parts, f', "trap": {{"cause": {line.data}, "value": ', address, "}}\n"]
    writes = [(A0, "result")] if line.is_host_call else line.register_writes()
    parts.append(', "registers": {')
    for index, (number, field) in enumerate(writes):
        separator = ", " if index else ""
        parts += [f'{separator}"{REGISTER_NAMES[number]}": ', Hole(field, "unsigned")]
    parts.append("}")
    effects = line.decoded.instruction.effects
    for kind, value, size in line.accesses():
        parts += [f', "{kind}": {{"address": ', address]
        parts += [f', "size": {size}, "value": ', Hole(value.field, "unsigned"), "}"]
    if effects.stream:
        parts.append(f', "length": {line.data}')
    if (csr := line.written_csr()) is not None:
        parts += [f', "csrs": {{"{CSR_NAMES[csr]}": ', data, "}"]
    if line.events.taken:
        parts += [', "target": ', address]
    return [*parts, "}\n"]


TEMPLATES: dict[TraceFormat, Callable[[Line], Template]] = {
    "text": _text,
    "spike": _spike,
    "jsonl": _jsonl,
}
HEADINGS: dict[TraceFormat, str] = {
    "text": f"{'cycle':>8}  {'pc':<8}  {'instruction':<32} {'pJ':>9}  {'stalls':<13} effects\n"
}
