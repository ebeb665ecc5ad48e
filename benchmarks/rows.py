"""The comparisons. Each yields its results as they come, and its docstring is its heading."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.huge import huge_source
from benchmarks.measure import Absent, Bench, Command, Result, Run, require_same
from benchmarks.programs import GCC, TARGET, Workload, compiler_output, executable

Results = Iterator[Result]
ROWS: dict[str, Callable[[Bench], Results]] = {}
_DRIVERS = Path(__file__).parent / "drivers"
_MATVEC = Path(__file__).parents[1] / "kernels" / "matvec.s"
#: Labels and skipped instructions do not run.
_LINES_FOR_A_MILLION = 1_085_000
#: Shares of a workload's length that take each slower peer a few seconds.
_SPIKE_SHARE = 0.1
_UNICORN_SHARE = 0.25
_TRACE_SHARE = 0.001
_TOGGLES_SHARE = 0.05


def row(compare: Callable[[Bench], Results]) -> Callable[[Bench], Results]:
    ROWS[compare.__name__] = compare
    return compare


@row
def warm(bench: Bench) -> Results:
    """Long programs, with the code cache warm"""
    yield from _against_qemu(bench, bench.warm, each=1.2, mean=2.4)


@row
def cold(bench: Bench) -> Results:
    """Long programs, never seen before"""

    def cache_with_interpreter() -> Path:
        cache, program = bench.empty_cache(), bench.scratch / "nothing.s"
        program.write_text("nop\n")
        bench.once([bench.tool("rvhd"), "run", program], cache)
        return cache

    def first_run(command: Command) -> Run:
        return bench.best(command, cache_with_interpreter)

    yield from _against_qemu(bench, first_run, each=0.8, mean=2)


@row
def interpreter(bench: Bench) -> Results:
    """The interpreter alone"""

    def pair(workload: Workload) -> tuple[Run, Run]:
        program: Command = [
            executable(workload, "tohost"),
            workload.scaled(bench.scale * _SPIKE_SHARE),
        ]
        theirs = bench.best([*bench.spike(), *program])
        return bench.warm([bench.tool("rvhd"), "run", "--engine", "interpreter", *program]), theirs

    yield from _over_workloads(bench, "Spike", pair, None, 2)


@row
def compressed(bench: Bench) -> Results:
    """Long programs built with -march=rv32imac, with the code cache warm"""

    def pair(workload: Workload) -> tuple[Run, Run]:
        command: Command = [bench.tool("rvhd"), "run"]
        rounds = workload.scaled(bench.scale)
        # Debian's picolibc has compressed code only in the library that also has atomics.
        ours = bench.warm([*command, executable(workload._replace(march="rv32imac")), rounds])
        return ours, bench.warm([*command, executable(workload), rounds])

    yield from _over_workloads(bench, "rv32im", pair, 0.8, 0.8)


@row
def caches(bench: Bench) -> Results:
    """From flash, with both caches in front of all memory, against Spike without any"""
    yield from _against_spike(bench, "--system", "cached", "--wait-states", "1")


@row
def flash(bench: Bench) -> Results:
    """From flash without a cache, where every word waits"""
    yield from _against_spike(bench, "--system", "flash")


@row
def cores(bench: Bench) -> Results:
    """Long programs on the other makers' cores, with the code cache warm"""
    command: Command = [bench.tool("rvhd"), "run"]
    for core in ("ibex", "cv32e40p", "picorv32"):

        def pair(workload: Workload, core: str = core) -> tuple[Run, Run]:
            program: Command = [executable(workload), workload.scaled(bench.scale)]
            ours = bench.warm([*command, "--core", core, *program])
            return ours, bench.warm([*command, *program])

        for result in _over_workloads(bench, "pipeline", pair, 0.8, 0.8):
            yield result._replace(name=f"{core}: {result.name}")


@row
def check(bench: Bench) -> Results:
    """With --check, on a tenth of the length. 10 ns an instruction is 100 MIPS"""
    yield from _per_instruction(bench, ["--check"], _SPIKE_SHARE, target=10)


@row
def toggles(bench: Bench) -> Results:
    """With --energy data, on a twentieth of the length. 3.33 ns an instruction is 300 MIPS"""
    yield from _per_instruction(bench, ["--energy", "data"], _TOGGLES_SHARE, target=3.33)


@row
def sampling(bench: Bench) -> Results:
    """What the default sampling of toggles adds to long programs, with the code cache warm"""

    def pair(workload: Workload) -> tuple[Run, Run]:
        command: Command = [bench.tool("rvhd"), "run"]
        program: Command = [executable(workload), workload.scaled(bench.scale)]
        ours = bench.warm([*command, *program])
        return ours, bench.warm([*command, "--energy", "counts", *program])

    yield from _over_workloads(bench, "--energy counts", pair, None, None)


@row
def trace(bench: Bench) -> Results:
    """Tracing the first workload to a file"""
    workload, log = bench.workloads[0], bench.scratch / "trace.log"
    elf, rounds = executable(workload, "tohost"), workload.scaled(bench.scale * _TRACE_SHARE)
    theirs = bench.best([*bench.spike(), "--log-commits", f"--log={log}", elf, rounds])
    run: Command = [bench.tool("rvhd"), "run", "--trace-format"]
    ours = {}
    for style, goal in (("spike", 2), ("text", 1)):
        ours[style] = bench.warm([*run, style, "--trace-file", log, elf, rounds])
        log.unlink()
        require_same(workload.name, ours[style], theirs)
        yield Result(f"{style} format", "s", ours[style].seconds, "Spike", theirs.seconds, goal)
    longer = bench.once([*run, "spike", "--trace-file", os.devnull, elf, str(4 * int(rounds))])
    short = ours["spike"].megabytes
    yield Result("memory, 4 times as long", "MB", longer.megabytes, "the short one", short, 0.9)


@row
def startup(bench: Bench) -> Results:
    """rvhd run kernels/matvec.s"""
    command: Command = [bench.tool("rvhd"), "run", _MATVEC]
    usual = bench.warm(command)
    yield Result("time", "s", usual.seconds, "target", 0.08, 1)
    first = bench.best(command, bench.empty_cache)
    yield Result("time, first run ever", "s", first.seconds, "target", 2, 1)
    yield Result("memory", "MB", usual.megabytes, "target", 200, 1)
    yield Result("memory, first run ever", "MB", first.megabytes, "target", 200, 1)


@row
def train(bench: Bench) -> Results:
    """OnlineHD at D=4096, one pass and 20 more"""
    if bench.data is None:
        raise Absent("a data set: give ISOLET as --data isolet.npz")
    results = bench.scratch / "train.json"
    command: Command = [bench.tool("rvhd"), "train", bench.data, "--dim", "4096", "--epochs", "20"]
    unchecked: Command = [*command, "--no-check", "--json", results]
    bench.once(unchecked)
    yield Result(
        "whole run with the NumPy check", "s", bench.best(command).seconds, "target", 10, 1
    )
    peer: Command = [bench.python_with("onlinehd"), _DRIVERS / "fit_onlinehd.py", bench.data]
    whole, ours, theirs = [], [], []
    for _ in range(bench.repeat):
        whole.append(bench.once([*command, "--no-check"]).seconds)
        bench.once(unchecked)
        ours.append(json.loads(results.read_text())["simulation_seconds"])
        theirs.append(float(bench.once(peer).output))
    yield Result("whole run without the check", "s", min(whole), "onlinehd", min(theirs), 2)
    yield Result("simulation_seconds", "s", min(ours), "onlinehd", min(theirs), 1)


@row
def hypervectors(bench: Bench) -> Results:
    """The examples of rvhd.hd: Python's share of the time, and the mean error over five seeds"""
    arguments: Command = [bench.scratch, "5"]
    ours = json.loads(bench.once([sys.executable, _DRIVERS / "time_hd.py", *arguments]).output)
    for name, result in ours.items():
        yield Result(f"{name}: Python", "%", 100 * result["python"], "target", 50, 1)
    peer: Command = [bench.python_with("torchhd"), _DRIVERS / "fit_torchhd.py", *arguments]
    for name, accuracies in json.loads(bench.once(peer).output).items():
        our_error, their_error = (
            100 - 100 * fmean(a) for a in (ours[name]["accuracies"], accuracies)
        )
        within_a_point = round(their_error / (their_error + 1), 2)  # seeds differ by half a point
        yield Result(f"{name}: error", "%", our_error, "torch-hd", their_error, within_a_point)


@row
def assemble(bench: Bench) -> Results:
    """Assembling compiler output, for each 100,000 lines"""
    bench.tool(GCC)

    def seconds(assembler: Command, doubled: bool) -> float:
        source = compiler_output(doubled)
        run = bench.warm([*assembler, source, "-o", bench.scratch / "assembled"])
        return run.seconds * 100_000 / source.read_bytes().count(b"\n")

    half, whole = (seconds([bench.tool("rvhd"), "asm"], doubled) for doubled in (False, True))
    yield Result("time", "s", whole, "target", 2, 1)
    yield Result("growth", "s", whole, "half the input", half, 0.9)
    gnu = seconds([bench.tool("riscv64-unknown-elf-as"), *TARGET], doubled=True)
    yield Result("time", "s", whole, "GNU as", gnu)


@row
def huge(bench: Bench) -> Results:
    """A million instructions, each run once, from an ELF file"""
    source, elf = bench.scratch / "huge.s", bench.scratch / "huge.elf"
    source.write_text(huge_source(_LINES_FOR_A_MILLION))
    for march in ("rv32im", "rv32imc"):
        target = [f"-march={march}", "-mabi=ilp32", "-mno-relax", "-nostdlib"]
        bench.once([bench.tool(GCC), *target, source, "-o", elf])
        run = bench.warm([bench.tool("rvhd"), "run", elf])
        yield Result(f"{march}: time", "s", run.seconds, "target", 1, 1)
        yield Result(f"{march}: memory", "MB", run.megabytes, "target", 400, 1)


@row
def huge_reports(bench: Bench) -> Results:
    """A million lines of source, with --by line --json --html"""
    source = bench.scratch / "huge.s"
    files: Command = ["--json", source.with_suffix(".json"), "--html", source.with_suffix(".html")]
    command: Command = [bench.tool("rvhd"), "run", source, "--by", "line", *files]
    source.write_text(huge_source(1000))
    bench.once(command)  # fills the code cache
    source.write_text(huge_source(1_000_000))
    run = bench.best(command)
    yield Result("time", "s", run.seconds, "target", 10, 1)
    yield Result("memory", "MB", run.megabytes, "target", 1000, 1)


@row
def calls(bench: Bench) -> Results:
    """Crossing between Python and the guest"""
    ours = json.loads(bench.warm([sys.executable, _DRIVERS / "cross_rvhd.py"]).output)
    for name, microseconds in ours.items():
        yield Result(name, "µs", microseconds, "target", 20 if name == "kernel call" else 5, 1)
    peer: Command = [bench.python_with("unicorn"), _DRIVERS / "cross_unicorn.py"]
    for name, microseconds in json.loads(bench.best(peer).output).items():
        yield Result(name, "µs", ours[name], "Unicorn", microseconds)


@row
def unicorn(bench: Bench) -> Results:
    """A quarter of the length, with the code cache warm"""
    peer: Command = [bench.python_with("unicorn"), _DRIVERS / "run_unicorn.py"]

    def pair(workload: Workload) -> tuple[Run, Run]:
        program: Command = [executable(workload), workload.scaled(bench.scale * _UNICORN_SHARE)]
        return bench.warm([bench.tool("rvhd"), "run", *program]), bench.best([*peer, *program])

    yield from _over_workloads(bench, "Unicorn", pair, None, None)


@row
def riscemu(bench: Bench) -> Results:
    """A loop of a million instructions, from source"""
    source = Path(__file__).parent / "workloads" / "count.s"
    theirs = bench.best([bench.tool("riscemu"), source])
    ours = bench.warm([bench.tool("rvhd"), "run", source])
    require_same(source.name, ours, theirs)
    yield Result(source.name, "s", ours.seconds, "riscemu", theirs.seconds)


def _per_instruction(bench: Bench, options: Command, share: float, target: float) -> Results:
    bench.tool(GCC)
    report = bench.scratch / "report.json"
    command: Command = [bench.tool("rvhd"), "run", *options]
    times = []
    for workload in bench.workloads:
        program: Command = [executable(workload), workload.scaled(bench.scale * share)]
        run = bench.warm([*command, "--json", report, *program])
        times.append(run.seconds * 1e9 / json.loads(report.read_text())["instructions"])
        yield Result(workload.name, "ns", times[-1], "target", target, 1)
    yield Result("geometric mean", "ns", geometric_mean(times), "target", target, 1)


def _against_qemu(
    bench: Bench, time: Callable[[Command], Run], each: float | None, mean: float
) -> Results:
    def pair(workload: Workload) -> tuple[Run, Run]:
        program: Command = [
            executable(workload, stripped=bench.stripped),
            workload.scaled(bench.scale),
        ]
        theirs = bench.best([bench.tool("qemu-riscv32"), *program])
        return time([bench.tool("rvhd"), "run", *program]), theirs

    yield from _over_workloads(bench, "QEMU", pair, each, mean)


def _against_spike(bench: Bench, *options: str) -> Results:
    def pair(workload: Workload) -> tuple[Run, Run]:
        program: Command = [
            executable(workload, "tohost"),
            workload.scaled(bench.scale * _SPIKE_SHARE),
        ]
        theirs = bench.best([*bench.spike(), *program])
        return bench.warm([bench.tool("rvhd"), "run", *options, *program]), theirs

    yield from _over_workloads(bench, "Spike", pair, 1, 1)


def _over_workloads(
    bench: Bench,
    peer: str,
    pair: Callable[[Workload], tuple[Run, Run]],
    each: float | None,
    mean: float | None,
) -> Results:
    """Every workload against the goal `each`, and then their geometric mean against `mean`."""
    bench.tool(GCC)
    groups: dict[str, list[Result]] = {"geometric mean": [], "held out only": []}
    for workload in bench.workloads:
        ours, theirs = pair(workload)
        require_same(workload.name, ours, theirs)
        name = f"{workload.name} (held out)" if workload.held_out else workload.name
        result = Result(name, "s", ours.seconds, peer, theirs.seconds, each)
        groups["geometric mean"].append(result)
        if workload.held_out:
            groups["held out only"].append(result)
        yield result
    for name, results in groups.items():
        if len(results) > 1:
            our_mean = geometric_mean(result.ours for result in results)
            their_mean = geometric_mean(result.theirs for result in results)
            yield Result(name, "s", our_mean, peer, their_mean, mean)
