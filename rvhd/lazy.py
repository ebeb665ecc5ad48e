"""Puts off imports until their first use, to keep start-up short."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from threading import RLock


def imported_on_use(package: str, *modules: str) -> Callable[[str], object]:
    """A package's `__getattr__`. It seeks a name of `__all__` in each module, lightest first."""

    def find(name: str) -> object:
        if name in sys.modules[package].__all__:
            if name in modules:
                return import_module(f"{package}.{name}")
            for module in modules:
                names = vars(import_module(f"{package}.{module}"))
                if name in names:
                    return names[name]
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    return find


def defer(*modules: str) -> None:
    """Have each module run only when a name is read from it, whoever imports it.

    A package's modules can be imported without running it. `importlib.util.LazyLoader` is no use
    here, since it runs a module at the next `import` statement.
    """
    for name in modules:
        if name not in sys.modules:
            _defer(name)


def _defer(name: str) -> None:
    spec = find_spec(name)
    if spec is None or spec.loader is None:
        return  # whoever imports it will get the usual error
    module = module_from_spec(spec)
    loader = spec.loader
    running = RLock()
    has_run = False

    def find(attribute: str) -> object:
        nonlocal has_run
        if spec.submodule_search_locations and find_spec(f"{name}.{attribute}"):
            return import_module(f"{name}.{attribute}")
        with running:
            if not has_run:
                has_run = True
                loader.exec_module(module)
        return object.__getattribute__(module, attribute)

    vars(module)["__getattr__"] = find
    sys.modules[name] = module
    package, _, own_name = name.rpartition(".")
    if package:
        setattr(sys.modules[package], own_name, module)
