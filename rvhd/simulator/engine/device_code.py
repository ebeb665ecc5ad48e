"""Generated code for devices: the passes of `rvhd.simulator.devices.bus`, and the deadline.

The deadline is the first cycle at which an instruction may not start before Python has looked at
the interrupts. Only the engines of a system with a timer check it.
"""

from rvhd.isa.csrs import CSRS, MSTATUS_MIE, Interrupt
from rvhd.native import Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine import csr_access
from rvhd.simulator.engine.regions import Block, Region
from rvhd.simulator.layout import Pass, control
from rvhd.system.timing import Timing


def is_due(f: Function, cycles: Term) -> str:
    """Whether the deadline has come, once `event_cycles` are added to these."""
    now = f.let(f"add i64 {cycles}, {f.get(control('event_cycles'))}")
    return f.let(f"icmp sge i64 {now}, {f.get(control('deadline'))}")


def may_come_due(f: Function, clock: str, ahead: int) -> str:
    """As `is_due`, so many cycles ahead, in translated code. `cycles` is as it was on entry."""
    spent = f.let(f"and i64 {clock}, {(1 << layout.CLOCK_BITS) - 1}")
    now = f.let(f"add i64 {spent}, {f.get(control('cycles'))}")
    return is_due(f, f.let(f"add i64 {now}, {ahead}"))


def notice_enabling(f: Function) -> None:
    """After a write to a CSR: an interrupt that can now be taken makes the deadline due."""
    status, enabled, pending = (_csr(f, name) for name in ("mstatus", "mie", "mip"))
    with (
        f.when(f.has_bits("i32", enabled, pending)),
        f.when(f.has_bits("i32", status, MSTATUS_MIE)),
    ):
        f.set(control("deadline"), 0)


def will_tick(f: Function) -> str:
    """Whether the timer interrupts a program that does nothing more."""
    has_deadline = f.let(f"icmp slt i64 {f.get(control('deadline'))}, {layout.NO_DEADLINE}")
    is_enabled = f.has_bits("i32", _csr(f, "mstatus"), MSTATUS_MIE)
    is_unmasked = f.has_bits("i32", _csr(f, "mie"), Interrupt.TIMER.bit)
    return f.let(f"and i1 {has_deadline}, {f.let(f'and i1 {is_enabled}, {is_unmasked}')}")


def _csr(f: Function, name: str) -> str:
    return f.get(csr_access.VALUE, f.at(layout.CSRS + csr_access.ENTRY_SIZE * CSRS[name].number))


def checkpoints(region: Region, timing: Timing) -> dict[Block, int]:
    """The blocks that check the deadline, each with the most cycles until the next check.

    Every way into a region, round a loop or back from a call passes one.
    """
    if not timing.is_interruptible:
        return {}
    longest: dict[Block, int] = {}
    checking = {
        block
        for block in region.blocks
        if any(e.is_back or not e.source or e.source.flow == "call" for e in block.incoming)
    }
    for block in reversed(region.blocks):
        own = sum(timing.longest(decoded.instruction) for decoded in block.instructions)
        onward = (e.target for e in block.outgoing if e.target and e.target not in checking)
        longest[block] = own + max((longest[target] for target in onward), default=0)
    return {block: longest[block] for block in checking}


def use_pass(f: Function, reason: Term, pc: Term, address: Term, cycles: Term) -> str:
    """Zero if a pass lets a refused access through, and otherwise the reason once more."""
    arguments = f"ptr %base, i32 {reason}, i32 {pc}, i32 {address}, i64 {cycles}"
    return f.let(f"call preserve_mostcc i32 @use_pass({arguments})")


def helpers() -> str:
    """The answer is left at the device's address in guest memory, where the load finds it."""
    parameters = "ptr %base, i32 %reason, i32 %pc, i32 %address, i64 %cycles"
    f = Function(f"internal preserve_mostcc i32 @use_pass({parameters}) noinline")
    index = f.let(f"and i32 {f.let('lshr i32 %pc, 1')}, {Pass.COUNT - 1}")
    entry = f.element(layout.PASSES, f.wide(index), Pass.SIZE)
    address = f.wide("%address")
    pc = f.wide("%pc")
    key = f.let(f"or i64 {f.let(f'shl i64 {pc}, 32')}, {address}")
    now = f.let(f"add i64 %cycles, {f.get(control('event_cycles'))}")
    for is_void in (
        f"icmp ne i64 {f.get(Pass.KEY, entry)}, {key}",
        f"icmp ne i64 {f.get(Pass.CONTEXT, entry)}, {f.get(control('context'))}",
        f"icmp sge i64 {now}, {f.get(Pass.UNTIL, entry)}",
    ):
        with f.when(f.let(is_void), None):
            f.end("ret i32 %reason")
    elapsed = f.let(f"mul i64 {now}, {f.get(Pass.RATE, entry)}")
    value = f.let(f"add i64 {f.get(Pass.VALUE, entry)}, {elapsed}")
    value = f.let(f"lshr i64 {value}, {f.get(Pass.SHIFT, entry)}")
    f.store("i32", f.let(f"trunc i64 {value} to i32"), f.at(address))
    f.add_to(control("event_cycles"), f.get(Pass.WAIT, entry))
    f.add_to(Pass.USES, 1, entry)
    f.end("ret i32 0")
    return f.text()
