"""Fills the templates. Every value is escaped, so whatever users wrote stays text."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from rvhd.cache import key_for, load, save
from rvhd.text import delay, energy, printable

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.bccache import Bucket


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def percent(part: float, whole: float = 1.0) -> str:
    """Rounding never makes a little look like nothing, or nearly all like all."""
    share = part / whole if whole else 0.0
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}"


def _shown(value: Any) -> Any:
    """Control characters, and those that reorder text, are spelled out."""
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    import jinja2

    class Bytecode(jinja2.BytecodeCache):
        def load_bytecode(self, bucket: Bucket) -> None:
            bucket.bytecode_from_string(load(key_for(jinja2.__version__, bucket.key)) or b"")

        def dump_bytecode(self, bucket: Bucket) -> None:
            save(key_for(jinja2.__version__, bucket.key), bucket.bytecode_to_string())

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=Bytecode(),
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
