"""Generates the native interpreter: a handler for each instruction, and the ways in and out."""

from collections.abc import Sequence

from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.native import Field, Function
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code
from rvhd.simulator.engine import (
    check_helpers,
    convention,
    csr_access,
    decoder_layout,
    device_code,
    runtime,
)
from rvhd.simulator.engine.handler_code import Handler, PairHandler, header
from rvhd.simulator.engine.handlers import Variant, pairs, singles
from rvhd.simulator.engine.tracking_handler import TrackingHandler
from rvhd.simulator.layout import CLOCK_BITS, NATIVE_MARGIN, Exit, Slot, control


def interpreter_module(
    isa: InstructionSet,
    latencies: dict[str, str],
    variant: Variant,
    stored: tuple[tuple[int, str], ...] = (),
) -> str:
    """Exports `run(base, fuel)`, which returns an `Exit`, and the table of `handlers`.

    `stored` is `Architecture.stored`.
    """
    untimed = variant._replace(timed=False)
    undecoded = _decode(Handler("undecoded", isa, untimed))
    next_page = Handler("next_page", isa, untimed)
    next_page.go_to(next_page.pc())
    kind = TrackingHandler if variant.tracking else Handler
    handlers = [undecoded, _enter(kind("enter", isa, variant)), next_page]
    for (mnemonic, size), number in singles(isa).items():
        handlers.append(kind(f"do.{number}", isa, variant))
        handlers[-1].execute(isa[mnemonic], size, latencies)
    start = Handler("start", isa, untimed)
    start.dispatch("%slot")
    helpers = runtime.helpers(isa.alignment, variant.has_waits)
    helpers += csr_access.helpers(stored) + device_code.helpers()
    if variant.tracking:
        helpers += call_code.helpers()
    if variant.checking:
        helpers += check_helpers.helpers()
    return _module(handlers) + start.f.text() + _run(isa.alignment) + helpers


def pairs_module(isa: InstructionSet) -> str:
    """Exports the `handlers` of the pairs. They suit any instruction set of the same alignment."""
    handlers = []
    for ((first, size), second), number in pairs(isa).items():
        handlers.append(PairHandler(f"do.{number}", isa, Variant()))
        handlers[-1].execute(STANDARD_ISA[first], size, {}, then=second)
    return _module(handlers)


def _module(handlers: Sequence[Handler]) -> str:
    table = ", ".join(f"ptr @{handler.name}" for handler in handlers)
    functions = "".join(handler.f.text() for handler in handlers)
    return (
        f"@handlers = protected constant [{len(handlers)} x ptr] [{table}]\n{functions}{_leave()}"
    )


def _decode(handler: Handler) -> Handler:
    """Calls the decoder, and stops only if that needs Python."""
    f = handler.f
    resume = f.load("ptr", f.at(decoder_layout.RESUME.offset))
    with f.when(f.let(f"icmp ne ptr {resume}, null"), None):
        f.do(f"call void {resume}(ptr %base, i32 {handler.pc()})")
        with f.when(f.let(f"icmp ne i16 {f.get(Slot.OWN_HANDLER, '%slot')}, {layout.UNDECODED}")):
            handler.dispatch("%slot", Slot.OWN_HANDLER)
    handler.stop(Exit.UNDECODED)
    return handler


def _enter(handler: Handler) -> Handler:
    """Runs translated code on a budget, and carries on wherever it leaves off."""
    f = handler.f
    spare_fuel = f.get(control("spare_fuel"))
    usable = f.let(f"sub i64 {f.let(f'add i64 %fuel, {spare_fuel}')}, {NATIVE_MARGIN}")
    with f.when(f.let(f"icmp sle i64 {usable}, 0")):
        handler.dispatch("%slot", Slot.OWN_HANDLER)
    budget = f.let(f"call i64 @llvm.umin(i64 {usable}, i64 {f.get(control('native_budget'))})")
    budget = handler.take_budget(budget)
    clock = f.let(f"shl i64 {budget}, {CLOCK_BITS}")
    if handler.variant.timed or handler.variant.has_waits:
        f.set(control("cycles"), "%cycles")
    pc, clock, _ = convention.call(
        f,
        f.get(Slot.NATIVE, "%slot"),
        clock,
        handler.pc(),
        lambda register: f.get(Field(layout.REGISTERS + 4 * register, "i32")),
    )
    left = f.let(f"ashr i64 {clock}, {CLOCK_BITS}")
    handler.return_budget(left)
    used = f.let(f"sub i64 {budget}, {left}")
    f.add_to(control("translated"), used)
    spare_fuel = f.get(control("spare_fuel"))
    from_spare = f.let(f"call i64 @llvm.umin(i64 {used}, i64 {spare_fuel})")
    f.set(control("spare_fuel"), f.let(f"sub i64 {spare_fuel}, {from_spare}"))
    f.add_to(control("instructions"), from_spare)
    handler.fuel = f.let(f"sub i64 %fuel, {f.let(f'sub i64 {used}, {from_spare}')}")
    handler.cycles = f.let(f"add i64 %cycles, {f.let(f'and i64 {clock}, {(1 << CLOCK_BITS) - 1}')}")
    with f.when(f.has_bits("i32", pc, 1)):
        handler.go_to(f.let(f"and i32 {pc}, -2"), Slot.OWN_HANDLER)
    handler.pause_if_asked(pc)
    handler.go_to(pc)
    return handler


def _leave() -> str:
    leave = Function(f"{header('leave')} noinline")  # the reason travels in place of the slot
    leave.add_to(control("instructions"), leave.let("sub i64 0, %fuel"))
    leave.set(control("cycles"), "%cycles")
    leave.end(f"ret i32 {leave.let('ptrtoint ptr %slot to i32')}")
    f = Function(f"{header('out_of_fuel')} noinline")
    f.set(control("pc"), f.wide(f.get(Slot.PC, "%slot")))
    f.set(control("cycles"), "%cycles")
    with f.when(f.let(f"icmp ne i64 {f.get(control('spare_fuel'))}, 0"), None):
        f.set(control("pause_requested"), 1)
    f.end(f"ret i32 {Exit.PAUSE}")
    return leave.text() + f.text()


def _run(alignment: int) -> str:
    f = Function("i32 @run(ptr %base, i64 %fuel)")
    pc = f.let(f"trunc i64 {f.get(control('pc'))} to i32")
    slot, page = runtime.find_slot(f, pc, alignment)
    with f.when(f.let(f"icmp eq i32 {page}, 0")):
        f.end(f"ret i32 {Exit.UNDECODED}")
    f.store("ptr", f.at(layout.STACK_LIMIT), f.at(control("stack_limit").offset))
    f.set(control("streamed"), 0)
    fuel = f.let(f"call i64 @llvm.umin(i64 %fuel, i64 {layout.INTERPRETER_FUEL})")
    f.set(control("spare_fuel"), f.let(f"sub i64 %fuel, {fuel}"))
    f.add_to(control("instructions"), fuel)  # while running, `fuel` of these are still to come
    arguments = f"ptr %base, ptr {slot}, i64 {fuel}, i64 {f.get(control('cycles'))}"
    with f.on_stack(f.at(layout.STACK_BOTTOM), f.at(layout.STACK_TOP)):
        reason = f.let(f"call preserve_nonecc i32 @start({arguments})")
    f.end(f"ret i32 {reason}")
    return f.text()
