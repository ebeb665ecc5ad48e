"""A model and its kernel as one program, which needs nothing else to run on a core.

The source in kernels/export is assembled with room for the model, and the model's bytes are then
put there. So no label is ever read as assembly. A first pass finds the functions that inference
never reaches, and a second leaves them out.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rvhd.assembler import AssemblyError, assemble_text
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.march import March
from rvhd.learn.data.spans import Spans
from rvhd.learn.guest import kernel_path, padded
from rvhd.learn.model import Model
from rvhd.learn.pool import aligned
from rvhd.learn.reachability import unreachable_functions
from rvhd.learn.sequences.settings import MAX_NGRAM
from rvhd.learn.serial_tables import TEXT_BYTES, longest_line, serial_tables
from rvhd.learn.settings import Hardware
from rvhd.program import Program, Segment
from rvhd.system import System
from rvhd.system.devices import VIRT, VIRT_RAM
from rvhd.text import printable

MAX_IMAGE_BYTES = 250 << 20


def export_program(
    model: Model,
    x: ArrayLike | Spans | None = None,
    *,
    scalar: bool = False,
    isa: InstructionSet = STANDARD_ISA,
    kernel: str | Path | None = None,
    scratch: bool = True,
    march: str | March | None = None,
    uart: System | None = None,
) -> Program:
    """A program that prints the label of each row of `x`.

    Without `x` it reads rows from standard input, as `model.rows(x).tobytes()` gives them.
    `kernel` is a copy of kernels/onlinehd.s to build in, which may use the instructions of `isa`.
    Without `scratch` the program uses no scratch memory, so that it can be `flattened`.

    With `uart` it needs no host, and answers lines of CSV from the UART of that system. One that
    leaves its devices open has those of `virt`.
    """
    if uart and x is not None:
        raise RvhdError("a program that reads rows from the UART holds none of its own")
    part = model.classifier.image(Hardware(scalar=scalar, isa=isa, kernel=kernel))
    sample_defines, sample_contents = _samples(model, x)
    ending = "\r\n\0" if uart else "\n\0"
    labels = [f"{printable(str(label))}{ending}".encode() for label in model.classes.tolist()]
    offsets = [0, *accumulate(map(len, labels))]
    contents = {
        **part.contents,
        **sample_contents,
        "labels": b"".join(labels),
        "label_offsets": np.array(offsets[:-1], "<u4").tobytes(),
    }
    if (size := sum(map(len, contents.values()))) > MAX_IMAGE_BYTES:
        raise RvhdError(
            f"the model and its samples take {size >> 20:,} MiB, and an image holds at most "
            f"{MAX_IMAGE_BYTES >> 20}; export fewer samples"
        )
    defines: dict[str, int | str] = {
        **part.defines,
        **sample_defines,
        "LABELS": len(labels),
        "LABEL_BYTES": offsets[-1],
        "USES_SCRATCH": int(scratch and not uart),
    }
    if scalar:
        defines["SCALAR"] = 1
    origin = None
    if uart:
        tables = serial_tables(model)
        contents |= tables.contents
        if model.settings.KIND == "onlinehd":
            defines["COMPACT"] = 1
        defines |= tables.defines | _device_addresses(uart)
        origin = uart.ram_start or VIRT_RAM
    path = kernel_path(part.source)
    source, folders = path.read_text("utf-8"), [path.parent, kernel_path("")]
    if kernel:
        escaped = "".join(f"\\{byte:03o}" for byte in bytes(Path(kernel).absolute()))
        source = source.replace('"../onlinehd.s"', f'"{escaped}"')
        folders.append(Path(kernel).parent)
    assemble = partial(
        assemble_text, source, str(path), include_dirs=folders, isa=isa, march=march, origin=origin
    )
    program = assemble(defines=defines)
    unused = {f"UNUSED_{name}": 1 for name in unreachable_functions(program, isa)}
    try:
        program = assemble(defines=defines | unused)
    except AssemblyError:  # a user's function that changes sections cannot be left out whole
        if not kernel:
            raise
    return _stripped(_filled(program, contents))


def flattened(program: Program) -> Program:
    """With one segment from the lowest address to the highest, as a memory would be loaded."""
    start = min(segment.address for segment in program.segments)
    image = bytearray(max(segment.address + segment.size for segment in program.segments) - start)
    for address, data, _, _ in program.segments:
        image[address - start : address - start + len(data)] = data
    return Program(program.name, [Segment(start, bytes(image), len(image), True)], start)


def _samples(model: Model, x: ArrayLike | Spans | None) -> tuple[dict[str, int], dict[str, bytes]]:
    """The defines that describe a sample, and what the image holds of those in `x`."""
    defines: dict[str, int] = {}
    contents: dict[str, bytes] = {}
    if window := model.schema.window:
        defines = {"WINDOW_STEP": window.step}
        size = window.length * len(model.fill)
    elif model.schema.having("text"):
        defines = {"TEXT_BYTES": TEXT_BYTES}
        size = longest_line(model) * 3 // 2 + MAX_NGRAM  # a small letter may take a byte more
    else:
        size = model.rows(model.fill[None])[0].nbytes
    rows = () if x is None else model.rows(x)
    if isinstance(rows, Spans):
        spans = np.stack([rows.starts * rows.shape[1], rows.lengths], axis=1)
        values = rows.values[: (rows.starts + rows.lengths).max()]
        contents = {"samples": values.tobytes(), "spans": spans.astype("<u4").tobytes()}
    elif x is not None:
        contents = {"samples": padded(np.asarray(rows).view(np.int8)).tobytes()}
    defines |= {
        "SAMPLES": len(rows),
        "SAMPLES_BYTES": len(contents.get("samples", b"")),
        "SPANS": int("spans" in contents),
        "SAMPLE_BYTES": size,
        "ROW_STRIDE": aligned(size),
    }
    return defines, contents


def _device_addresses(system: System) -> dict[str, int]:
    devices = dict(VIRT if system.devices is None else system.devices)
    if "uart" not in devices:
        raise RvhdError("the system has no UART; add one to its [devices]")
    return {kind.upper(): devices[kind] for kind in ("uart", "finisher") if kind in devices}


def _stripped(program: Program) -> Program:
    """Without its source lines, which name this machine's folders, and the kernel's constants."""
    symbols = [s for s in program.symbols if s.kind != "constant" or s.is_global]
    return replace(program, name="model", symbols=symbols, read_lines=tuple)


def _filled(program: Program, contents: Mapping[str, bytes]) -> Program:
    segments = []
    for segment in program.segments:
        data = bytearray(segment.data)
        for name, part in contents.items():
            offset = program.symbol(name).address - segment.address
            if 0 <= offset < segment.size:
                data += bytes(max(0, offset - len(data)))
                data[offset : offset + len(part)] = part
        segments.append(segment._replace(data=bytes(data)))
    return replace(program, segments=segments)
