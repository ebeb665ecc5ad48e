"""Coprocessors from `rvhd rtl --interface`, beside the makers' own RTL of their cores."""

import struct
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.rtl_model.makers.sources import SOURCES, Sources

HERE = Path(__file__).parent
CV32E40X = Sources(
    "pythondata-cpu-cv32e40x",
    top="cv32e40x_core",
    clock="clk_i",
    reset="rst_ni",
    patterns=("rtl/include/*.sv", "rtl/if_*.sv", "rtl/*.sv", "bhv/cv32e40x_sim_clock_gate.sv"),
)


def rvhd(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("interface", "core", "simulated"),
    [("pcpi", SOURCES["picorv32"], "picorv32"), ("cv-x-if", CV32E40X, "pipeline")],
    ids=["pcpi", "cv-x-if"],
)
def test_a_c_program_prints_the_same_on_the_real_core(
    tool, tmp_path, monkeypatch, interface, core, simulated
):
    monkeypatch.chdir(tmp_path)
    names = ["extension.py"] if interface == "pcpi" else ["extension.py", "three_sources.py"]
    extensions = [f"--ext={HERE / name}" for name in names]
    Path("intrinsics.h").write_text(rvhd("isa", *extensions, "--format", "c-header").stdout)
    Path("link.ld").write_text("SECTIONS { .text 0x80000000 : { *(.text.start) *(.text*) } }")
    flags = (
        "-march=rv32im",
        "-mabi=ilp32",
        "-O2",
        "-nostdlib",
        "-I.",
        "-Tlink.ld",
        f"-D{simulated.upper()}",
    )
    run(tool("riscv64-unknown-elf-gcc"), *flags, HERE / "program.c", "-o", "p.elf")
    system = "--system", "virt", "--core", simulated
    expected = rvhd("run", "p.elf", *extensions, *system, "--quiet").stdout
    assert len(set(expected.splitlines())) == 25

    run(tool("riscv64-unknown-elf-objcopy"), "-O", "binary", "p.elf", "p.bin")
    words = struct.iter_unpack("<I", Path("p.bin").read_bytes().ljust(1 << 14, b"\0"))
    Path("image.hex").write_text("".join(f"{word:08x}\n" for (word,) in words))
    rvhd("rtl", *extensions, "--interface", interface, "--tailor", "p.elf", "-o", "unit.sv")
    system = HERE / f"{core.package.rpartition('-')[2]}_system.sv"
    options = "--cc", "--exe", "--build", "--top-module", "system", "--prefix", "Vsystem"
    options += "-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-BLKANDNBLK", f"-I{HERE}"
    options += "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0"
    run(tool("verilator"), *options, *core.files, "unit.sv", system, HERE / "main.cpp")
    assert run("obj_dir/Vsystem").startswith(expected)


@pytest.mark.parametrize(
    ("interface", "reasons"),
    [
        ("pcpi", ["PCPI cannot carry mac, which reads rd", "pick, which reads rs3"]),
        ("cv-x-if", ["CV-X-IF cannot carry mac, which reads rd", "tally, which may trap"]),
    ],
)
def test_what_a_port_cannot_carry_is_named(interface, reasons):
    zoo = HERE.parent / "extensions" / "zoo.py"
    message = rvhd("rtl", "--ext", zoo, "--interface", interface, status=1).stderr
    others = "lw.post, which loads", "loop, which jumps", "v.offset, which streams", "zoo.py:"
    assert all(reason in message for reason in (*reasons, *others)), message
    assert "rsubi, which" not in message


def test_a_coprocessor_needs_instructions():
    assert "give --ext" in rvhd("rtl", "--interface", "pcpi", status=1).stderr
