"""Turns IR into object code for this host, and links object code into the process."""

import itertools
import os
import weakref
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, Literal

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding import initfini, orcjit, targets  # linking needs only these

from rvhd.cache import fetch, key_for, load
from rvhd.native.threads import llvm_lock, on_large_stack
from rvhd.platforms import platform

#: `light` cleans up; `full` is -O2, which loops over vectors need. `quick` is `none` with a simpler
#: code generator, which takes half the time and gives somewhat slower code.
Effort = Literal["quick", "none", "light", "full"]

#: LLVM's options for `quick`, and their values. At any other time they have the opposite ones.
_QUICK_OPTIONS = {
    "fast-isel": True,
    "enable-misched": False,
    "enable-tail-merge": False,
    "disable-post-ra": True,
    "disable-constant-hoisting": True,
    "disable-copyprop": True,
    "disable-machine-cse": True,
}

#: How many shared libraries stay loaded when nothing uses them.
_MAX_KEPT = 256

_library_numbers = itertools.count()
#: Code that nothing uses any more. The next link unloads it, since a finaliser must not wait.
_unused: list[Any] = []


class Library:
    """Linked code. Whoever takes an address from it must keep it: the code goes when it does."""

    def __init__(self, code: bytes, exports: Iterable[str]) -> None:
        builder = orcjit.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in exports:
            builder.export_symbol(name)
        with llvm_lock:
            while _unused:
                _unused.pop().close()
            self._tracker = builder.link(_linker(), f"rvhd{next(_library_numbers)}")
        weakref.finalize(self, _unused.append, self._tracker).atexit = False

    def __getitem__(self, name: str) -> int:
        return int(self._tracker[name])


_kept: dict[str, Library] = {}


def load_library(
    key: str, generate: Callable[[], str], effort: Effort, exports: Iterable[str]
) -> Library:
    """The library that `code_key` named. `generate` gives its IR, if it has to be compiled."""

    def compile_once() -> bytes:
        with llvm_lock:  # a thread that has waited here finds the code in the cache
            return fetch(key, lambda: compile_module(generate(), effort))

    if library := _kept.get(key):
        return library
    library = _kept.setdefault(key, Library(load(key) or on_large_stack(compile_once), exports))
    for oldest in list(_kept)[:-_MAX_KEPT]:
        _kept.pop(oldest, None)
    return library


def code_key(*inputs: object) -> str:
    """A cache key for code that is compiled for this host."""
    return key_for(_host(), inputs)


def compile_module(ir: str, effort: Effort, machine: Any = None) -> bytes:
    """Object code for this host, or for another LLVM target machine."""
    return on_large_stack(partial(_compile, ir, effort, machine))


def _compile(ir: str, effort: Effort, machine: Any) -> bytes:
    with llvm_lock, llvm.create_context() as context:
        machine = machine or _target_machine(effort == "quick")
        triple = f'target triple = "{machine.triple}"\n'
        layout = f'target datalayout = "{machine.target_data}"\n'
        with llvm.parse_assembly(triple + layout + ir, context) as module:
            if effort == "quick":
                return _emit_quickly(module, machine)
            if effort != "none":
                _optimise(module, machine, effort)
            return bytes(machine.emit_object(module))


def _emit_quickly(module: Any, machine: Any) -> bytes:
    """Only options of the whole process can ask for this."""
    try:
        for name, value in _QUICK_OPTIONS.items():
            llvm.set_option("rvhd", f"-{name}={value}")
        return bytes(machine.emit_object(module))
    finally:
        for name, value in _QUICK_OPTIONS.items():
            llvm.set_option("rvhd", f"-{name}={not value}")


@cache
def _host() -> str:
    with llvm_lock:
        return repr((llvmlite.__version__, targets.get_process_triple(), _host_cpu()))


def _host_cpu() -> tuple[str, str]:
    """The CPU to compile for and its features. RVHD_HOST_CPU names an older one, for testing."""
    if name := os.environ.get("RVHD_HOST_CPU"):
        return name, ""
    features = targets.get_host_cpu_features()
    if features.get("avx512f") and not platform.MAY_USE_AVX512:
        return "x86-64-v3", ""
    if features.get("sse4a"):  # only AMD has that, and its double shifts lose to two plain ones
        features["slow-shld"] = True
    return targets.get_host_cpu_name(), features.flatten()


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


def _new_target_machine() -> Any:
    initfini.initialize_native_target()
    initfini.initialize_native_asmprinter()
    target = targets.Target.from_triple(targets.get_process_triple() + platform.TRIPLE_SUFFIX)
    return target.create_target_machine(
        *_host_cpu(), opt=2, reloc=platform.RELOCATION_MODEL, codemodel=platform.CODE_MODEL
    )


@cache
def _target_machine(_is_quick: bool) -> Any:
    """There are two, since one that has selected instructions quickly goes on doing so."""
    return _new_target_machine()


@cache
def _linker() -> Any:
    return orcjit.create_lljit_compiler(_new_target_machine(), use_jit_link=platform.USES_JIT_LINK)
