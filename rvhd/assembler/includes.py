"""Finds the files that source names, and decides which of them it may read.

Source may come from a student and be assembled beside the answers. Its own folders are those of the
files being assembled, the -I folders, and the one that it may read when it runs. Outside them it
may include other source, unless it is confined, and nothing else. A path counts as where it leads,
after `..` and symbolic links.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rvhd.assembler.diagnostics import Fatal
from rvhd.assembler.source import SourceFile, read_source
from rvhd.errors import RvhdError
from rvhd.platforms import platform

SOURCE_SUFFIXES = (".s", ".sx", ".asm", ".inc", ".h", ".mac")


class IncludePath:
    def __init__(
        self,
        sources: Iterable[str],
        include_dirs: Iterable[str | Path],
        confined: bool,
        guest_folder: str | Path | None = None,
    ) -> None:
        self.include_dirs = [Path(folder) for folder in include_dirs]
        self._confined = confined
        folders = [Path(name).parent for name in sources if _has_folder(name)]
        if guest_folder is not None:
            folders.append(Path(guest_folder))
        self._own_folders = [os.path.realpath(folder) for folder in folders + self.include_dirs]

    def find(self, name: str, folders: Iterable[Path], *, is_source: bool = True) -> Path:
        """The first regular file that may be read. No message tells whether any other exists."""
        paths = {folder: folder / name for folder in folders} if "\0" not in name else {}
        allowed = {
            folder: path
            for folder, path in paths.items()
            if platform.is_ordinary_name(name, folder.absolute()) and self._allows(path, is_source)
        }
        for path in allowed.values():
            if os.path.isfile(path):
                return path
        if allowed or not paths:
            searched = ", ".join(f"'{folder}'" for folder in allowed) or "any folder"
            raise Fatal(f"cannot find '{name}' in {searched}; add its folder with -I", name)
        reason = "it leads outside the source's folder and the -I folders"
        if is_source and not self._confined:
            reason += f", to a name that does not end in {' '.join(SOURCE_SUFFIXES)}"
        raise Fatal(f"cannot read '{name}': {reason}; add its folder with -I", name)

    def read_main(self, name: str) -> SourceFile:
        """A file to assemble. Its author may have handed in a link in its place."""
        if _has_folder(name) and os.path.islink(name) and not self._allows(Path(name), True):
            raise RvhdError(f"{name}: is a link out of its folder; name the file itself")
        return read_source(name)

    def _allows(self, path: Path, is_source: bool) -> bool:
        real = Path(os.path.realpath(path))
        if os.path.exists(path) and not (os.path.exists(real) and path.samefile(real)):
            return False  # too long a path to resolve, or one of /proc's links
        if any(real.is_relative_to(folder) for folder in self._own_folders):
            return True
        return is_source and not self._confined and real.suffix.lower() in SOURCE_SUFFIXES


def _has_folder(name: str) -> bool:
    """Neither `<text>` nor a pipe such as /dev/stdin lies in a folder of the author's."""
    return not re.fullmatch(r"<.*|/dev(/fd)?/\w+|/proc/\w+/fd/\d+", name)
