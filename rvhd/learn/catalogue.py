"""The bundled kernels: finding them, checking and pricing them, and copying out their source.

Every .s file in kernels/ and kernels/nn/ is one. `catalogue_cases` gives it work to do and the
answer that NumPy expects; a kernel with no case there is priced on its own example.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rvhd.costs.summary import describe
from rvhd.errors import RvhdError
from rvhd.files import write_all
from rvhd.flow import instructions_in
from rvhd.learn.guest import kernel_path, kernel_program, new_machine
from rvhd.learn.result import costs_of
from rvhd.learn.settings import Hardware, whole_number
from rvhd.simulator import Host, Report
from rvhd.system.system import needs_unit
from rvhd.text import energy, table

JSON_FORMAT = 1
_FOLDERS = ("", "nn")
#: `name_scalar.s` is `name.s` with SCALAR defined, not a kernel of its own.
_TWIN = "_scalar"


@dataclass(frozen=True)
class BundledKernel:
    name: str
    #: Its path within kernels/.
    file: str

    @property
    def source(self) -> str:
        return kernel_path(self.file).read_text(encoding="utf-8")

    @property
    def summary(self) -> str:
        """The words that open the file."""
        opening = self.source.partition("\n")[0].removeprefix("#").strip()
        return opening.partition(":")[0].partition(". ")[0].removesuffix(".")

    def example(self, hardware: Hardware) -> tuple[str, Report]:
        """Run the file by itself: what it prints, and what that costs."""
        output = io.BytesIO()
        machine = new_machine(self.file, hardware, host=Host(stdout=output))
        if (outcome := machine.run()).exit_code:
            raise RvhdError(outcome.message or f"{self.file}: exits with {outcome.exit_code}")
        return output.getvalue().decode(), machine.report()


@dataclass(frozen=True, eq=False)
class CaseResult:
    """One case of one kernel. A version that the kernel lacks has no report."""

    kernel: str
    case: str
    #: Whether every version does, or None where there is no reference.
    matches_numpy: bool | None
    #: The largest distance of any result from its floating-point counterpart.
    float_error: float | None
    scalar: Report | None
    xhd: Report | None

    def to_json(self) -> dict[str, Any]:
        reports = {"scalar": self.scalar, "xhd": self.xhd}
        return vars(self) | {name: costs_of(each) for name, each in reports.items() if each}


def kernels(names: Iterable[str] = ()) -> list[BundledKernel]:
    """Those named, as `softmax` or `nn/softmax.s`, or else all."""
    root = kernel_path("")
    paths = [path for folder in _FOLDERS for path in sorted((root / folder).glob("*.s"))]
    known = {
        path.stem: BundledKernel(path.stem, path.relative_to(root).as_posix())
        for path in paths
        if not path.stem.endswith(_TWIN)
    }
    stems = {Path(name).stem.lower().replace("-", "_").removesuffix(_TWIN): name for name in names}
    for stem, name in stems.items():
        if stem not in known:
            raise RvhdError(f"there is no kernel {name!r}; the kernels are {', '.join(known)}")
    return [known[stem] for stem in stems or known]


def run_cases(
    kernel: BundledKernel, hardware: Hardware | None = None, seed: int = 0
) -> Iterator[CaseResult]:
    """Run each case, on inputs drawn from `seed`, with the hypervector unit and without."""
    from rvhd.learn.catalogue_cases import CASES

    hardware = hardware or Hardware()
    versions = [hardware] if hardware.scalar else [replace(hardware, scalar=True), hardware]
    if any(map(needs_unit, instructions_in(kernel_program(kernel.file, versions[0])))):
        del versions[0]
    if not versions:
        yield CaseResult(kernel.name, "needs the hypervector unit", None, None, None, None)
        return
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**64 - 1))
    if kernel.name not in CASES:
        reports = [kernel.example(version)[1] for version in versions]
        yield CaseResult(kernel.name, "its own example", None, None, *_by_version(reports))
        return
    for case in CASES[kernel.name](random):
        results = [case.run(version) for version in versions]
        matches = all(np.array_equal(result.values, case.expected) for result in results)
        error = None
        if case.real is not None:
            error = max(float(abs(r.values / 2**case.point - case.real).max()) for r in results)
        reports = [result.report for result in results]
        yield CaseResult(kernel.name, case.title, matches, error, *_by_version(reports))


def _by_version(reports: list[Report]) -> tuple[Report | None, Report | None]:
    """What ran decides the column. A kernel with no use for the unit is priced without it."""
    with_xhd = [r for r in reports if any(name.startswith("hv.") for name in r.by_instruction)]
    return next((r for r in reports if r not in with_xhd), None), next(iter(with_xhd), None)


def copy_sources(chosen: Iterable[BundledKernel], folder: str | Path) -> list[Path]:
    """Copy the kernels and all that they include. A file that differs is never overwritten."""
    root = kernel_path("").resolve()
    programs = [
        kernel_program(kernel.file, Hardware(scalar=scalar))
        for kernel in chosen
        for scalar in (False, True)
    ]
    sources = sorted({Path(name).resolve() for program in programs for name in program.inputs})
    copies = {Path(folder, source.relative_to(root)): source.read_bytes() for source in sources}
    try:
        for target, text in copies.items():
            if target.exists() and target.read_bytes() != text:
                raise RvhdError(f"{target}: exists and differs; choose another folder")
        for target in copies:
            target.parent.mkdir(parents=True, exist_ok=True)
        write_all({target: text for target, text in copies.items() if not target.exists()}, ())
    except OSError as error:
        raise RvhdError(f"{error.filename}: cannot write: {error.strerror}") from error
    return list(copies)


def description(done: list[CaseResult]) -> dict[str, object]:
    """What was priced: the system with the unit, if any kernel ran on it."""
    reports = [result.xhd for result in done] + [result.scalar for result in done]
    if not any(reports):
        raise RvhdError(f"{done[0].kernel} needs the hypervector unit, which this system lacks")
    return next(filter(None, reports)).description


def summarise(done: list[CaseResult]) -> str:
    rows = [
        ["", "", "", "float", "RV32IM", "Xhd", "", "RV32IM", "Xhd"],
        ["kernel", "case", "NumPy", "error", "cycles", "cycles", "ratio", "energy", "energy"],
    ]
    for result, before in zip(done, [None, *done], strict=False):
        scalar, xhd = result.scalar, result.xhd
        rows.append(
            [
                "" if before and before.kernel == result.kernel else result.kernel,
                result.case,
                {True: "same", False: "FAILED", None: "-"}[result.matches_numpy],
                "-" if result.float_error is None else f"{result.float_error:.2g}",
                *(f"{report.cycles:,}" if report else "-" for report in (scalar, xhd)),
                f"{scalar.cycles / xhd.cycles:.1f}x" if scalar and xhd else "-",
                *(energy(report.energy_pj) if report else "-" for report in (scalar, xhd)),
            ]
        )
    return f"{table(rows, left=(0, 1, 2))}\n\n{describe(description(done))}"
