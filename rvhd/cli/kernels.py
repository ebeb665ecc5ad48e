"""`rvhd kernels`: list, check and price the bundled kernels, and hand out their source."""

import sys
from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, option
from rvhd.cli.options.hardware import FOR_RUNNING, HardwareOptions
from rvhd.isa import InstructionSet


@options.command(
    "kernels",
    "kernels pooling batch_norm --lanes 1024",
    "kernels softmax --show",
    "kernels softmax --copy mine",
    "kernels softmax --kernel mine/nn/softmax.s",
)
def command(
    names: tuple[str, ...] = argument(),
    listing: bool = option("--list", help="Only name the kernels and their files."),
    show: bool = option("--show", help="Print the source of the named kernels."),
    example: bool = option("--example", help="Run each file by itself and print its output."),
    folder: Path | None = option(
        "--copy",
        type=outputs.OutputFolder(),
        help="Copy the kernels, with the files that they include, into this folder.",
    ),
    seed: int = option("--seed", default=0, help="Seeds the inputs."),
    kernel: Path | None = options.kernel,
    isa: InstructionSet = options.extensions,
    hardware: HardwareOptions = FOR_RUNNING,
    json_file: Path | None = options.json_file,
) -> None:
    """Run the bundled kernels, check them against NumPy, and compare their costs.

    Without NAMES, all are run. Each runs in plain RV32IM and, where the hypervector unit helps,
    with Xhd. Exits 1 if a result differs from NumPy's.
    """
    from rvhd.learn import catalogue
    from rvhd.learn.guest import kernel_program
    from rvhd.text import printable, table

    if sum((listing, show, example, folder is not None, json_file is not None)) > 1:
        raise click.UsageError("give only one of --list, --show, --example, --copy and --json")
    if show and not names:
        raise click.UsageError("--show needs a kernel's name; --list gives them")
    if kernel and (len(names) != 1 or listing or show or folder):
        raise click.UsageError("--kernel runs in place of one kernel; name that one")
    chosen = catalogue.kernels(names)
    target = hardware.for_kernels(isa, kernel)
    if listing:
        click.echo(table([[k.name, k.file, k.summary] for k in chosen], left=(0, 1, 2)))
    elif show:
        click.echo("\n".join(k.source for k in chosen), nl=False)
    elif example:
        click.echo("\n".join(f"{k.file}\n{k.example(target)[0]}" for k in chosen), nl=False)
    elif folder:
        for path in catalogue.copy_sources(chosen, folder):
            click.echo(printable(str(path)))
    else:
        programs = [kernel_program(k.file, target) for k in chosen if json_file]
        with outputs.opened(*(path for program in programs for path in program.inputs)) as files:
            done = [result for k in chosen for result in catalogue.run_cases(k, target, seed)]
            if json_file:
                heading = {"format": catalogue.JSON_FORMAT, **catalogue.description(done)}
                results = heading | {"seed": seed, "cases": [result.to_json() for result in done]}
                outputs.write_json(files[json_file], results)
        outputs.report(catalogue.summarise(done))
        if any(result.matches_numpy is False for result in done):
            sys.exit(1)
