"""The source against the order of packages in docs/architecture.md."""

import ast
import re
import tomllib
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "rvhd").rglob("*.py")
}
ORDER = re.findall(r"^\| `rvhd\.(\w+)`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
# Public import paths that only pass on names from a later package.
FACADES = {"rvhd.learn.experiments"}


# Packages whose modules are private.
SEALED = [
    "rvhd.flow",
    *(f"rvhd.simulator.{path.parent.name}" for path in ROOT.glob("rvhd/simulator/*/__init__.py")),
]


@cache
def tree(module):
    return ast.parse(MODULES[module].read_bytes())


@cache
def lazy_homes(package):
    """For each name that a package imports on first use, the module that it comes from."""
    blocks = [node for node in tree(package).body if isinstance(node, ast.If)]
    lines = [line for block in blocks for line in block.body if isinstance(line, ast.ImportFrom)]
    return {alias.name: line.module for line in lines for alias in line.names}


def home(module, name):
    if f"{module}.{name}" in MODULES:
        return f"{module}.{name}"
    return lazy_homes(module).get(name, module) if module in SEALED else module


def imports(node, runs=True):
    """Each module that is imported at any depth, and whether that is for more than annotations."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((alias.name, runs) for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert not child.level, "imports are absolute"
            yield from ((home(child.module, alias.name), runs) for alias in child.names)
        else:
            is_typing = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
            yield from imports(child, runs and not is_typing)


@pytest.fixture(scope="module")
def edges():
    return [
        (module, target, runs)
        for module in MODULES
        for target, runs in imports(tree(module))
        if target in MODULES and "rvhd" not in (module, target) and module != "rvhd.__main__"
    ]


def test_the_page_lists_every_package():
    assert {*ORDER, "__main__"} == {name.split(".")[1] for name in MODULES if name != "rvhd"}


def test_a_package_imports_only_those_above_it(edges):
    def rank(module):
        return ORDER.index(module.split(".")[1])

    upward = {(module, target) for module, target, _ in edges if rank(target) > rank(module)}
    assert {(module, target) for module, target in upward if module not in FACADES} == set()


def test_no_import_that_runs_is_in_a_circle(edges):
    sorter = TopologicalSorter()
    for module, target, runs in edges:
        sorter.add(module, *[target] * runs)
    order = list(sorter.static_order())  # raises CycleError, naming the circle
    assert order.index("rvhd.errors") < order.index("rvhd.cli")


@pytest.mark.parametrize("sealed", sorted(SEALED))
def test_outsiders_import_only_what_a_sealed_package_offers(sealed):
    package = import_module(sealed)
    offered = {f"{sealed}.{name}" for name in package.__all__ if getattr(package, name) is not None}
    taken = {
        (module, f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name)
        for module in MODULES
        if not f"{module}.".startswith(f"{sealed}.")
        for node in ast.walk(tree(module))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    inside = {(module, name) for module, name in taken if name.startswith(f"{sealed}.")}
    assert inside
    assert {(module, name) for module, name in inside if name not in offered} == set()


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    packages = {name for name, path in MODULES.items() if path.stem == "__init__"}
    assert set(listed) == {*packages, "rvhd.kernels"}
