"""Fills the templates. Every value is escaped, so whatever users wrote stays text."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from rvhd.files import cache_folder
from rvhd.text import delay, energy, printable

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def percent(part: float, whole: float = 1.0) -> str:
    """Rounding never makes a little look like nothing, or nearly all like all."""
    share = part / whole if whole else 0.0
    return (
        "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 - 1e-9 else f"{share:.1%}"
    )


def _shown(value: Any) -> Any:
    """Control characters, and those that reorder text, are spelled out."""
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    import jinja2

    folder = cache_folder("templates")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(folder)) if folder else None,
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        delay=delay,
        energy=energy,
        percent=percent,
        whole=lambda number: f"{round(number):,}",
        share=lambda part, whole: f"{part / whole if whole else 0:.5f}",
    )
    return environment
