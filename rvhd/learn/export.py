"""A model and its kernel as one program, which needs nothing else to run on a core.

The source in kernels/export is assembled with room for the model, and the model's bytes are then
put there. So no label is ever read as assembly.
"""

from collections.abc import Mapping
from dataclasses import replace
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
from rvhd.learn.settings import Hardware
from rvhd.program import Program, Segment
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
) -> Program:
    """A program that prints the label of each row of `x`.

    Without `x` it reads rows from standard input, as `model.rows(x).tobytes()` gives them.
    `kernel` is a copy of kernels/onlinehd.s to build in, which may use the instructions of `isa`.
    Without `scratch` the program uses no scratch memory, so that it can be `flattened`.
    """
    part = model.classifier.image(Hardware(scalar=scalar, isa=isa, kernel=kernel))
    rows = model.rows(model.fill[None] if x is None else x)
    row_bytes = rows[0].nbytes
    labels = [f"{printable(str(label))}\n\0".encode() for label in model.classes.tolist()]
    offsets = [0, *accumulate(map(len, labels))]
    contents = part.contents | {
        "labels": b"".join(labels),
        "label_offsets": np.array(offsets[:-1], "<u4").tobytes(),
        "samples": b"" if x is None else padded(rows.view(np.int8)).tobytes(),
    }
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
        "USES_SCRATCH": int(scratch),
        **({"SCALAR": 1} if scalar else {}),
    }
    path = kernel_path(part.source)
    source, folders = path.read_text("utf-8"), [path.parent, kernel_path("")]
    if kernel:
        escaped = "".join(f"\\{byte:03o}" for byte in bytes(Path(kernel).absolute()))
        source = source.replace('"../onlinehd.s"', f'"{escaped}"')
        folders.append(Path(kernel).parent)
    program = assemble_text(
        source, str(path), include_dirs=folders, defines=defines, isa=isa, march=march
    )
    return _filled(program, contents)


def flattened(program: Program) -> Program:
    """With one segment from the lowest address to the highest, as a memory would be loaded."""
    start = min(segment.address for segment in program.segments)
    image = bytearray(max(segment.address + segment.size for segment in program.segments) - start)
    for address, data, _, _ in program.segments:
        image[address - start : address - start + len(data)] = data
    return Program(program.name, [Segment(start, bytes(image), len(image), True)], start)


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
