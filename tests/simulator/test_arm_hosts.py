"""The generated code asks for nothing that only x86 has. It is compiled here, not run."""

import llvmlite.binding as llvm

from rvhd.isa import STANDARD_ISA
from rvhd.native import compile_module
from rvhd.simulator.engine.interpreter import interpreter_module
from rvhd.simulator.engine.streams import stream_module

EM_AARCH64 = 183


def test_the_interpreter_and_every_stream_compile_for_arm():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("aarch64-unknown-linux-gnu")
    machine = target.create_target_machine("generic", reloc="pic", codemodel="small")
    modules = [(stream_module(i, STANDARD_ISA), "full") for i in STANDARD_ISA if i.effects.stream]
    for ir, effort in [(interpreter_module(STANDARD_ISA, {}, False), "light"), *modules]:
        assert compile_module(ir, effort, machine)[18] == EM_AARCH64
