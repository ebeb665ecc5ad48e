"""A model and its kernel as one program, which needs nothing else to run on a core.

The source in kernels/export is assembled with room for the model, and the model's bytes are then
put there. So no label is ever read as assembly.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.learn.guest import kernel_path, padded
from rvhd.learn.model import Model
from rvhd.learn.neural import Network
from rvhd.learn.onlinehd.model import Hypervectors
from rvhd.learn.pool import aligned
from rvhd.learn.settings import Hardware
from rvhd.program import Program, Segment
from rvhd.simulator.memory import ON_CHIP
from rvhd.text import printable

MAX_IMAGE_BYTES = 250 << 20


class _Part(NamedTuple):
    source: str
    defines: dict[str, int | str]
    contents: dict[str, bytes]


def export_program(
    model: Model,
    x: ArrayLike | None = None,
    *,
    scalar: bool = False,
    isa: InstructionSet = STANDARD_ISA,
    kernel: str | Path | None = None,
) -> Program:
    """A program that prints the label of each row of `x`.

    Without `x` it reads rows from standard input, as `model.rows(x).tobytes()` gives them.
    `kernel` is a copy of kernels/onlinehd.s to build in, which may use the instructions of `isa`.
    """
    learned, hardware = model.learned, Hardware(scalar=scalar, isa=isa, kernel=kernel)
    if kernel and isinstance(learned, Network):
        raise RvhdError(f"{kernel}: only an OnlineHD model is exported with a kernel of your own")
    part = _network(learned) if isinstance(learned, Network) else _onlinehd(learned, hardware)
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
        **({"SCALAR": 1} if scalar and not kernel else {}),
    }
    path = kernel_path(part.source)
    source, folders = path.read_text("utf-8"), [path.parent, kernel_path("")]
    if kernel:
        escaped = "".join(f"\\{byte:03o}" for byte in bytes(Path(kernel).absolute()))
        source = source.replace('"../onlinehd.s"', f'"{escaped}"')
        folders.append(Path(kernel).parent)
    program = assemble_text(source, str(path), include_dirs=folders, defines=defines, isa=isa)
    return _filled(program, contents)


def flattened(program: Program) -> Program:
    """With one segment from the lowest address to the highest, as a memory would be loaded."""
    start = min(segment.address for segment in program.segments)
    image = bytearray(max(segment.address + segment.size for segment in program.segments) - start)
    for address, data, _, _ in program.segments:
        image[address - start : address - start + len(data)] = data
    return Program(program.name, [Segment(start, bytes(image), len(image), True)], start)


def _onlinehd(learned: Hypervectors, hardware: Hardware) -> _Part:
    # The workspace is all that a new kernel has allocated.
    memory, settings = learned.kernel(hardware).machine.memory, learned.settings
    workspace = memory.read(ON_CHIP.start, memory.allocated_on_chip)
    defines: dict[str, int | str] = {
        "MODEL_FEATURES": learned.row_width,
        "MODEL_DIM": settings.dim,
        "MODEL_MARGIN": settings.margin_used,
        "MODEL_TABLE": f"model_{settings.bits}",
        "ENCODER_TABLE": f"encoder_{settings.encoder}",
        "WORKSPACE_BYTES": len(workspace),
    }
    return _Part("export/onlinehd.s", defines, {"workspace": workspace})


def _network(network: Network) -> _Part:
    architecture, contents = network.architecture, {}
    for name, layer in zip(("output", "hidden"), reversed(network.parameters), strict=False):
        contents[f"{name}_weights"] = padded(layer.weights).tobytes()
        contents[f"{name}_biases"] = layer.biases.astype("<i4").tobytes()
    hidden = architecture.settings.hidden
    defines: dict[str, int | str] = {
        "HIDDEN_NEURONS": hidden,
        "HIDDEN_SHIFT": architecture.hidden_shift,
        "USES_SIGMOID": int(hidden > 0 and architecture.settings.activation == "sigmoid"),
    }
    return _Part("export/network.s", defines, contents)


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
