"""An object file: the symbols and sections that one source file and its includes build up.

Names are bound where they are used. A constant gives its value at that point, so `.set` may change
it later; a name that is not defined yet gives the symbol that its next definition will fill in.
"""

from pathlib import Path

from rvhd.assembler import limits
from rvhd.assembler.architecture import Architecture
from rvhd.assembler.choice import Choice
from rvhd.assembler.diagnostics import Diagnostics, Fatal, Problem
from rvhd.assembler.expressions import (
    Argument,
    Expression,
    Memory,
    Operation,
    Relocation,
    Symbol,
    combine,
    high_part,
    low_part,
    split,
)
from rvhd.assembler.fields import DataField
from rvhd.assembler.fragments import Alignment, padding
from rvhd.assembler.includes import IncludePath
from rvhd.assembler.parser import parse_one
from rvhd.assembler.sections import Section
from rvhd.assembler.source import Line, SourceFile
from rvhd.isa import InstructionSet
from rvhd.isa.march import March, known_extensions
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.program import SectionKind


class Context:
    """What all the files of one program share."""

    def __init__(
        self,
        isa: InstructionSet,
        architecture: Architecture,
        choice: Choice,
        include_path: IncludePath,
        alignment: int = BASE_SIZE,
    ) -> None:
        self.isa = isa
        #: What each file starts with.
        self.architecture = architecture
        #: Every standard extension that has been on, or that an instruction has needed.
        self.march = set(architecture.on)
        #: The extensions that instructions needed although they were not on.
        self.implied: set[str] = set()
        #: Whether a pseudo-instruction was expanded that is an instruction of its own in Zbb.
        self.emulates_zbb = False
        #: What an instruction needs, as far as is known: less once the source has used C.
        self.alignment = alignment
        #: Whether code has been padded to four bytes, which C would have made needless.
        self.has_realigned_code = False
        self.choice = choice
        self.include_path = include_path
        self.diagnostics = Diagnostics()
        self.inputs: list[str] = []
        #: Files that Venus's `.import` asks to have linked in.
        self.imports: list[Path] = []
        #: What `.print` and `.warning` said, once each.
        self.remarks: dict[str, None] = {}
        self._statements = self._characters = self._bytes = 0

    def switch_on(self, march: March) -> None:
        self.march |= march
        if "c" in march:
            self.alignment = SHORT_SIZE

    def imply(self, extension: str) -> None:
        """An instruction needs this extension, which may not be on."""
        needed = known_extensions([extension.lower()])
        self.implied |= needed
        self.switch_on(needed)

    def count_expansion(self, statements: int, characters: int) -> None:
        self._statements += statements
        self._characters += characters
        if self._statements > limits.EXPANDED_STATEMENTS:
            limit = f"{limits.EXPANDED_STATEMENTS:,} statements"
        elif self._characters > limits.EXPANDED_CHARACTERS:
            limit = f"{limits.EXPANDED_CHARACTERS >> 20} MiB of text"
        else:
            return
        raise Fatal(f"macros, repeats and includes expand to more than the limit of {limit}")

    def count_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > limits.IMAGE_BYTES:
            raise Fatal(
                f"code and data exceed the limit of {limits.IMAGE_BYTES >> 20} MiB; "
                "zeros in .bss do not count"
            )


class ObjectFile:
    def __init__(self, context: Context, file: SourceFile) -> None:
        self.context = context
        self.choice = context.choice
        self.file = file
        #: The statement being read.
        self.line = Line("", file, 1)
        self.symbols: dict[str, Symbol] = {}
        #: `.eqv` expressions, which are worked out afresh at each use.
        self.formulas: dict[str, Expression] = {}
        #: RARS's `.eqv`, where it stands for text that is not a number.
        self.replacements: dict[str, str] = {}
        self.declared_local: set[str] = set()
        #: Counts the names bound: a statement that binds none always gives the same bytes.
        self.bindings = 0
        self.sections: dict[tuple[str, int], Section] = {}
        self.section = self.previous_section = self.find_section(".text", "code")
        #: After `.data ADDRESS`, a plain `.data` goes on from there.
        self.placed_sections: dict[str, Section] = {}
        self.section_stack: list[tuple[Section, Section]] = []
        self.first_instruction: Symbol | None = None
        #: The data directive that a line of bare values would continue.
        self.open_list = ""
        self.aligns_data = True
        self.is_pic = False
        self.architecture = context.architecture
        #: Whether C is on, so that instructions are shortened where they can be.
        self.is_compressing = False
        #: `is_pic` and `architecture` at each `.option push`.
        self.option_stack: list[tuple[bool, Architecture]] = []
        self.is_compiler_output = False
        self._numeric_labels: dict[str, Symbol] = {}
        self._got: dict[Expression, Symbol] = {}

    def find_section(self, name: str, kind: SectionKind, subsection: int = 0) -> Section:
        if (name, subsection) not in self.sections:
            if subsection:
                kind = self.find_section(name, kind).kind
            self.sections[name, subsection] = section = Section(name, kind, subsection)
            if name == ".text":
                section.alignment = SHORT_SIZE if "c" in self.context.architecture.on else BASE_SIZE
        return self.sections[name, subsection]

    def switch_to(self, section: Section) -> None:
        self.previous_section = self.section
        self.section = section
        self.aligns_data = True

    def find_file(self, name: str, *, is_source: bool = True) -> Path:
        """Look beside the file that names it, in the working folder, then in the -I folders."""
        include_path = self.context.include_path
        folders = [Path(self.line.file.name).parent, Path(), *include_path.include_dirs]
        return include_path.find(name, folders, is_source=is_source)

    # Symbols

    def symbol(self, name: str) -> Symbol:
        if name not in self.symbols:
            self.symbols[name] = Symbol(name)
        return self.symbols[name]

    def is_defined(self, name: str) -> bool:
        return name in self.symbols and self.symbols[name].line is not None

    def define_label(self, name: str) -> Symbol:
        if name[0].isdigit():
            if not (name.isascii() and name.isdigit()):
                raise Problem(f"the label '{name}' cannot start with a digit", name)
            self.choice.marks.add("unlike rars")
            number = name.lstrip("0")
            symbol = self._numeric_labels.pop(number + "f", None) or Symbol(name)
            self._numeric_labels[number + "b"] = symbol
        else:
            symbol = self.symbol(name)
            if symbol.line:
                raise _already_defined(name, symbol.line)
        symbol.line = self.line
        self.section.labels.append(self.section.place(symbol))
        return symbol

    def assign(self, name: str, value: Expression, *, once: bool = False) -> None:
        symbol = self.symbol(name)
        if symbol.line:
            if once or symbol.section:
                raise _already_defined(name, symbol.line)
            earlier, symbol = symbol, Symbol(name)  # earlier uses keep the earlier value
            symbol.binding = earlier.binding
            symbol.kind = earlier.kind
            self.symbols[name] = symbol
        symbol.value = value
        symbol.line = self.line

    # Expressions

    def bind(self, argument: Argument) -> Expression:
        """The value of a parsed expression here, or as much of it as is known."""
        if isinstance(argument, int):
            return argument
        if isinstance(argument, str):
            return self._bind_name(argument)
        if isinstance(argument, Operation):
            return combine(argument.operator, self.bind(argument.left), self.bind(argument.right))
        if isinstance(argument, Relocation):
            return self.relocate(argument.kind, self.bind(argument.argument))
        if isinstance(argument, Memory) and argument.offset is None:
            return self._bind_name(argument.base)
        if isinstance(argument, bytes):
            raise Problem("expected a number, not a string; a character is written as 'c'", '"')
        raise Problem("expected a number or a label")

    def relocate(self, kind: str, value: Expression) -> Expression:
        if isinstance(value, int) and kind in ("hi", "lo"):
            return high_part(value) if kind == "hi" else low_part(value)
        if kind == "tls_ie_pcrel_hi":
            return Relocation("pcrel_hi", self.got_entry(Relocation("tprel", value)))
        if kind == "got_pcrel_hi":
            return Relocation("pcrel_hi", self.got_entry(value))
        return Relocation(kind, value)

    def got_entry(self, value: Expression) -> Symbol:
        """The place of `value` in the table through which position-independent code loads."""
        if value not in self._got:
            table = self.find_section(".got", "data")
            table.alignment = 4
            self._got[value] = table.place(Symbol(".got"))
            table.add_fixup(DataField(4), value, self.line)
            table.data += bytes(4)
        return self._got[value]

    def value(self, text: str) -> Expression:
        return self.bind(parse_one(text))

    def constant(self, text: str) -> int:
        """A value that is needed now."""
        return self.known(self.value(text), text.strip())

    def known(self, value: Expression, text: str) -> int:
        settled = self._fold(value)
        if not isinstance(settled, int):
            raise Problem(f"'{text}' must be a constant that is known by this line", text)
        return settled

    def _fold(self, value: Expression) -> Expression:
        """Take in the definitions made since `value` was bound."""
        if isinstance(value, Symbol) and value.value is not None:
            self.context.count_expansion(1, 0)
            return self._fold(value.value)
        if isinstance(value, Operation):
            return combine(value.operator, self._fold(value.left), self._fold(value.right))
        return value

    def _bind_name(self, name: str) -> Expression:
        self.bindings += 1
        if self.bindings > limits.SYMBOL_USES:
            raise Fatal(f"symbols are used more often than the limit of {limits.SYMBOL_USES:,}")
        if name in self.formulas:
            self.context.count_expansion(1, 0)
            return self.bind(self.formulas[name])
        symbol = self.symbols.get(name)
        if symbol is None:
            if name == ".":
                return self.section.place(Symbol("."))
            return self._numeric_label(name) if name[0].isdigit() else self.symbol(name)
        value = symbol.value
        if value is None or symbol.binding == "weak":
            return symbol
        if not isinstance(value, int) and not (split(value)[0] or symbol).section:
            value = self._fold(value) if self._is_shallow(value) else value
            return value if isinstance(value, int) else symbol
        return value

    @staticmethod
    def _is_shallow(value: Expression) -> bool:
        """It rests on labels and numbers alone, so settling it is quick and ends."""
        if isinstance(value, Operation):
            return ObjectFile._is_shallow(value.left) and ObjectFile._is_shallow(value.right)
        return not isinstance(value, Symbol) or value.value is None or isinstance(value.value, int)

    def _numeric_label(self, name: str) -> Symbol:
        key = name.lstrip("0")
        if key not in self._numeric_labels:
            if name[-1] == "b":
                raise Problem(f"there is no label '{name[:-1]}:' before this line", name)
            self._numeric_labels[key] = Symbol(name)
        return self._numeric_labels[key]

    # Contents

    def fill(self, pattern: bytes, count: int) -> None:
        section = self.section
        size = len(pattern) * count
        if count < 0:
            raise Problem(f"cannot reserve a negative amount ({count})")
        if section.kind == "zero" and not any(pattern):
            section.reserved += size
            if section.reserved > limits.IMAGE_END:
                raise Fatal(f"{size:,} more bytes pass the limit of {limits.IMAGE_END:#x} for data")
        elif size:
            self.context.count_bytes(size)
            self.store(pattern * count)
            section.gnu_boundaries.append(section.offset)

    def store(self, data: bytes) -> None:
        if self.section.kind == "zero" and any(data):
            raise Problem(f"{self.section.name} holds only zeros; put this in .data")
        self.section.data += data

    def align(self, boundary: int, fill: bytes | None, most: int = limits.ALIGNMENT) -> None:
        section = self.section
        section.alignment = max(section.alignment, boundary)
        if fill is None and section.kind != "code":
            fill = b"\0"
        if section.subsection or (section.frags and most < boundary):
            known = 1
        else:
            known = min(section.known_alignment, boundary) if section.frags else boundary
        size = -section.offset % known
        self.fill(padding(size if size <= most else 0, fill), 1)
        if known < boundary:
            section.add_frag(Alignment(boundary, fill, most, known), self.line)

    def align_with_labels(self, boundary: int, first_label: int = 0) -> None:
        """Align as RARS does: the labels that stand here move to the aligned place."""
        section = self.section
        labels = self.section.labels
        here = section.offset, len(section.frags)
        moved = len(labels)
        while moved > first_label and (labels[moved - 1].offset, labels[moved - 1].frag) == here:
            moved -= 1
        self.align(boundary, None)
        for label in labels[moved:]:
            section.place(label)

    def begin_instruction(self) -> Section:
        section = self.section
        if section.kind != "code":
            self._leave_data()
            section = self.section
        elif len(section.data) % self.context.alignment and self.knows_alignment():
            self._realign_code()
        if not self.first_instruction:
            self.first_instruction = section.place(Symbol("."))
            self.first_instruction.line = self.line
        self.open_list = ""
        section.lines.add(self.line, len(section.data), len(section.frags))
        return section

    def knows_alignment(self) -> bool:
        """Whether the offset in this section tells if an instruction could start here."""
        return self.section.known_alignment >= self.context.alignment

    def finish(self) -> None:
        """Pad each code section to its own alignment, as GNU as does."""
        last = {s.name: s for s in sorted(self.sections.values(), key=lambda s: s.subsection)}
        for section in self.sections.values():
            if section.subsection:
                head = self.sections[section.name, 0]
                head.alignment = max(head.alignment, section.alignment)
        for name, section in last.items():
            if section.kind == "code" and section.origin is None:
                self.section = section
                self.align(self.sections[name, 0].alignment, None)

    def release(self) -> None:
        """Free the symbols now. They refer to one another, so they would wait for the collector."""
        self.symbols.clear()
        for section in self.sections.values():
            section.release()

    def _realign_code(self) -> None:
        owed = self.section.deferred_alignment
        if owed is not None or self.choice.syntax.is_course:
            self.align_with_labels(self.context.alignment, owed or 0)
            self.context.has_realigned_code |= self.context.alignment == BASE_SIZE

    def _leave_data(self) -> None:
        section = self.section
        if section.kind == "zero" or (section.name == ".data" and self.choice.syntax.is_course):
            raise Fatal(f"this instruction is in {section.name}; put '.text' before the code")
        if section.kind == "data" and not section.name.startswith((".data", ".sdata", ".tdata")):
            section.kind = "code"  # a section of the user's own, given no flags
            section.alignment = max(section.alignment, self.context.alignment)


def _already_defined(name: str, first: Line) -> Problem:
    hint = "; a macro that is used twice needs numeric labels, such as '1:'" if first.caller else ""
    return Problem(f"'{name}' is already defined at {first.place}{hint}", name)
