"""The import paths, members and keywords that the docs of release 0.1.0 show."""

from importlib import import_module
from inspect import signature
from pkgutil import resolve_name

import pytest

NAMES = {
    "rvhd": "GuestFault Host InstructionLimit Machine RvhdError "
    "assemble assemble_text load_program",
    "rvhd.assembler": "AssemblyError assemble assemble_text elf_bytes",
    "rvhd.assembler.disassembler": "disassemble_word",
    "rvhd.compare": "Setup compare",
    "rvhd.isa": "Extension choose concat constant load_isa lookup maximum minimum quotient "
    "remainder select",
    "rvhd.learn": "DataOptions Dataset Hardware Model OnlineHDClassifier Result Settings "
    "load_dataset load_samples train",
    "rvhd.learn.experiments": "Grid Plan Runner Study Workers reproduce sweep",
    "rvhd.learn.export": "export_program",
    "rvhd.learn.kernel": "OnlineHDKernel",
    "rvhd.learn.neural": "Network NetworkSettings train_network",
    "rvhd.learn.neural.expected": "fully_connected",
    "rvhd.learn.neural.floating": "softmax",
    "rvhd.learn.neural.layers": "fully_connected",
    "rvhd.learn.ngrams": "classify_texts",
    "rvhd.rtl_model": "Cosimulation Design Mismatch cosimulate",
    "rvhd.rtl_model.gates.cacti": "",
    "rvhd.simulator": "CostOptions Host Machine Outcome Report load_program",
    "rvhd.simulator.bit_flips": "flip_bits",
    "rvhd.simulator.following": "Follower Viewer",
    "rvhd.simulator.records": "TRAPPED HOST_CALL",
    "rvhd.simulator.trace_writer": "write_trace",
    "rvhd.views.page": "Page profile run_page",
    "rvhd.views.pipeline": "PipelineDiagram",
    "rvhd.views.timeline": "Timeline",
    "rvhd.views.training_page": "training_page",
}
KEYWORDS = {
    "rvhd:Host": "arguments folder seed stdin stdout",
    "rvhd:Machine": "core costs engine host isa lanes",
    "rvhd:Machine.allocate": "off_chip",
    "rvhd:Machine.call": "max_instructions",
    "rvhd:Machine.prepare_call": "function",
    "rvhd:Machine.read": "count dtype where",
    "rvhd:Machine.run": "max_instructions",
    "rvhd:Machine.trace": "max_instructions",
    "rvhd:Machine.write": "where",
    "rvhd.learn:Hardware": "core costs isa kernel lanes scalar",
    "rvhd.learn:OnlineHDClassifier": "bits core dim epochs lanes random_state scalar",
    "rvhd.learn:OnlineHDClassifier.inference_report": "X",
    "rvhd.learn:OnlineHDClassifier.partial_fit": "X classes y",
    "rvhd.learn:Settings": "bandwidth bit_error_rate bits dim encoder epochs margin method "
    "patience rule seed share validation",
    "rvhd.learn:train": "curve",
    "rvhd.rtl_model:Design": "core isa lanes",
    "rvhd.simulator:CostOptions": "clock_mhz energy memory_bytes table unit",
    "rvhd.simulator:Outcome": "exit_code message reason",
    "rvhd.simulator.trace_writer:write_trace": "format functions machine stream window",
}


@pytest.mark.parametrize("path", NAMES)
def test_names_are_where_they_were(path):
    module = import_module(path)
    assert [name for name in NAMES[path].split() if not hasattr(module, name)] == []


@pytest.mark.parametrize("path", KEYWORDS)
def test_keywords_are_still_taken(path):
    assert set(KEYWORDS[path].split()) - signature(resolve_name(path)).parameters.keys() == set()
