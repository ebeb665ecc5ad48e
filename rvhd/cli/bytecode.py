"""Keeps the bytecode of the modules that every simulation needs in one cache entry.

Finding, opening and reading a file for each of them takes a tenth of a short run. Like any entry,
this one is never used once a file of the package has changed.
"""

import marshal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from rvhd import cache

#: The entry has these, and the modules of rvhd that they import.
_ROOTS = ("rvhd.cli.run", "rvhd.assembler.driver", "rvhd.simulator.machine")


def import_from_cache() -> None:
    if cache.folder():
        key = cache.key_for("bytecode", __file__, sys.flags.optimize)
        sys.meta_path.insert(0, _Finder(marshal.loads(cache.fetch(key, _packed))))


def _packed() -> bytes:
    for name in _ROOTS:
        import_module(name)
    modules = {}
    for name in [name for name in sys.modules if name.startswith("rvhd.")]:
        spec = sys.modules[name].__spec__
        if spec and isinstance(spec.loader, SourceFileLoader):
            modules[name] = spec.origin, spec.loader.get_code(name)
    return marshal.dumps(modules)


class _Finder:
    def __init__(self, modules: dict[str, tuple[str, CodeType]]) -> None:
        self._modules = modules

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        file, code = self._modules[name]
        return spec_from_file_location(name, file, loader=_Loader(name, file, code))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, code: CodeType) -> None:
        super().__init__(name, file)
        self._code = code

    def get_code(self, fullname: str) -> CodeType:
        return self._code
