"""Puts a model's source and header together from their parts, and writes them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template
from typing import NamedTuple

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.isa import STANDARD_ISA
from rvhd.isa.exports.c_header import intrinsics
from rvhd.learn.c_export.literals import braced, identifier, in_comment, size, string
from rvhd.learn.c_export.parts import Part, Plan, part, plan
from rvhd.learn.data.tables.table import and_more
from rvhd.learn.integer_scaling import coarse_features
from rvhd.learn.model import Model
from rvhd.suffixes import named_format

_SOURCES = Path(__file__).with_name("sources")


class CFiles(NamedTuple):
    #: It repeats the header's declarations, and so compiles alone.
    source: str
    header: str
    #: The name of the one that classifies a sample.
    function: str
    #: What the user should know before using it.
    notes: list[str]


def export_c(model: Model, path: str | Path, inputs: Iterable[str | Path] = ()) -> CFiles:
    """Write `path`, which ends in .c, and its header. Neither may be one of `inputs`."""
    path, inputs = Path(path), list(inputs)
    if not named_format(path, "c"):
        raise RvhdError(f"{path}: the name must end in .c, so that the header can end in .h")
    header_path = path.with_suffix(".h")
    if os.path.realpath(path) == os.path.realpath(header_path):
        raise RvhdError(f"{header_path}: is the same file as {path}")
    files = c_files(model, path.stem)
    with replacing(path, inputs) as source:
        source.write(files.source.encode())
        source.flush()  # so that a full disk shows before the header takes its place
        with replacing(header_path, inputs) as header:
            header.write(files.header.encode())
    return files


def c_files(model: Model, name: str = "model") -> CFiles:
    """The texts of NAME.c and NAME.h."""
    prefix, planned = identifier(name), plan(model)
    labels = [str(label).encode(errors="surrogatepass") for label in model.classes.tolist()]

    def filled(*parts: Part) -> str:
        """Each is filled in one pass, so no constant is ever read as a template."""
        return "\n".join(
            Template((_SOURCES / file).read_text("utf-8")).substitute(
                constants, prefix=prefix, PREFIX=prefix.upper()
            )
            for file, constants in parts
        )

    interface = filled(part("header.h", classes=len(labels), functions=filled(*planned.functions)))
    body = filled(*planned.source)
    called = set(re.findall(r"\brvhd_(hv\w+)\(", body))
    instructions = [i for i in STANDARD_ISA if i.mnemonic.replace(".", "_") in called]
    common = part(
        "common.c",
        interface=interface,
        classes=size(len(labels)),
        labels=braced(map(string, labels)),
        label_lengths=braced(str(len(label)) for label in labels),
        intrinsics="\n".join(intrinsics(instructions)).rstrip(),
    )
    legend = "".join(f" * {line}".rstrip() + "\n" for line in _legend(model, planned))
    header = f"/* A classifier in C99, written by `rvhd export`.\n{legend} */\n{interface}"
    function = f"{prefix}_predict" if planned.rounding else f"{prefix}_predict_text"
    return CFiles(f"{filled(common)}\n{body}", header, function, _notes(model, planned, prefix))


def _legend(model: Model, planned: Plan) -> Iterator[str]:
    """What each index of the arrays stands for."""
    is_plain = all(not column.name and not column.categories for column in model.schema.columns)
    if planned.rounding and not is_plain:
        yield from ("", "Channels:" if model.schema.window else "Features:")
        for index, meaning in enumerate(_feature_meanings(model)):
            yield f"{index:5}  {meaning}"
    yield from ("", "Classes:")
    for index, label in enumerate(model.classes.tolist()):
        yield f"{index:5}  {in_comment(str(label))}"


def _feature_meanings(model: Model) -> Iterator[str]:
    for number, column in enumerate(model.schema.columns, 1):
        name = in_comment(column.name) if column.name else f"column {number}"
        if column.role == "number":
            yield f"{name}, in {in_comment(column.unit)}" if column.unit else name
        for category in column.categories:
            yield f"1 if {name} is {in_comment(category)}, and otherwise 0"


def _notes(model: Model, planned: Plan, prefix: str) -> list[str]:
    notes = []
    scaling = model.classifier.scaling
    if planned.rounding and (coarse := coarse_features(scaling, planned.rounding)):
        meaning = list(_feature_meanings(model))[coarse[0]]
        notes.append(
            f"a float has too few digits for {meaning}{and_more(len(coarse), 'feature')}; "
            f"define RVHD_DOUBLE, and call {prefix}_predict_double"
        )
    if any(file == "scale_floats_as_doubles.c" for file, _ in planned.source):
        notes.append("the scaling is too steep for integers, so this C needs doubles of 64 bits")
    return notes
