"""Reads one file's statements in order, following macros, repeats, conditions and includes.

Each of those reads a new run of statements, by recursion. Everything else goes to the instruction
or directive of its name. Most instructions take a shorter way: one that names no symbol is
assembled only the first time, and `plain` and `templates` assemble those like earlier ones.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from rvhd.assembler import limits, macros, pseudo
from rvhd.assembler.choice import two_readings
from rvhd.assembler.conditions import CONDITIONS
from rvhd.assembler.data import DATA, LISTS
from rvhd.assembler.diagnostics import Fatal, Problem
from rvhd.assembler.directives import DESCRIPTIVE, DIRECTIVES, GNU_ONLY, UNLIKE_RARS, name_and_value
from rvhd.assembler.expressions import Expression, Memory
from rvhd.assembler.forms import Forms, forms_of
from rvhd.assembler.instructions import assemble_insn, assemble_instruction, register_number
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_operands, parse_statement, parse_string
from rvhd.assembler.plain import PlainInstructions
from rvhd.assembler.source import QUOTED, Line, SourceFile, read_source, statements
from rvhd.assembler.templates import Position, Templates
from rvhd.errors import RvhdError
from rvhd.isa.march import widened, with_march

#: Compilers repeat a few thousand plain statements. Remembering all would only take memory.
_REMEMBERED = 1 << 14
_REPEATS = (".rept", ".rep", ".irp", ".irpc")
_MACRO_ENDS = (".endm", ".end_macro", ".endmacro")
_OPENERS = {".endr": ".rept", **dict.fromkeys(_MACRO_ENDS, ".macro")}
_VARYING_REPEAT = re.compile(r"\.(rep|irp).*\\", re.IGNORECASE)
_TAKES_A_NAME = re.compile(r"^\.(eqv|ifn?def)\b")
_LEADING_ZEROS = re.compile(rf"({QUOTED})|(?<![\w.$])0+(?=\d+\b)")


class _ExitMacro(Exception):
    pass


class _EndFile(Exception):
    pass


class Reader:
    def __init__(self, obj: ObjectFile) -> None:
        self.obj = obj
        self.context = obj.context
        self.choice = obj.choice
        self._lines: Iterator[Line] = iter(())
        #: The `.if` of each branch that is being read.
        self._open_conditions: list[Line] = []
        self._depth = 0
        #: How often the repeats around these statements are sure to read them.
        self._repeats = 1
        self._macros = macros.Macros(obj)
        self._replacements = obj.replacements
        self._assembled: dict[str, bytes] = {}
        self._templates = Templates(obj)
        self._follow_architecture()
        self._semicolons_in_doubt = False
        self._has_octal = self.choice.dialect.syntax.has_octal
        self._controls: dict[str, Callable[[str], object]] = {
            **{name: partial(self._if, name) for name in CONDITIONS},
            **dict.fromkeys((".else", ".elseif", ".elif"), self._else),
            **{name: partial(self._unmatched_end, name) for name in _OPENERS},
            ".endif": lambda text: self._close_condition(),
            ".macro": self._define_macro,
            ".purgem": self._macros.purge,
            ".exitm": self._exit_macro,
            ".altmacro": partial(self._macros.set_alternate_syntax, True),
            ".noaltmacro": partial(self._macros.set_alternate_syntax, False),
            ".rept": self._repeat,
            ".rep": self._repeat,
            ".irp": partial(self._repeat_for, False),
            ".irpc": partial(self._repeat_for, True),
            ".include": self._include,
            ".eqv": self._eqv,
            ".end": self._end,
        }

    def read(self, lines: Iterable[Line]) -> None:
        with suppress(_EndFile):
            self._read(lines)
        try:
            self.obj.finish()
        except Problem as problem:
            self._report(self.obj.line, problem)

    def statements_of(self, file: SourceFile) -> Iterator[Line]:
        if not self.choice.mattered and re.search(r"0\d(?<=[\s,(-]..)", file.text):
            self.choice.mattered = True  # a leading zero means octal only to some
        comments = self.choice.stated and self.choice.syntax.is_course
        return statements(file.text, file, semicolon_comments=comments)

    def define(self, name: str, text: str) -> None:
        """Let `name` stand for a number, or else for any text."""
        text = macros.replace_words(text, self._replacements)
        try:
            value = self.obj.value(text)
        except Problem:
            value = text
        if isinstance(value, int):
            if self._replacements.pop(name, None) is not None:
                self._assembled.clear()
            self.obj.assign(name, value)
        else:
            self._replacements[name] = text
            self._assembled.clear()

    def _read(self, lines: Iterable[Line], repeats: int = 1) -> None:
        if self._depth > limits.NESTING:
            raise Fatal(f"macros and includes nest deeper than the limit of {limits.NESTING}")
        obj = self.obj
        assembled = self._assembled
        outer = self._lines, self._open_conditions, self._repeats, obj.line
        self._lines = iter(lines)
        self._open_conditions = []
        self._repeats = repeats
        self._depth += 1
        try:
            for line in self._lines:
                obj.line = line
                try:
                    if line.after_semicolon and not self._is_statement(line):
                        continue
                    if code := assembled.get(line.text):
                        obj.begin_instruction().data += code
                    elif line.after_semicolon or self._replacements or not self._look_up(line.text):
                        self._statement(line.text)
                except Problem as problem:
                    self._report(line, problem)
                except RecursionError:
                    self._report(line, Fatal("this nests too deeply, or is defined by itself"))
                except RvhdError as error:
                    self._report(line, Fatal(str(error)))
            for line in self._open_conditions:
                self._report(line, Problem("this condition has no .endif"))
        finally:
            self._lines, self._open_conditions, self._repeats, obj.line = outer
            self._depth -= 1

    def _look_up(self, text: str) -> bool:
        """Add an instruction without parsing it, if it resembles an earlier one."""
        if text.startswith("."):  # a directive, or a compiler's label
            return False
        if code := self._plain.assemble(text):
            self.obj.begin_instruction().data += code
            if len(self._assembled) < _REMEMBERED and not self._replacements:
                self._assembled[text] = code
            return True
        return self._templates.emit(text)

    def _statement(self, source: str) -> None:
        obj = self.obj
        text = self._replaced(source) if self._replacements else source
        if not self._has_octal:
            text = _LEADING_ZEROS.sub(lambda match: match[1] or "", text)
        labels, word, rest = parse_statement(text)
        if labels and not word and rest and labels[-1][0].isdigit():  # more data, as `7:3`
            labels, rest = labels[:-1], f"{labels[-1]}:{rest}"
        for label in labels:
            self._define_label(label)
        name = word.lower()
        if name in GNU_ONLY and not obj.line.after_semicolon:
            self.choice.marks.add("gnu")
        elif name in UNLIKE_RARS or obj.line.after_semicolon:
            self.choice.marks.add("unlike rars")
        if name in DESCRIPTIVE or not (word or rest):
            return
        if word in self._macros and self._use_macro(word, rest):
            return
        if name in self.forms.mnemonics:
            is_rewritten = labels or self._replacements or obj.line.after_semicolon
            if not (is_rewritten and self._look_up(f"{word} {rest}")):
                self._instruction(self.forms, name, rest, None if labels else source)
        elif name in DATA:
            self._data(name, rest)
        elif name in DIRECTIVES:
            self._directive(name, rest)
        elif name in self._controls:
            self._controls[name](rest)
        elif name == ".insn":
            obj.begin_instruction()
            assemble_insn(obj, rest)
        elif self._continues_list(word, rest):
            self.choice.marks.add("course")
            self._data(obj.open_list, f"{word} {rest}".strip())
        elif forms := self._extension_forms(word):
            self._instruction(forms, name, rest, None if labels else source)
        else:
            raise self._unknown(word, rest)

    def _define_label(self, label: str) -> None:
        try:
            if label in (".data", ".text"):  # RARS overlooks the colon
                self.choice.marks.add("rars")
                DIRECTIVES[label](self.obj, "")
            else:
                self.obj.define_label(label)
        except Problem as problem:
            self._report(self.obj.line, problem)

    def _directive(self, name: str, text: str) -> None:
        obj = self.obj
        obj.open_list = ""
        architecture = obj.architecture
        was_pic = obj.is_pic
        DIRECTIVES[name](obj, text)
        if obj.architecture != architecture:
            self._follow_architecture()
        elif obj.is_pic != was_pic:
            self._templates.clear()

    def _unknown(self, word: str, rest: str) -> Problem:
        from rvhd.assembler.hints import unknown_word

        if word.startswith("."):
            known = [*DATA, *DIRECTIVES, *sorted(DESCRIPTIVE), *self._controls, ".insn"]
        else:
            known = [*sorted(forms_of(widened(self.context.isa)).mnemonics), *self._macros.names()]
        return unknown_word(word, rest, known)

    def _replaced(self, source: str) -> str:
        """The statement with the text of each `.eqv` name in it."""
        if _TAKES_A_NAME.search(source):
            return source
        text = macros.replace_words(source, self._replacements)
        if len(text) > len(source):  # an added operand is as much work as a statement
            operands = max(0, text.count(",") - source.count(","))
            self.context.count_expansion(operands, len(text) - len(source))
        return text

    def _instruction(self, forms: Forms, mnemonic: str, text: str, source: str | None) -> None:
        """The bytes are kept for the next time that `source` is read, unless they may differ."""
        obj = self.obj
        section = obj.begin_instruction()
        bindings = obj.bindings
        start = Position(len(section.data), len(section.fixups), len(section.frags))
        assemble_instruction(obj, forms, mnemonic, text)
        if mnemonic in pseudo.REAL_IN_ZBB and "zbb" not in obj.architecture.on:
            self.context.emulates_zbb = True
        if obj.bindings != bindings:
            if mnemonic not in self._macros:
                self._templates.learn(f"{mnemonic} {text}", start)
        elif source:
            self._assembled[source] = bytes(section.data[start.offset :])

    def _follow_architecture(self) -> None:
        on = self.obj.architecture.on
        self.forms = forms_of(with_march(self.context.isa, on))
        self.context.switch_on(on)
        self.obj.is_compressing = "c" in on
        self._plain = PlainInstructions(self.forms, "c" in on, self._macros)
        self._assembled.clear()
        self._templates.clear()

    def _extension_forms(self, word: str) -> Forms | None:
        """Find an instruction of a standard extension that is not on, if the source may use it."""
        architecture = self.obj.architecture
        context = self.context
        extension = forms_of(widened(context.isa)).extension_of(word.lower())
        if extension is None:
            return None
        forms = forms_of(with_march(context.isa, architecture.allowed))
        if word.lower() not in forms.mnemonics:
            raise architecture.refusal(extension, word)
        context.imply(extension)
        return forms

    def _data(self, name: str, text: str) -> None:
        obj = self.obj
        if obj.section.kind == "dropped":
            return
        if name == ".asciiz":
            self.choice.marks.add("venus")
        obj.open_list = name if name in LISTS else ""
        obj.section.begin(obj.line)
        DATA[name](obj, text)

    def _continues_list(self, word: str, rest: str) -> bool:
        obj = self.obj
        if not obj.open_list or obj.line.after_semicolon or self.choice.is_surely_gnu:
            return False
        takes_names = not obj.open_list.startswith((".asci", ".string"))
        is_value = not (word.startswith(".") or rest.startswith(".") or obj.section.kind == "code")
        is_value &= register_number(obj, rest.replace(",", " ").partition(" ")[0]) is None
        return not word or (takes_names and is_value)

    # A `;` parts statements, unless the user names a dialect in which it starts a comment.

    def _is_statement(self, line: Line) -> bool:
        is_doubtful = line.after_semicolon == "first" and not self.choice.is_surely_gnu
        if is_doubtful and not self._semicolons_in_doubt:
            raise Problem("")
        return not self._semicolons_in_doubt

    def _report(self, line: Line, problem: Problem) -> None:
        if line.after_semicolon and not isinstance(problem, Fatal) and "\n" not in problem.message:
            if not self.choice.is_surely_gnu:
                self._semicolons_in_doubt = self.choice.needs_verdict = True  # say it only once
                why = f" ({problem.message})" if problem.message else ""
                gnu = f"'{line.text}' is another statement{why}"
                problem = two_readings(";", gnu, "the rest of the line is a comment")
                line = Line(";", line.file, line.number, line.caller)
            elif problem.message.startswith("unknown"):
                problem.message += (
                    "\nin GNU syntax, ';' starts another statement and '#' a comment; "
                    "with --dialect rars, venus or ripes, ';' starts a comment"
                )
        self.context.diagnostics.add(line, problem)

    # Blocks

    def _collect(self, openers: Sequence[str], ends: Sequence[str]) -> tuple[list[Line], str]:
        """The statements up to the end of this block, and the word that ended it."""
        body = []
        depth = 0
        for line in self._lines:
            labels, word, _ = parse_statement(line.text)
            word = word.lower()
            if word in ends and depth == 0:
                if labels:
                    body.append(Line(":".join(labels) + ":", line.file, line.number, line.caller))
                return body, word
            depth += (word in openers) - (word in ends)
            body.append(line)
        raise Fatal(f"this block has no {' or '.join(ends[:2])}")

    def _expand(self, lines: Iterable[Line], repeats: int = 1) -> None:
        body = []
        for line in lines:  # each may have grown, so all of them together may not fit in memory
            self.context.count_expansion(1, len(line.text))
            body.append(line)
        if not body:
            self.context.count_expansion(1, 0)
        self._read(body, repeats)

    def _unmatched_end(self, name: str, text: str) -> None:
        raise Problem(f"there is no {_OPENERS[name]} for this {name}")

    def _include(self, text: str) -> None:
        path = self.obj.find_file(parse_string(text))
        file = read_source(path)
        self.context.inputs.append(file.name)
        self.context.count_expansion(20, len(file.text))  # opening a file is slow
        self._expand(self.statements_of(file))

    def _end(self, text: str) -> None:
        if text:  # MIPS marks the end of a function so
            raise Problem("'.end' ends the whole file, and takes no name", text)
        raise _EndFile

    def _eqv(self, text: str) -> None:
        name, value = name_and_value(self.obj, text)
        formula = self._formula(value) if text[len(name) :].lstrip().startswith(",") else None
        if formula is not None:
            self.obj.assign(name, self.obj.bind(formula), once=True)
            if not isinstance(formula, int):
                self.obj.formulas[name] = formula
        else:
            self.choice.marks.add("rars")
            self.define(name, value)

    def _formula(self, text: str) -> Expression | None:
        try:
            (value,) = parse_operands(macros.replace_words(text, self._replacements))
        except (Problem, ValueError):
            return None
        if not isinstance(value, Expression) or isinstance(value, Memory):
            return None
        return value if register_number(self.obj, value) is None else None

    # Conditions

    def _if(self, name: str, text: str) -> None:
        opening = self.obj.line
        while not self._holds(name, text):
            name, text = self._skip(opening, (".else", ".elseif", ".elif", ".endif"))
            if name == ".endif":
                return
            if name == ".else":
                break
            name = ".if"
        self._open_conditions.append(opening)

    def _holds(self, name: str, text: str) -> bool:
        try:
            return CONDITIONS[name](self.obj, text)
        except Problem as problem:
            self._report(self.obj.line, problem)
            return False

    def _else(self, text: str) -> None:
        self._skip(self._close_condition(), (".endif",))

    def _close_condition(self) -> Line:
        if not self._open_conditions:
            raise Problem("there is no .if for this")
        return self._open_conditions.pop()

    def _skip(self, opening: Line, ends: Sequence[str]) -> tuple[str, str]:
        depth = 0
        for line in self._lines:
            _, word, text = parse_statement(line.text)
            word = word.lower()
            if word in ends and depth == 0:
                self.obj.line = line
                return word, text
            depth += (word in CONDITIONS) - (word == ".endif")
        self._report(opening, Problem("this condition has no .endif"))
        return ".endif", ""

    # Repeats

    def _repeat(self, text: str) -> None:
        body, _ = self._collect(_REPEATS, (".endr",))
        count = self.obj.constant(text)
        if count < 0:
            raise Problem(f"cannot repeat {count} times", text)
        if body:
            self.context.count_expansion(count * len(body), count * sum(len(b.text) for b in body))
            repeats = self._nested_repeats(count, body) if text.isdigit() else count
            self._read((line for _ in range(count) for line in body), repeats)

    def _repeat_for(self, by_character: bool, text: str) -> None:
        body, _ = self._collect(_REPEATS, (".endr",))
        match = re.fullmatch(r"([\w.$]+)\s*,?\s*(.*)", text)
        if not match:
            raise Problem("expected a name, then the values that it takes", text)
        name, listed = match.groups()
        if by_character:
            values = list(macros.unquoted(listed) if '"' in listed else "".join(listed.split()))
        else:
            values = [macros.unquoted(value) for value, _ in macros.split_arguments(listed)]
        repeats = self._nested_repeats(len(values), body)
        may_vary = any(_VARYING_REPEAT.search(line.text) for line in body)
        if may_vary or self._macros.has_alternate_syntax:
            repeats = 1
        for value in values or [""]:
            self._expand(self._macros.substituted(body, {name: value}, None), repeats)

    def _nested_repeats(self, count: int, body: list[Line]) -> int:
        """Refuses at once what the repeats around this one would take seconds to reach."""
        repeats = count if self._open_conditions else count * self._repeats
        if repeats * len(body) > limits.EXPANDED_STATEMENTS:
            self.context.count_expansion(repeats * len(body), 0)
        return repeats

    # Macros

    def _define_macro(self, text: str) -> None:
        body, end = self._collect((".macro",), _MACRO_ENDS)
        self._assembled.clear()
        self._templates.clear()
        self._plain.note_macro()
        self._macros.define(text, body, end)

    def _use_macro(self, word: str, text: str) -> bool:
        lines = self._macros.expansion(word, text, word.lower() in self.forms.mnemonics)
        if lines is None:
            return False
        with suppress(_ExitMacro):
            self._expand(lines)
        return True

    def _exit_macro(self, text: str) -> None:
        if not self.obj.line.caller:
            raise Problem("this is not inside a macro")
        raise _ExitMacro
