"""Turns IR into object code for this host, and links object code into the process."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import llvmlite
import llvmlite.binding as llvm

from rvhd.isa import InstructionSet
from rvhd.isa.stamps import describe_declaration
from rvhd.native import code_cache

#: `light` cleans up; `full` is -O2, which loops over vectors need.
Effort = Literal["none", "light", "full"]

_library_numbers = itertools.count()


class Library:
    """Linked code, which stays loaded as long as this object lives."""

    def __init__(self, code: bytes, exports: Iterable[str]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in exports:
            builder.export_symbol(name)
        self._linker = _linker()
        self._tracker = builder.link(self._linker, f"rvhd{next(_library_numbers)}")

    def __getitem__(self, name: str) -> int:
        return int(self._tracker[name])


def compile_module(ir: str, effort: Effort, machine: Any = None) -> bytes:
    machine = machine or _target_machine()
    context = llvm.create_context()
    layout = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    with llvm.parse_assembly(layout + ir, context) as module:
        if effort != "none":
            _optimise(module, machine, effort)
        return bytes(machine.emit_object(module))


def cached_library(key: str, make: Callable[[], bytes], exports: Iterable[str]) -> Library:
    code = code_cache.load(key)
    if code is None:
        code = make()
        code_cache.save(key, code)
    return Library(code, exports)


def cache_key(isa: InstructionSet, *parts: object) -> str:
    """A name for generated code that changes with everything that could change the code."""
    return hashlib.sha256(repr((_fingerprint(isa), parts)).encode()).hexdigest()[:40]


def host_cpu() -> tuple[str, str]:
    """The CPU to compile for and its features. RVHD_HOST_CPU names an older one, for testing."""
    if name := os.environ.get("RVHD_HOST_CPU"):
        return name, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _optimise(module: Any, machine: Any, effort: Effort) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = False
    options.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, options)
    if effort == "full":
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)


@cache
def _fingerprint(isa: InstructionSet) -> str:
    digest = hashlib.sha256(
        repr((llvmlite.__version__, llvm.get_process_triple(), host_cpu())).encode()
    )
    package = Path(__file__).parents[1]
    for folder in ("isa", "flow", "system", "native", "simulator"):
        for source in sorted((package / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    for instruction in isa:
        if instruction.is_user_defined:
            digest.update(describe_declaration(instruction).encode())
        else:
            digest.update(instruction.mnemonic.encode())
    digest.update(repr(isa.states).encode())
    return digest.hexdigest()


def _new_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = host_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


_target_machine = cache(_new_target_machine)


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_new_target_machine(), use_jit_link=True)
