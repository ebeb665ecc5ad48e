"""Finds the files that a build reads, and keeps a confined one to its own folders.

A compiler opens whatever a source names, and quotes it in its messages. So before a confined build
says anything, its headers are listed and its assembly is searched for a way to name another file.
Each step goes on from the text that was checked, since a source can tell one run from another.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.text import printable
from rvhd.tools import run_tool

#: Directives that read a file, and those that define a macro which could spell one of them.
_READS_A_FILE = r"(?i)\.(incbin|include|macro|irpc?|irepc?|mri|deplibs|linker_option)\b"


def headers_of(command: Sequence[str], sources: Sequence[str]) -> list[str] | None:
    """The files that the preprocessor reads, or None if it fails."""
    done = run_tool([*command, "-M", "-MG", "-MT", "", *sources])
    if done.returncode:
        return None
    words = re.findall(r"(?:\\[ #]|\S)+", done.stdout.replace("\\\n", " "))
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if word != ":")
    return list(dict.fromkeys(names))


def checked_assembly(
    command: Sequence[str], source: str, folders: Iterable[str | Path], is_clang: bool, stem: Path
) -> tuple[str, str]:
    """The file to assemble in place of `source`, named after `stem`, and the warnings so far."""
    if is_clang:  # which would carry out the directives of inline assembly
        command = [*command, "-fno-integrated-as", "-Wno-unused-command-line-argument"]
    _check_headers(command, source, [os.path.realpath(folder) for folder in folders])
    steps = []
    if source.endswith(".c"):
        if not is_clang:  # GCC's pragmas change macros only when it compiles, and not for `-M`
            steps.append(("-E", ".i"))
        steps.append(("-S", ".s"))
    elif not source.endswith(".s"):
        steps.append(("-E", ".s"))
    file = source
    warnings = ""
    for option, suffix in steps:
        output = str(stem.with_suffix(suffix))
        done = run_tool([*command, "-fno-lto", option, file, "-o", output])
        if done.returncode:
            raise RvhdError("\n".join(map(printable, done.stderr.splitlines())))
        file = output
        warnings += done.stderr
    if found := re.search(_READS_A_FILE, Path(file).read_text("utf-8", "replace")):
        raise RvhdError(f"{source}: a confined build with a compiler may not use {found[0]}")
    return file, warnings


def _check_headers(command: Sequence[str], source: str, allowed: Sequence[str]) -> None:
    headers = headers_of(command, [source])
    if headers is None:
        raise RvhdError(f"{source}: cannot be preprocessed; without --confine, rvhd shows why")
    for name in (source, *headers):
        real = Path(os.path.realpath(name))
        is_missing = name != source and name == Path(name).name and not os.path.lexists(name)
        if not is_missing and not any(real.is_relative_to(folder) for folder in allowed):
            raise RvhdError(
                f"{source}: cannot read {name!a}: it leads outside the source's folder and "
                "the -I folders; add its folder with -I"
            )
