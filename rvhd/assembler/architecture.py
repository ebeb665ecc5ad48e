"""Which standard extensions are on at a line of source, and the directives that change that.

With `--march`, those are the ones that it names. Without, the source may use any, and the first
instruction of an extension shows that the program needs it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from rvhd.assembler.diagnostics import Problem
from rvhd.errors import RvhdError
from rvhd.isa.march import (
    ALL_EXTENSIONS,
    DEFAULT_MARCH,
    March,
    extension_names,
    known_extensions,
    march_name,
    parse_march,
    wholes,
    without,
)

_MORE_MACROS = {
    "m": ("mul", "div", "muldiv"),
    "zmmul": ("mul",),
    "a": ("atomic",),
    "c": ("compressed",),
}


class Architecture(NamedTuple):
    on: March = DEFAULT_MARCH
    #: The extensions whose instructions may be written.
    allowed: March = ALL_EXTENSIONS

    def with_attribute(self, text: str) -> Architecture:
        """`.attribute arch` says what a compiler was allowed to use. `--march` overrules it."""
        named = known_extensions(extension_names(text))
        return self._replace(on=self.on | named & self.allowed)

    def with_option(self, text: str) -> Architecture:
        """After `.option arch`: a whole instruction set, or changes such as `+zbb, -c`."""
        on, allowed = self
        for change in re.split(r"\s*,\s*", text.strip()):
            if change.startswith("-"):
                names = list(extension_names(change[1:]))
                on, allowed = without(on, names), without(allowed, names)
            elif change.startswith("+"):
                added = extension_names(change[1:])
                on = known_extensions([*on, *added])
                allowed = known_extensions(allowed | on)
            else:
                on = allowed = _whole_set(change)
        return Architecture(on, allowed)

    def refusal(self, extension: str, word: str) -> Problem:
        needed = known_extensions([extension.lower()])
        return Problem(
            f"'{word}' needs the {extension} extension, which "
            f"{march_name(self.on)} lacks; give --march {march_name(self.on | needed)}, "
            f"or write '.option arch, +{extension.lower()}' before it",
            word,
        )

    def macros(self) -> list[str]:
        """What GCC's preprocessor defines for these extensions."""
        names = wholes(self.on)
        more = [macro for name in names for macro in _MORE_MACROS.get(name, ())]
        return [f"__riscv_{name}" for name in (*names, *more)]


def _whole_set(text: str) -> March:
    """Floating point may be named here, since each of its instructions is refused anyway."""
    if text.lower().startswith("rv32"):
        return known_extensions(extension_names(text))
    try:
        return parse_march(text)
    except RvhdError as error:
        raise Problem(str(error), text) from None
