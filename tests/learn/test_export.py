import io
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.assembler import elf_bytes
from rvhd.cli import main
from rvhd.learn import Model, load_samples
from rvhd.learn.export import export_program
from rvhd.learn.guest import kernel_path
from rvhd.program import Program, Segment
from rvhd.simulator import Host, Machine

MODELS = Path(__file__).parent / "models"
PROBE = MODELS / "probe.csv"
TRAINING = re.compile("train|learn|update|refresh|bundle|draw|reset|narrow|keep|gradient|example")


def load(name):
    model = Model.load(MODELS / name)
    x = load_samples(PROBE, model.schema).x
    return model, x, model.predict(x).labels.tolist()


def run(program, given=b""):
    printed = io.BytesIO()
    machine = Machine(program, host=Host(stdin=io.BytesIO(given), stdout=printed))
    return machine.run().exit_code, printed.getvalue().decode().split(), machine


def rvhd(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome


@pytest.mark.parametrize("name", sorted(path.name for path in MODELS.glob("*.rvhd")))
def test_the_program_prints_what_the_model_predicts(name):
    model, x, expected = load(name)
    status, printed, machine = run(export_program(model, x))
    assert (status, printed) == (0, expected)
    assert model.classes[machine.read("predictions", np.int32, len(x))].tolist() == expected
    functions = [symbol.name for symbol in machine.program.symbols if symbol.kind == "function"]
    assert not [name for name in functions if TRAINING.search(name)]
    image = elf_bytes(machine.program)
    assert not re.search(rb"\.debug|\.inc\b|kernels/|" + re.escape(bytes(Path.cwd())), image)


@pytest.mark.parametrize("name", ["hadamard-4.rvhd", "mlp.rvhd"])
def test_plain_rv32im_with_rows_from_standard_input(name):
    model, x, expected = load(name)
    program, rows = export_program(model, scalar=True), model.rows(x[:20]).tobytes()
    status, printed, machine = run(program, rows)
    assert (status, printed) == (0, expected[:20])
    assert not any(name.startswith("hv.") for name in machine.report().by_instruction)
    assert run(program, rows[:-1])[:2] == (1, expected[:19])


def test_a_kernel_of_ones_own_may_have_functions_that_are_hard_to_drop(tmp_path):
    model, x, expected = load("hadamard-1.rvhd")
    unused = ".text\nfunction f\n1: beqz a0, 2f\n2: print_text f\nbnez a1, 2b\nret\nend f\n"
    (tmp_path / "mine.s").write_text(kernel_path("onlinehd.s").read_text() + unused)
    assert run(export_program(model, x[:9], kernel=tmp_path / "mine.s"))[1] == expected[:9]


def test_a_memory_image_runs_from_its_first_word(tmp_path):
    for name in ("m.hex", "m.bin"):
        rvhd("export", MODELS / "hadamard-8.rvhd", PROBE, "-o", tmp_path / name)
    image = (tmp_path / "m.bin").read_bytes()
    words = [int(line, 16) for line in (tmp_path / "m.hex").read_text().split()]
    assert np.array(words, "<u4").tobytes() == image
    program = Program("image", [Segment(0x10000, image, len(image), True)], 0x10000)
    assert run(program)[1] == load("hadamard-8.rvhd")[2]


@pytest.mark.parametrize("name", ["hadamard-8.rvhd", "mlp.rvhd"])
def test_it_runs_on_the_rtl(tmp_path, tool, name):
    tool("verilator")
    rvhd("export", MODELS / name, PROBE, "--rows", 8, "-o", tmp_path / "m.elf")
    outcome = rvhd("cosim", tmp_path / "m.elf", "--lanes", 32)
    assert outcome.stdout.split() == load(name)[2][:8]
    assert "The simulator and the RTL agree" in outcome.stderr


def test_it_passes_the_verilog_test_bench(tmp_path, monkeypatch, tool):
    monkeypatch.chdir(tmp_path)
    rvhd("export", MODELS / "hadamard-1.rvhd", PROBE, "--rows", 1, "-o", "m.elf")
    rvhd("rtl", "--lanes", 32, "--program", "m.elf", "-o", "core.v", "--testbench", "bench.v")
    subprocess.run([tool("iverilog"), "-o", "bench", "core.v", "bench.v"], check=True)
    bench = subprocess.run([tool("vvp"), "-n", "bench"], capture_output=True, text=True)
    assert bench.stdout.split() == load("hadamard-1.rvhd")[2][:1]
    assert bench.stderr.startswith("PASS")
