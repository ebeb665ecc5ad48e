"""Runs `.S` files through the system's C preprocessor, and keeps track of their lines.

Course files are often named `.S` too, and have comments such as `# if the sum is zero`. So a file
is preprocessed only if it has a line that is plainly a directive.

`cpp` would open any file that source names, so it sees only copies, in which each `#include` names
another copy. Where a macro gives the name, or the file may not be read, the copy asks for a file
that cannot exist. If cpp gets there, its error spells the name out, and the next run has an answer.
"""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Abort, Fatal, Problem
from rvhd.assembler.object_file import Context
from rvhd.assembler.source import Line, SourceFile, read_source, statements
from rvhd.errors import RvhdError
from rvhd.isa import REGISTER_NUMBERS
from rvhd.platforms import platform

_DIRECTIVE = r"""(?m)^[ \t]*#(?:[ \t]*include[ \t]*["<]|define[ \t]+\w|[ \t]*endif\b)"""
_CONDITION = r"(?m)^[ \t]*#[ \t]*endif\b"
_PROGRAMS = ("cpp", "riscv64-unknown-elf-cpp", "riscv32-unknown-elf-cpp", "clang-cpp")
#: What `gcc -march=rv32i -mabi=ilp32` defines and assembly asks about.
_PREDEFINED = """
    __riscv __riscv_xlen=32 __riscv_i
    __riscv_zicsr __riscv_zifencei __riscv_float_abi_soft __riscv_cmodel_medlow __ELF__
    __SIZEOF_POINTER__=4 __SIZEOF_LONG__=4 __SIZEOF_INT__=4
"""
_OPTIONS = "-x assembler-with-cpp -undef -nostdinc -w -fno-diagnostics-color -fmax-errors=100"
#: Operators that would make cpp look at a file.
_UNDEFINED = ("_Pragma", "__has_include", "__has_include_next", "__has_embed")
_HEADER = r""""[^"\n*]*+"|<[^>\n*]*+>"""
#: Whatever may name a file. It also matches inside comments, so that it need not lex as cpp does.
_NAMES_A_FILE = rf"""(?mx)
    (?P<start> (?: ^[^\S\n]*+(?:\#|%:) | \*/[^\S\n]*+(?:\#|%:)? ) [^\S\n]*+ )
    (?: (?P<directive> include|include_next|import ) (?a:\b) (?: [^\S\n] | /\*[^*\n]*+\*/ )*+
        (?P<operand> {_HEADER} | (?:(?!/[/*]|\*/).)*+ )
      | (?: line | embed | pragma(?![ \t]+(?:once|push_macro|pop_macro)) ) (?a:\b) | \w*+\\[uUN] )
    | \b__has_(?P<test> include|include_next ) [ \t]*+\( [ \t]*+(?P<tested> {_HEADER} )[ \t]*+\)
"""
_MAIN = "<stdin>"


def wants_preprocessing(file: SourceFile) -> bool:
    return file.name.endswith((".S", ".sx")) and bool(re.search(_DIRECTIVE, file.text))


def plain_defines(file: SourceFile) -> dict[str, str]:
    """Venus honours `#define NAME 4` in any file, and to GNU as it is a comment.

    Those count that give a number or a register to a name which GNU as would find undefined.
    """
    if "#define" not in file.text or re.search(_CONDITION, file.text):
        return {}
    pairs = re.findall(
        r"(?m)^[ \t]*#define[ \t]+((?!\d)\w+)[ \t]+(-?\w+)[ \t]*(?:#.*)?$", file.text
    )
    found = re.findall(r"(?<!\w)(\w++)[ \t]*+[:=]|\.(?:eq\w+|set|ifn?def)[ \t]+(\w+)", file.text)
    taken = {*REGISTER_NUMBERS, *(label or constant for label, constant in found)}
    counts = Counter(name for name, _ in set(pairs))
    return {
        name: value
        for name, value in pairs
        if name not in taken and counts[name] == 1
        if value in REGISTER_NUMBERS or value.lstrip("-")[0].isdigit()
    }


def preprocess(
    context: Context, file: SourceFile, defines: Mapping[str, int | str]
) -> Iterator[Line]:
    from rvhd.tools import temporary_folder

    with temporary_folder() as folder:
        copies = _Copies(context, file, folder)
        output = _run_to_end(context, copies, defines)
    longest = copies.characters + limits.EXPANDED_STATEMENT_LENGTH
    for source, number, text in copies.split(output):
        context.inputs.append(source.name)
        for line in statements(text, source, number):
            if len(line.text) > longest:
                context.diagnostics.add(Line("", source, line.number), Fatal(limits.TOO_LONG))
            yield line


class _Copies:
    """The files that cpp may open. Their names, like those of our macros, cannot be guessed."""

    def __init__(self, context: Context, main: SourceFile, folder: Path) -> None:
        self._include_path = context.include_path
        self._folder = folder
        self._secret = f"__{os.urandom(8).hex()}"
        self._names: dict[str, str] = {}
        self._unwritten: list[tuple[SourceFile, str]] = []
        #: By the name under which cpp reports them.
        self.sources: dict[str, SourceFile] = {}
        self.statements = self.characters = 0
        #: The main file, then the file for each include that cpp has had to ask about, in order.
        self.answers = [self._add(main, _MAIN)]

    def write(self) -> Path:
        """Bring the folder up to date, and give the file to preprocess."""
        while self._unwritten:
            source, label = self._unwritten.pop()
            text = re.sub(_NAMES_A_FILE, partial(self._redirect, source), _spliced(source.text))
            self._write(self._names[label], f'#line 1 "{label}"\n{text}\n')
        secret = self._secret
        for index, answer in enumerate(self.answers):
            following = f'"{secret}.answer{index + 1}"'
            if index + 1 == len(self.answers):
                following = f"{secret}_quote({secret} __VA_ARGS__ {secret})"
            self._write(
                f"{secret}.answer{index}",
                f"#define {secret}_quote(...) #__VA_ARGS__\n#undef {secret}_ask\n"
                f'#define {secret}_ask(...) {following}\n#include "{answer}"\n',
            )
        return self._folder / f"{secret}.answer0"

    def answer(self, source: SourceFile, message: str) -> None:
        """Take in the file that cpp's error asks for. Any other error is the user's."""
        asked = re.search(rf"{self._secret} (\w+) ?(.*) {self._secret}", message)
        if not asked:
            raise Problem(message)
        if len(self.answers) > limits.COMPUTED_INCLUDES:
            raise Fatal(f"macros name more includes than the limit of {limits.COMPUTED_INCLUDES}")
        self.answers.append(self._include(source, asked[1], re.sub(r"\\(.)", r"\1", asked[2])))

    def split(self, output: str) -> list[tuple[SourceFile, int, str]]:
        """Each stretch of cpp's output, after the file and line where it starts."""
        _, *parts = re.split(r'(?m)^# (\d{1,9}) "(.*)"[ \d]*\n', output.replace("\r\n", "\n"))
        stretches = []
        source = self.sources[_MAIN]
        for number, label, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            source = self.sources.get(label, source)
            stretches.append((source, int(number), text))
        return stretches

    def _redirect(self, source: SourceFile, match: re.Match[str]) -> str:
        start, directive, operand, test, tested = match.groups()
        if test:
            with suppress(Problem):
                self._find(source, test, tested)
                return "1"
            return "0"
        if not directive:
            return f"{start}ignored"  # in assembly, an unknown directive is a comment
        with suppress(Problem, RvhdError):
            word = "import" if directive == "import" else "include"
            return f'{start}{word} "{self._include(source, directive, operand)}"'
        return f"{start}include {self._secret}_ask({directive} {operand})"

    def _find(self, source: SourceFile, directive: str, header: str) -> Path:
        if not re.fullmatch(r'".+"|<.+>', header):
            raise Problem(f'#{directive} expects "FILE" or <FILE>')
        here = Path(source.name).parent
        folders = self._include_path.include_dirs
        if directive == "include_next":
            holders = (n for n, folder in enumerate(folders) if here.is_relative_to(folder))
            folders = folders[next(holders, -1) + 1 :]
        elif header[0] == '"':
            folders = [here, *folders]
        return self._include_path.find(header[1:-1], folders)

    def _include(self, source: SourceFile, directive: str, header: str) -> str:
        from urllib.parse import quote

        path = self._find(source, directive, header)
        label = quote(bytes(path.parent.resolve() / path.name))
        return self._names.get(label) or self._add(read_source(path), label)

    def _add(self, source: SourceFile, label: str) -> str:
        self.sources[label] = source
        self._names[label] = f"{self._secret}.{len(self._names)}"
        self._unwritten.append((source, label))
        self.statements += _count_statements(source.text)
        self.characters += len(source.text)
        return self._names[label]

    def _write(self, name: str, text: str) -> None:
        (self._folder / name).write_text(text, "utf-8", "surrogateescape", newline="\n")


def _spliced(text: str) -> str:
    """Continued lines joined, with blank lines after them to keep the numbering."""

    def join(match: re.Match[str]) -> str:
        line, count = re.subn(r"\\[^\S\n]*+\n", "", match[0])
        return line + "\n" * count

    return re.sub(r"(?m)^(?:.*\\[^\S\n]*+\n)++.*", join, text)


def _count_statements(text: str) -> int:
    return text.count("\n") + text.count(";")


def _run_to_end(context: Context, copies: _Copies, defines: Mapping[str, int | str]) -> str:
    deadline = time.monotonic() + limits.PREPROCESSOR_WALL_SECONDS
    while time.monotonic() < deadline:
        output, errors = _run(context, copies, defines)
        if errors is None:
            return output
        answered = len(copies.answers)
        found = re.findall(r"(?m)^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*?)\r?$", errors)
        for label, number, message in found:
            if source := copies.sources.get(label):
                try:
                    copies.answer(source, message)
                except Problem as problem:
                    context.diagnostics.add(Line("", source, int(number)), problem)
        if len(copies.answers) == answered:
            break
    if not context.diagnostics:
        reason = "its macros and includes pass the limit on its time or memory"
        if option_error := re.match(r"\S+ (?:fatal )?error: (?!.* signal )(.*)", errors or ""):
            reason = option_error[1]
        failure = Fatal(f"the C preprocessor failed: {reason}")
        context.diagnostics.add(Line("", copies.sources[_MAIN], 1), failure)
    raise Abort


def _run(
    context: Context, copies: _Copies, defines: Mapping[str, int | str]
) -> tuple[str, str | None]:
    """The preprocessor's output, and its messages if it failed."""
    import shutil
    from subprocess import DEVNULL, PIPE
    from tempfile import TemporaryFile

    from rvhd.tools import running

    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        name = copies.sources[_MAIN].name
        raise RvhdError(f"{name}: uses the C preprocessor; install 'cpp', which comes with GCC")
    main = copies.write()
    seconds = limits.PREPROCESSOR_SECONDS + (copies.characters >> 20)
    memory = limits.PREPROCESSOR_MEMORY + 32 * copies.characters
    command = [program, *_OPTIONS.split(), str(main)]
    if platform.HAS_GNU_CPP and "clang" not in program:
        command.append("-ftrack-macro-expansion=0")  # which would take most of GCC's memory
    command += [f"-U{name}" for name in _UNDEFINED]
    command += ["-D__has_include(x)=the name must be written out"]
    command += [f"-D{definition}" for definition in _PREDEFINED.split()]
    command += [f"-D{name}" for name in context.architecture.macros()]
    command += [f"-D{name}={value}" for name, value in defines.items()]
    context.count_expansion(-copies.statements, -copies.characters)  # only the growth counts
    output = bytearray()
    environment = {**os.environ, "LC_ALL": "C"}
    with TemporaryFile() as errors, platform.limited(command, seconds, memory) as (command, admit):
        with running(command, stdin=DEVNULL, stdout=PIPE, stderr=errors, env=environment) as cpp:
            admit(cpp.pid)
            assert cpp.stdout
            try:
                while chunk := cpp.stdout.read(1 << 16):
                    output += chunk
                    context.count_expansion(_count_statements(chunk.decode("latin-1")), len(chunk))
            except Fatal as problem:
                cpp.stdout.close()  # which ends cpp
                source, number, text = copies.split(output.decode("latin-1"))[-1]
                context.diagnostics.add(Line("", source, number + text.count("\n")), problem)
        errors.seek(0)
        messages = errors.read().decode(errors="surrogateescape") if cpp.returncode else None
    return output.decode(errors="surrogateescape"), messages
