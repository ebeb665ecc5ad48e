"""Writes LLVM IR as text, which is many times quicker than building it from objects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rvhd.platforms import platform

#: An IR operand: the name of a value, or a number known now.
Term = int | str

RARELY = (1, 100_000)
USUALLY = (100_000, 1)
#: 2^64 over the golden ratio. Multiplying an i64 by it spreads the key into the top bits.
HASH_FACTOR = 0x9E3779B97F4A7C15


class Field(NamedTuple):
    offset: int
    type: str


class Function:
    """One function under construction. Its first parameter is always `%base`."""

    def __init__(self, header: str) -> None:
        self.lines = [f"define {header} {platform.FUNCTION_ATTRIBUTES} {{", "entry:"]
        self.block = "entry"
        self._names = 0
        self._open = True
        self._tables: dict[str, str] = {}

    def text(self) -> str:
        tables = "".join(f"{name} = private constant {t}\n" for t, name in self._tables.items())
        return tables + "\n".join(self.lines) + "\n}\n"

    @property
    def symbol(self) -> str:
        return "@" + self.lines[0].partition("@")[2].partition("(")[0]

    def table(self, type: str, entries: Sequence[Term]) -> str:
        """The address of a constant array."""
        array = f"[{len(entries)} x {type}] [{', '.join(f'{type} {n}' for n in entries)}]"
        return self._tables.setdefault(array, f"{self.symbol}.table{len(self._tables)}")

    def name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def let(self, operation: str) -> str:
        self._names += 1
        name = f"%v{self._names}"
        self.lines.append(f"{name} = {operation}")
        return name

    def do(self, operation: str) -> None:
        self.lines.append(operation)

    def reserve_line(self) -> int:
        """The index of an empty line, to be filled in later."""
        self.lines.append("")
        return len(self.lines) - 1

    def label(self) -> str:
        self._names += 1
        return f"b{self._names}"

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block, self._open = label, True

    def end(self, terminator: str) -> None:
        self.lines.append(terminator)
        self._open = False

    def jump(self, label: str) -> None:
        self.end(f"br label %{label}")

    def branch(self, test: Term, yes: str, no: str, odds: tuple[int, int] | None = None) -> None:
        self.end(f"br i1 {test}, label %{yes}, label %{no}{weights(*odds) if odds else ''}")

    @contextmanager
    def when(self, test: Term, odds: tuple[int, int] | None = RARELY) -> Iterator[None]:
        body, after = self.label(), self.label()
        self.branch(test, body, after, odds)
        self.start(body)
        yield
        if self._open:
            self.jump(after)
        self.start(after)

    @contextmanager
    def loop(self, start: Term, stop: Term, step: int = 1) -> Iterator[str]:
        """Like `range`, over an i64."""
        counter = self.variable("i64", start)
        head = self.label()
        self.jump(head)
        self.start(head)
        index = self.load("i64", counter)
        with self.when(self.let(f"icmp ult i64 {index}, {stop}"), None):
            yield index
            self.store("i64", self.let(f"add i64 {index}, {step}"), counter)
            self.jump(head)

    @contextmanager
    def on_stack(self, bottom: str, top: str) -> Iterator[None]:
        """Calls in this block use the memory from `top` down to `bottom` as their stack."""
        own = self.let("call ptr @llvm.stacksave()")
        # An allocation of unknown size makes LLVM reach its own frame by the frame pointer.
        size = self.let(f"and i64 {self.let(f'ptrtoint ptr {top} to i64')}, 16")
        cell = self.let(f"alloca i8, i64 {self.let(f'add i64 {size}, 1')}")
        self.do(f"store volatile i8 0, ptr {cell}")
        bounds = dict.fromkeys(platform.STACK_TOP_CELLS, top)
        bounds |= dict.fromkeys(platform.STACK_BOTTOM_CELLS, bottom)
        own_bounds = {place: self.let(f"load volatile ptr, {place}") for place in bounds}
        self._switch_stack(top, bounds)
        yield
        self._switch_stack(own, own_bounds)

    def _switch_stack(self, pointer: str, bounds: dict[str, str]) -> None:
        self.do(f"call void @llvm.stackrestore(ptr {pointer})")
        for place, bound in bounds.items():
            self.do(f"store volatile ptr {bound}, {place}")

    def variable(self, type: str, initial: Term) -> str:
        name = self.name()
        self.lines.insert(2, f"{name} = alloca {type}")
        self.store(type, initial, name)
        return name

    def at(self, offset: Term, pointer: str = "%base") -> str:
        return self.let(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset else pointer

    def element(self, table: int, index: Term, size: int) -> str:
        """The address of an entry in a table at a fixed offset from base; `index` is an i64."""
        if isinstance(index, int):
            return self.at(table + index * size)
        return self.at(table, self.let(f"getelementptr [{size} x i8], ptr %base, i64 {index}"))

    def load(self, type: str, pointer: str) -> str:
        return self.let(f"load {type}, ptr {pointer}, align 1")

    def store(self, type: str, value: Term, pointer: str) -> None:
        self.lines.append(f"store {type} {value}, ptr {pointer}, align 1")

    def get(self, field: Field, pointer: str = "%base") -> str:
        return self.load(field.type, self.at(field.offset, pointer))

    def set(self, field: Field, value: Term, pointer: str = "%base") -> None:
        self.store(field.type, value, self.at(field.offset, pointer))

    def add_to(self, field: Field, amount: Term, pointer: str = "%base") -> None:
        cell = self.at(field.offset, pointer)
        total = self.let(f"add {field.type} {self.load(field.type, cell)}, {amount}")
        self.store(field.type, total, cell)

    def add(self, value: Term, amount: int) -> Term:
        """Add to an i32, in Python if possible, since every line costs LLVM some time."""
        if isinstance(value, int):
            return value + amount & 0xFFFFFFFF
        return self.let(f"add i32 {value}, {amount}") if amount else value

    def wide(self, value: Term, type: str = "i32") -> Term:
        """Zero-extended to i64."""
        return value if isinstance(value, int) else self.let(f"zext {type} {value} to i64")

    def splat(self, value: Term, type: str, count: int) -> str:
        vector = f"<{count} x {type}>"
        one = self.let(f"insertelement {vector} poison, {type} {value}, i32 0")
        everywhere = f"<{count} x i32> zeroinitializer"
        return self.let(f"shufflevector {vector} {one}, {vector} poison, {everywhere}")

    def has_bits(self, type: str, value: Term, bits: Term) -> str:
        return self.let(f"icmp ne {type} {self.let(f'and {type} {value}, {bits}')}, 0")

    def lacks_bits(self, type: str, value: Term, bits: Term) -> str:
        return self.let(f"icmp eq {type} {self.let(f'and {type} {value}, {bits}')}, 0")


def weights(*counts: int) -> str:
    """Profile metadata for a branch or a switch, scaled to fit 32 bits."""
    scale = max(counts) // (1 << 24) + 1
    listed = ", ".join(f"i32 {max(count, 0) // scale + 1}" for count in counts)
    return f', !prof !{{!"branch_weights", {listed}}}'
