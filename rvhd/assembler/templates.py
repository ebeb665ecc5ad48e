"""Assembles a branch, a call or another instruction that names a label by copying an earlier one.

Such instructions differ mostly in their label, which only the linker fills in. So what the first
one of each spelling added to its section serves as a template for the rest.
"""

import re
from typing import NamedTuple

from rvhd.assembler.csr_names import CSR_NUMBERS
from rvhd.assembler.expressions import Expression, Relocation
from rvhd.assembler.fields import DataField, Field
from rvhd.assembler.fragments import Branch
from rvhd.assembler.object_file import ObjectFile
from rvhd.isa import REGISTER_NUMBERS

#: As in `bne a0, a1, loop` and `lw a0, %lo(count)(a5)`.
_STATEMENT = re.compile(
    r"(?P<mnemonic>[\w.]++)\s++(?P<before>(?:\w++,\s*+)*+)(?P<relocation>%\w++\(|)"
    r"(?P<label>(?!\d)[\w.$]++|[0-9]++[bf])(?P<after>\)\(\w++\)|\)|@plt|)"
)
_SPELLING = ("mnemonic", "before", "relocation", "after")
#: An instruction may read these as something other than a label.
_RESERVED = {*REGISTER_NUMBERS, *CSR_NUMBERS, "."}


class _Use(NamedTuple):
    """A field that the label's address goes into."""

    offset: int
    field: Field | DataField
    #: The kind of relocation, or an empty string for the address itself.
    relocation: str


class _Template(NamedTuple):
    """It has either bytes that use the label, or a branch."""

    code: bytes
    uses: list[_Use]
    branch: Branch | None


class Position(NamedTuple):
    """How many bytes, fixups and frags a section had before an instruction."""

    offset: int
    fixups: int
    frags: int


class Templates:
    def __init__(self, obj: ObjectFile) -> None:
        self._obj = obj
        self._by_spelling: dict[tuple[str, ...], _Template] = {}

    def clear(self) -> None:
        self._by_spelling.clear()

    def emit(self, statement: str) -> bool:
        """Add the instruction to the current section, if there is a template for it."""
        match = _STATEMENT.fullmatch(statement)
        template = match and self._by_spelling.get(match.group(*_SPELLING))
        if not match or not template or not self._is_label(match["label"]):
            return False
        obj = self._obj
        section = obj.begin_instruction()
        label = obj.bind(match["label"])
        if template.branch:
            obj.bindings += 1
            section.add_frag(template.branch.aimed_at(label), obj.line)
            return True
        obj.bindings += len(template.uses)
        for offset, field, relocation in template.uses:
            value = Relocation(relocation, label) if relocation else label
            section.add_fixup(field, value, obj.line, offset)
        section.data += template.code
        return True

    def learn(self, statement: str, start: Position) -> None:
        """Keep what the statement has added to the section, if it would suit any other label."""
        match = _STATEMENT.fullmatch(statement)
        if not match or not self._is_label(match["label"]):
            return
        others = re.findall(r"\w+", match["before"] + match["after"].removeprefix("@plt"))
        if not all(map(self._is_register, others)):
            return
        if template := self._template(self._obj.bind(match["label"]), start):
            self._by_spelling[match.group(*_SPELLING)] = template

    def _template(self, label: Expression, start: Position) -> _Template | None:
        section = self._obj.section
        code = bytes(section.data[start.offset :])
        frags = section.frags[start.frags :]
        if len(frags) == 1 and not code and isinstance(frags[0], Branch):
            return _Template(b"", [], frags[0]) if frags[0].target is label else None
        uses = []
        for fixup in section.fixups[start.fixups :]:
            relocation = ""
            value = fixup.expression
            if isinstance(value, Relocation):
                relocation, value = value
            if value is not label:
                return None
            uses.append(_Use(fixup.offset - start.offset, fixup.field, relocation))
        return _Template(code, uses, None) if uses and not frags else None

    def _is_label(self, name: str) -> bool:
        """A name that is not defined yet is assembled as a label is."""
        symbol = self._obj.symbols.get(name)
        return name.lower() not in _RESERVED and (symbol is None or symbol.value is None)

    def _is_register(self, name: str) -> bool:
        return name in REGISTER_NUMBERS and name not in self._obj.symbols
