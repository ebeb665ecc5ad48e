import io
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from rvhd.cli import options
from rvhd.errors import RvhdError
from rvhd.files import replacing

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(
    epilog="Example: rvhd rtl --core single --tailor kernels/matvec.s -o core.v --testbench bench.v"
)
@click.option("-o", "--output", type=_FILE, help="Where the Verilog goes.  [default: stdout]")
@click.option(
    "--core", type=click.Choice(["single", "pipeline"]), default="pipeline", show_default=True
)
@options.lanes
@click.option(
    "--tailor",
    "tailored",
    multiple=True,
    metavar="PROGRAM",
    help="Build only the instructions that this program has. Repeat it for more source files.",
)
@click.option("--testbench", type=_FILE, help="Also write a self-checking test bench here.")
@click.option(
    "--program",
    "tested",
    multiple=True,
    metavar="PROGRAM",
    help="What the test bench runs.  [default: that of --tailor]",
)
@click.option(
    "--max-instructions",
    type=click.IntRange(min=1),
    default=100_000,
    show_default=True,
    metavar="N",
    help="The test bench checks at most so many.",
)
@click.option(
    "--retirement-port/--no-retirement-port",
    default=True,
    help="The port that reports each instruction. Leave it out to measure area.",
)
@options.extensions
@options.source_options
def command(
    output: Path | None,
    core: str,
    lanes: int,
    tailored: tuple[str, ...],
    testbench: Path | None,
    tested: tuple[str, ...],
    max_instructions: int,
    retirement_port: bool,
    **source: Any,
) -> None:
    """Write a core as Verilog. The file opens with a table of its ports."""
    from rvhd.rtl_model import Design, tailor
    from rvhd.simulator import Host, Machine, load_program

    if testbench and not (tested or tailored):
        raise click.UsageError("--testbench needs a program: give --program or --tailor")
    if tested and not testbench:
        raise click.UsageError("--program is for the test bench: give --testbench FILE too")
    if testbench and output and testbench.resolve() == output.resolve():
        raise RvhdError(f"{output}: the core and the test bench need a file each")
    programs = {paths: load_program(*paths, **source) for paths in {tailored, tested} if paths}
    isa = source["isa"]
    inputs = [*isa.inputs, *(path for program in programs.values() for path in program.inputs)]
    built = tailor(programs[tailored], isa) if tailored else isa
    design = Design(core, lanes, built, retirement_port)

    with ExitStack() as stack:
        if testbench:
            from rvhd.rtl_model import bench_verilog

            stream = stack.enter_context(replacing(testbench, inputs))
            host = Host(stdout=io.BytesIO(), stderr=io.BytesIO())
            machine = Machine(
                programs[tested or tailored], core=core, lanes=lanes, isa=isa, host=host
            )
            stream.write(bench_verilog(machine, design, max_instructions).encode())
            if machine.outcome and machine.outcome.message:
                click.echo(f"The test bench ends here:\n{machine.outcome.message}", err=True)
        if output:
            stack.enter_context(replacing(output, inputs)).write(design.verilog().encode())
        else:
            click.echo(design.verilog(), nl=False)
