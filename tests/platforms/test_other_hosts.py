"""The generated code suits hosts that the tests cannot run on. It is compiled here, not run."""

import re
from types import SimpleNamespace

import llvmlite.binding as llvm
import pytest
from random_programs import random_program

from rvhd.isa import STANDARD_ISA
from rvhd.native import Function, compile_module
from rvhd.simulator import Machine
from rvhd.simulator.engine import convention, modules
from rvhd.simulator.engine.decoder_code import decoder_functions
from rvhd.simulator.engine.handlers import Variant
from rvhd.simulator.engine.harvest_code import harvest_functions
from rvhd.simulator.engine.interpreter import interpreter_module
from rvhd.simulator.engine.streams import stream_module
from rvhd.simulator.meter.meter import meter_module
from rvhd.system.core import load_core

EM_AARCH64 = 183
#: What macOS's C library has, of the routines that LLVM may call.
LIBRARY_ROUTINES = {"_bzero", "___bzero", "_memcpy", "_memmove", "_memset", "_memset_pattern16"}


def target_machine(triple, cpu):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, reloc="pic", codemodel="small")


def assembly(ir, effort, machine):
    as_text = SimpleNamespace(triple=machine.triple, target_data=machine.target_data)
    as_text._as_parameter_ = machine._as_parameter_
    as_text.emit_object = lambda module: machine.emit_assembly(module).encode()
    return compile_module(ir, effort, as_text).decode()


def engines():
    streams = [(stream_module(i, STANDARD_ISA), "full") for i in STANDARD_ISA if i.effects.stream]
    decoder = decoder_functions(load_core("pipeline").timing, 2) + harvest_functions(2)
    return [
        (interpreter_module(STANDARD_ISA, {}, Variant()), "light"),
        (decoder, "light"),
        *streams,
    ]


def metering():
    interpreter = interpreter_module(STANDARD_ISA, {}, Variant(metering=True))
    return [(interpreter, "light"), (meter_module(), "full")]


def test_the_interpreter_and_every_stream_compile_for_arm():
    machine = target_machine("aarch64-unknown-linux-gnu", "generic")
    for ir, effort in engines():
        assert compile_module(ir, effort, machine)[18] == EM_AARCH64


def test_quick_code_on_arm_passes_arguments_where_other_code_expects_them():
    f = Function("i32 @caller(ptr %base, ptr %callee)")
    f.end(f"ret i32 {convention.call(f, '%callee', '1001', 1002, lambda n: 2000 + n)[0]}")

    def registers(effort):
        text = assembly(f.text(), effort, target_machine("aarch64-unknown-linux-gnu", "generic"))
        return set(re.findall(r"mov\s+[wx](\d+), #([12]0\d\d)", text))

    assert registers("quick") == registers("none") != set()


@pytest.mark.slow
@pytest.mark.usefixtures("unsampled")
@pytest.mark.parametrize(("processor", "cpu"), [("arm64", "apple-m1"), ("x86_64", "skylake")])
def test_both_engines_keep_apples_rules(processor, cpu, monkeypatch):
    translations = []

    def keeping(ir, effort):
        translations.append((ir, effort))
        return compile_module(ir, effort)

    monkeypatch.setattr(modules, "compile_module", keeping)
    Machine(random_program(1), engine="translator").run()
    assert translations

    machine = target_machine(f"{processor}-apple-darwin23.0.0", cpu)
    assert compile_module(*translations[0], machine).startswith(b"\xcf\xfa\xed\xfe")  # Mach-O
    quick = [(ir, "quick") for ir, _ in translations]
    for ir, effort in [*engines(), *metering(), *translations, *quick]:
        text = assembly(ir, effort, machine)
        exported = re.findall(r"\.globl\s+(\S+)", text)
        assert exported and all(name.startswith("_") for name in exported)
        called = set(re.findall(r"(?m)^\s+(?:bl|callq)\s+(\w+)$", text))
        assert called - set(re.findall(r"(?m)^(\w+):", text)) <= LIBRARY_ROUTINES
        # x18 is the system's, and x29 only ever points at a frame record.
        assert not re.search(r"\b[xw]18\b", text)
        assert not re.search(r"(?m)^\s+(?!stp|ldp|(add|mov)\s+x29, sp)\w+\s+[xw]29\b", text)
