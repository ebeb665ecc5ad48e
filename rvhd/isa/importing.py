"""Imports the modules that an extension uses as they are now, and forgets them afterwards.

Python keeps a module for the life of the process, and trusts cached bytecode while its source has
the same size and second. A sweep that rewrites a parameter would defeat both. Installed libraries
are imported as usual.
"""

import linecache
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

#: File times come from a coarser clock, which runs a little behind.
_STARTED = time.time() - 0.02
_LIBRARIES = (Path(os.__file__).parent, Path(__file__).parents[1])
_LOCK = threading.RLock()


class _UncachedLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        linecache.cache.pop(self.path, None)
        return self.source_to_code(self.get_data(self.path), self.path)


class Importer:
    """While it is entered, this is the first of Python's finders."""

    def __init__(self) -> None:
        #: The files that it has imported.
        self.files: list[str] = []
        self._names: set[str] = set()
        self._folder: Path | None = None
        self._thread = threading.get_ident()

    def __enter__(self) -> "Importer":
        _LOCK.acquire()
        sys.meta_path.insert(0, self)
        return self

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        for name in self._names:
            _forget(name)
        _LOCK.release()

    @contextmanager
    def beside(self, folder: Path) -> Iterator[None]:
        """Let a file import the modules in its folder, whose names another folder may share."""
        for listed in [key for key in sys.path_importer_cache if key.startswith(str(folder))]:
            del sys.path_importer_cache[listed]
        # What the caller has imported and perhaps configured is shared, until it is edited.
        imported = _modules_in(folder)
        is_edited = any(_is_edited(module) for module in imported.values())
        set_aside = {name: sys.modules.pop(name) for name in imported} if is_edited else {}
        self._folder = folder
        try:
            yield
        finally:
            self._folder = None
            for name in self._names & _modules_in(folder).keys():
                self._names.remove(name)
                _forget(name)
            sys.modules.update(set_aside)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if threading.get_ident() != self._thread or name.startswith("rvhd."):
            return None
        others = [finder for finder in sys.meta_path if not isinstance(finder, Importer)]
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if self._folder and path is None and (spec is None or _is_users(spec)):
            neighbour = PathFinder.find_spec(name, [str(self._folder)])
            if neighbour and (neighbour.origin or not spec):
                spec = neighbour
        if spec and _is_users(spec):
            self._names.add(name)
            if spec.origin:
                spec.loader = _UncachedLoader(name, spec.origin)
                self.files.append(spec.origin)
        return spec


def _location(spec: ModuleSpec) -> str:
    return spec.origin or next(iter(spec.submodule_search_locations or ()), "")


def _is_users(spec: ModuleSpec) -> bool:
    if spec.origin and not spec.origin.endswith(".py"):
        return False
    path = Path(_location(spec))
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not is_installed and not any(map(path.is_relative_to, _LIBRARIES))


def _modules_in(folder: Path) -> dict[str, ModuleType]:
    """The imported modules that `folder` would give for their names."""
    names = {name.removesuffix(".py") for name in os.listdir(folder)} - {"rvhd", "__main__"}
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] in names
        and (spec := getattr(module, "__spec__", None))
        and _is_users(spec)
        and Path(_location(spec)).resolve().is_relative_to(folder)
    }


def _is_edited(module: ModuleType) -> bool:
    file = module.__spec__ and module.__spec__.origin
    return bool(file and os.path.exists(file) and os.path.getctime(file) >= _STARTED)


def _forget(name: str) -> None:
    module = sys.modules.pop(name, None)
    package, _, child = name.rpartition(".")
    if module and getattr(sys.modules.get(package), child, None) is module:
        delattr(sys.modules[package], child)
