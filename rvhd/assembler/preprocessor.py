"""Runs `.S` files through the system's C preprocessor, and keeps track of their lines.

Course files are often named `.S` too, and have comments such as `# if the sum is zero`. So a file
is preprocessed only if it has a line that is plainly a directive.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Abort, Fatal, Problem
from rvhd.assembler.object_file import Context
from rvhd.assembler.source import Line, SourceFile, read_source, statements
from rvhd.errors import RvhdError
from rvhd.isa import REGISTER_NUMBERS

_DIRECTIVE = r"""(?m)^[ \t]*#(?:[ \t]*include[ \t]*["<]|define[ \t]+\w|[ \t]*endif\b)"""
_CONDITION = r"(?m)^[ \t]*#[ \t]*endif\b"
_PROGRAMS = ("cpp", "riscv64-unknown-elf-cpp", "riscv32-unknown-elf-cpp", "clang-cpp")
#: What `gcc -march=rv32im -mabi=ilp32` defines and assembly asks about.
_PREDEFINED = (
    *("__riscv", "__riscv_xlen=32", "__riscv_i", "__riscv_m", "__riscv_mul", "__riscv_div"),
    *("__riscv_muldiv", "__riscv_zicsr", "__riscv_zifencei", "__riscv_float_abi_soft"),
    *("__riscv_cmodel_medlow", "__ELF__", "__SIZEOF_POINTER__=4", "__SIZEOF_LONG__=4"),
    "__SIZEOF_INT__=4",
)


def wants_preprocessing(file: SourceFile) -> bool:
    return file.name.endswith((".S", ".sx")) and bool(re.search(_DIRECTIVE, file.text))


def plain_defines(file: SourceFile) -> dict[str, str]:
    """Venus honours `#define NAME 4` in any file, and to GNU as it is a comment.

    Those count that give a number or a register to a name which GNU as would find undefined.
    """
    if "#define" not in file.text or re.search(_CONDITION, file.text):
        return {}
    pairs = re.findall(
        r"(?m)^[ \t]*#define[ \t]+((?!\d)\w+)[ \t]+(-?\w+)[ \t]*(?:#.*)?$", file.text
    )
    found = re.findall(r"(?<!\w)(\w++)[ \t]*+[:=]|\.(?:eq\w+|set|ifn?def)[ \t]+(\w+)", file.text)
    taken = {*REGISTER_NUMBERS, *(label or constant for label, constant in found)}
    counts = Counter(name for name, _ in set(pairs))
    return {
        name: value
        for name, value in pairs
        if name not in taken and counts[name] == 1
        if value in REGISTER_NUMBERS or value.lstrip("-")[0].isdigit()
    }


def preprocess(
    context: Context, file: SourceFile, defines: Mapping[str, int | str]
) -> Iterator[Line]:
    folder = os.path.dirname(file.name)

    @cache
    def source(name: str) -> SourceFile:
        if name.startswith("<"):
            return file
        path = os.path.normpath(os.path.join(folder, name))
        if not os.path.isfile(path):  # named by a #line
            return SourceFile(name, "")
        context.inputs.append(path)
        return read_source(path)

    output, errors = _run(context, file, folder, defines)
    if errors is not None:
        found = re.findall(r"(?m)^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", errors)
        for name, number, message in found:
            context.diagnostics.add(Line("", source(name), int(number)), Problem(message))
        if not found:
            reason = errors.strip()[:300] or "it passed the limit on its memory or output"
            context.diagnostics.add(
                Line("", file, 1), Fatal(f"the C preprocessor failed: {reason}")
            )
        raise Abort
    _, *parts = re.split(r'(?m)^# (\d+) "((?:\\.|[^"\\\n])*)".*\n', output)
    for number, name, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield from statements(text, source(re.sub(r"\\(.)", r"\1", name)), int(number))


def _run(
    context: Context, file: SourceFile, folder: str, defines: Mapping[str, int | str]
) -> tuple[str, str | None]:
    """The preprocessor's output, and its messages if it failed."""
    import shutil
    import subprocess
    import tempfile

    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise RvhdError(
            f"{file.name}: uses the C preprocessor; install 'cpp', which comes with GCC"
        )
    # The shell's limits also hold for the compiler proper, which cpp starts in turn.
    bounded = (
        f"ulimit -t {limits.PREPROCESSOR_SECONDS}; ulimit -f {limits.SOURCE_BYTES // 512}; "
        f'ulimit -v {limits.PREPROCESSOR_MEMORY // 1024} 2>/dev/null; ulimit -c 0; exec "$@"'
    )
    command = [
        *("sh", "-c", bounded, "sh", program, "-x", "assembler-with-cpp"),
        *("-undef", "-nostdinc", "-w", "-fno-diagnostics-color"),
        *(f"-D{definition}" for definition in _PREDEFINED),
        *(f"-D{name}={value}" for name, value in defines.items()),
        *(f"-I{os.path.abspath(path)}" for path in context.include_dirs),
        "-",
    ]
    with tempfile.TemporaryFile() as output:
        try:
            result = subprocess.run(
                command,
                input=file.text.encode(errors="surrogateescape"),
                stdout=output,
                stderr=subprocess.PIPE,
                cwd=folder or None,
                env={**os.environ, "LC_ALL": "C"},
                timeout=3 * limits.PREPROCESSOR_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RvhdError(f"{file.name}: the C preprocessor did not finish") from error
        output.seek(0)
        if result.returncode:
            return "", result.stderr.decode(errors="replace")
        return output.read().decode(errors="surrogateescape").replace("\0", ""), None
