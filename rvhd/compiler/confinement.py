"""Finds the files that a build reads, and keeps a confined one to its own folders.

A compiler opens whatever a source names, and quotes it in its messages. So before a confined build
says anything, its headers are listed and its assembly is searched for a way to name another file.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.tools import run_tool

#: A macro could put the name of such a directive together.
_READS_A_FILE = r"(?i)\.(incbin|include|macro|irpc?|irepc?|mri|deplibs|linker_option)\b"


def headers_of(command: Sequence[str], sources: Sequence[str]) -> list[str] | None:
    """The files that the preprocessor reads, or None if it fails."""
    done = run_tool([*command, "-M", "-MG", "-MT", "", *sources])
    if done.returncode:
        return None
    words = re.findall(r"(?:\\[ #]|\S)+", done.stdout.replace("\\\n", " "))
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if word != ":")
    return list(dict.fromkeys(names))


def check_confined(
    command: Sequence[str], sources: Sequence[str], folders: Iterable[str | Path], is_clang: bool
) -> None:
    allowed = [os.path.realpath(folder) for folder in folders]
    for source in sources:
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
        if found := re.search(_READS_A_FILE, _assembly_of(command, source, is_clang)):
            raise RvhdError(f"{source}: a confined build with a compiler may not use {found[0]}")


def _assembly_of(command: Sequence[str], source: str, is_clang: bool) -> str:
    if source.endswith(".s"):
        return Path(source).read_text("utf-8", "replace")
    step = ["-S", "-fno-lto", "-g0"] if source.endswith(".c") else ["-E"]
    if is_clang:  # which would carry out the directives of inline assembly
        step.append("-fno-integrated-as")
    done = run_tool([*command, *step, "-o", "-", source])
    if done.returncode:
        raise RvhdError(done.stderr.rstrip())
    return done.stdout
