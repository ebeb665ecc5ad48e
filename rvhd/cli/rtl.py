"""`rvhd rtl`: a core as Verilog, with a test bench for it, or a whole chip."""

import io
from dataclasses import replace
from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import group, option
from rvhd.cli.options.hardware import FOR_RTL, HardwareOptions
from rvhd.cli.options.soc import SocOptions
from rvhd.system.sram import Footprint
from rvhd.system.toml_files import parse_size


@options.command(
    "rtl --core single --tailor kernels/matvec.s -o core.v --testbench bench.v",
    "rtl --soc flowers.rvhd --clock 25 --baud 115200 -o soc.v",
)
def command(
    output: Path | None = options.output(
        type=outputs.Output("verilog"), help="Where the Verilog goes.  [default: stdout]"
    ),
    hardware: HardwareOptions = FOR_RTL,
    soc: SocOptions = group(),
    tailored: tuple[str, ...] = options.tailored,
    interface: str | None = option(
        "--interface",
        type=click.Choice(["pcpi", "cv-x-if"], case_sensitive=False),
        help="Write only your own instructions, as a coprocessor for PicoRV32 or CV32E40X.",
    ),
    testbench: Path | None = option(
        "--testbench",
        type=outputs.Output("verilog"),
        help="Also write a self-checking test bench here.",
    ),
    banks: Path | None = option(
        "--banks",
        type=outputs.Output("verilog"),
        help="Also write the bank decoder and read multiplexer of an SRAM of --memory here.",
    ),
    bank_bytes: int | None = option(
        "--bank-size",
        type=parse_size,
        metavar="SIZE",
        help="The size of one of those banks.  [default: as in the SRAM that is priced]",
    ),
    tested: tuple[str, ...] = option(
        "--program",
        metavar="PROGRAM",
        help="What the test bench runs.  [default: that of --tailor]",
    ),
    max_instructions: int = options.max_instructions(
        type=click.IntRange(1, 1 << 61),
        default=100_000,
        help="The test bench checks at most N instructions.",
    ),
    retirement_port: bool = option(
        "--retirement-port/--no-retirement-port",
        default=True,
        show_default=False,
        help="The port that reports each instruction. Leave it out to measure area.",
    ),
    source: options.Source = group(),
) -> None:
    """Write a core, a coprocessor or a whole chip as Verilog.

    The file opens with a table of its ports.
    """
    from rvhd.rtl_model import Design, coprocessor_verilog, tailor
    from rvhd.simulator import Host

    output = output or outputs.STDOUT
    if soc.files:
        if tailored or interface or testbench or banks or tested:
            raise click.UsageError(
                "--soc writes a whole chip, whose core is tailored to its program, so it does not "
                "go with --tailor, --interface, --testbench, --program or --banks"
            )
        soc.write(output, hardware, source)
        return
    if soc.clock_mhz is not None or soc.baud:
        raise click.UsageError("--clock and --baud are for a whole chip: give --soc MODEL too")
    if testbench and not (tested or tailored):
        raise click.UsageError("--testbench needs a program: give --program or --tailor")
    if tested and not testbench:
        raise click.UsageError("--program is for the test bench: give --testbench FILE too")
    if interface and (testbench or banks):
        raise click.UsageError("--testbench and --banks are for a whole core, not for --interface")
    system = hardware.to_build(source.isa)
    programs = {paths: source.load(*paths, system=system) for paths in {tailored, tested} if paths}
    if tested:
        system = system.with_devices_for(programs[tested])
        system = replace(system, isa=system.for_program(programs[tested]).isa)
    inputs = [path for program in programs.values() for path in program.inputs]
    if interface:
        isa = system.isa
        if program := programs.get(tailored):
            isa = tailor(program, system.for_program(program).isa)
        with outputs.opened(*inputs, output=outputs.STDOUT) as files:
            files[output].write(coprocessor_verilog(isa, interface).encode())
        return
    design = Design.of(system, retirement_port, programs.get(tailored))

    with outputs.opened(*inputs, output=outputs.STDOUT) as files:
        if banks:
            from rvhd.rtl_model.modules.banks import banks_verilog

            if not system.memory_bytes:
                raise click.UsageError("--banks needs the SRAM's size: give --memory SIZE too")
            priced = system.memories(Footprint()).data
            bank_bytes = bank_bytes or priced.size // priced.banks
            latency = design.core_class.MEMORY_LATENCY
            text = banks_verilog(design.line_bits, system.memory_bytes, bank_bytes, latency)
            files[banks].write(text.encode())
        if testbench:
            from rvhd.rtl_model import bench_verilog

            host = Host(stdout=io.BytesIO(), stderr=io.BytesIO())
            machine = hardware.machine(programs[tested or tailored], source.isa, host)
            files[testbench].write(bench_verilog(machine, design, max_instructions).encode())
            if machine.outcome and machine.outcome.message:
                click.echo(f"The test bench ends here:\n{machine.outcome.message}", err=True)
        files[output].write(design.verilog().encode())
