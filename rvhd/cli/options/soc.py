"""The options of `rvhd rtl --soc`, and the chip that they ask for."""

import zipfile
from dataclasses import replace
from pathlib import Path

import click

from rvhd.cli import outputs
from rvhd.cli.options import Group, Source, option
from rvhd.cli.options.hardware import HardwareOptions


class SocOptions(Group):
    files: tuple[str, ...] = option(
        "--soc",
        metavar="MODEL|PROGRAM",
        help="Write a whole chip that runs this from reset, with its memory, a timer and a UART. "
        "Repeat it for more source files. --lanes is then 32 by default, and --memory all of the "
        "chip's memory.",
    )
    clock_mhz: float | None = option(
        "--clock", metavar="MHZ", help="The clock that the chip will be given.  [default: 25]"
    )
    baud: int | None = option(
        "--baud",
        type=click.IntRange(1),
        metavar="N",
        help="The chip's serial rate.  [default: 115200]",
    )

    def write(self, output: Path, hardware: HardwareOptions, source: Source) -> None:
        from rvhd.rtl_model.soc import DEFAULT_BAUD, Soc

        system, baud = hardware.to_build(source.isa), self.baud or DEFAULT_BAUD
        if self.clock_mhz is not None:
            system = replace(system, clock_mhz=self.clock_mhz)
        inputs = [*self.files]
        if any(_is_model(Path(file)) for file in self.files):
            from rvhd.learn import Model

            if self.files[1:]:
                raise click.UsageError("--soc takes one model, or the files of one program")
            soc = Soc.for_model(Model.load(self.files[0]), system, baud)
        else:
            program = source.load(*self.files, system=system)
            soc = Soc.of(program, system, baud)
            inputs += program.inputs
        with outputs.opened(*inputs, output=outputs.STDOUT) as files:
            files[output].write(soc.verilog().encode())
        click.echo(soc.summary, err=True)


def _is_model(path: Path) -> bool:
    return path.suffix.lower() in (".rvhd", ".npz") or (path.is_file() and zipfile.is_zipfile(path))
