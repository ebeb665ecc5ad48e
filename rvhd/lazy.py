"""Lets a package offer names whose modules are imported on first use, to keep start-up short."""

import sys
from collections.abc import Callable
from importlib import import_module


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
