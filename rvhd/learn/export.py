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

from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.march import March
from rvhd.learn.guest import kernel_path, padded
from rvhd.learn.model import Model
from rvhd.learn.pool import aligned
from rvhd.learn.reachability import unreachable_functions
from rvhd.learn.serial_tables import serial_tables
from rvhd.learn.settings import Hardware
from rvhd.program import Program, Segment
from rvhd.system import System
from rvhd.system.devices import VIRT, VIRT_RAM
from rvhd.text import printable

MAX_IMAGE_BYTES = 250 << 20


def export_program(
    model: Model,
    x: ArrayLike | None = None,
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

    With `uart` it needs no host, and answers lines of CSV from the UART of that system, or else
    from that of `virt`.
    """
    if uart and x is not None:
        raise RvhdError("a program that reads rows from the UART holds none of its own")
    part = model.classifier.image(Hardware(scalar=scalar, isa=isa, kernel=kernel))
    rows = model.rows(model.fill[None] if x is None else x)
    row_bytes = rows[0].nbytes
    ending = "\r\n\0" if uart else "\n\0"
    labels = [f"{printable(str(label))}{ending}".encode() for label in model.classes.tolist()]
    offsets = [0, *accumulate(map(len, labels))]
    contents = part.contents | {
        "labels": b"".join(labels),
        "label_offsets": np.array(offsets[:-1], "<u4").tobytes(),
    }
    if x is not None:
        contents["samples"] = padded(rows.view(np.int8)).tobytes()
    if (size := sum(map(len, contents.values()))) > MAX_IMAGE_BYTES:
        raise RvhdError(
            f"the model and its samples take {size >> 20:,} MiB, and an image holds at most "
            f"{MAX_IMAGE_BYTES >> 20}; export fewer samples"
        )
    defines = part.defines | {
        "LABELS": len(labels),
        "LABEL_BYTES": offsets[-1],
        "SAMPLES": 0 if x is None else len(rows),
        "SAMPLE_BYTES": row_bytes,
        "ROW_STRIDE": aligned(row_bytes),
        "USES_SCRATCH": int(scratch and not uart),
        **({"SCALAR": 1} if scalar else {}),
    }
    origin = None
    if uart:
        tables = serial_tables(model)
        contents |= tables.contents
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
    unused = unreachable_functions(assemble(defines=defines), isa)
    program = assemble(defines=defines | {f"UNUSED_{name}": 1 for name in unused})
    return _stripped(_filled(program, contents))


def flattened(program: Program) -> Program:
    """With one segment from the lowest address to the highest, as a memory would be loaded."""
    start = min(segment.address for segment in program.segments)
    image = bytearray(max(segment.address + segment.size for segment in program.segments) - start)
    for address, data, _, _ in program.segments:
        image[address - start : address - start + len(data)] = data
    return Program(program.name, [Segment(start, bytes(image), len(image), True)], start)


def _device_addresses(system: System) -> dict[str, int]:
    devices = dict(VIRT if system.devices is None else system.devices)
    if "uart" not in devices:
        raise RvhdError("the system has no UART; add one to its [devices]")
    return {kind.upper(): devices[kind] for kind in ("uart", "finisher") if kind in devices}


def _stripped(program: Program) -> Program:
    """Without its source lines, which name this machine's folders, and the kernel's constants."""
    symbols = [symbol for symbol in program.symbols if symbol.kind != "constant"]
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
