"""Generates the gate simulator. One piece of code serves every netlist, which it is given as data.

There is no event queue. Gates are visited in the order of the netlist, and only if an input has
moved: each merges the edges on its inputs into a list of its own. An edge that is undone before it
has come out is swallowed; every other glitch is paid for, and passed on.
"""

import ctypes

import numpy as np

from rvhd.native import Field, Function, Library, Term, code_key, load_library
from rvhd.rtl_model.gates.liberty_cells import PINS

#: Delays are in ps, by input and by the output's new value.
NODE = np.dtype(
    [
        ("pins", "<i4", PINS),
        ("delays", "<u2", (PINS, 2)),
        ("energies", "<f4", PINS),
        ("truth", "<u2"),
        ("component", "<u2"),
        ("first_sink", "<i4"),
        ("last_sink", "<i4"),
        ("padding", "<i4"),
    ]
)
#: The words of the block that the functions take. Those up to `totals` are addresses.
#: A node's state is its value before this pass, and above it the index of its list of edges.
#: A domain is its enable, its clock gate, and the range of its flip-flops in `stored`.
ARRAYS = (
    *("nodes", "states", "sinks", "waiting", "edges", "moved", "domains", "stored"),
    *("inputs", "inputs_seen", "input_nodes", "outputs", "output_nodes", "totals"),
)
COUNTS = ("waiting_count", "domain_count", "input_count", "output_count", "capacity")
#: Ends each list of edges. The first list is the empty one.
END = (1 << 29) - 1

Settle = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)


def library() -> Library:
    """`settle(block, clock)` takes an edge if asked, and the inputs. Gives 1 if out of room."""
    return load_library(code_key("gates"), lambda: _Settle().text(), "full", ("settle",))


class _Settle(Function):
    def __init__(self) -> None:
        super().__init__("i32 @settle(ptr %base, i32 %clock)")
        self.block_word = {
            name: self.get(Field(8 * index, "ptr" if name in ARRAYS else "i64"))
            for index, name in enumerate((*ARRAYS, *COUNTS))
        }
        self.top, self.moved = self.variable("i64", 1), self.variable("i64", 0)
        with self.when(self.let("icmp ne i32 %clock, 0"), None):
            self._clock()
        self._take_inputs()
        with self.loop(0, self.block_word["waiting_count"]) as word:
            cell, again = self.item("waiting", word, 8), self.label()
            self.jump(again)
            self.start(again)
            bits = self.load("i64", cell)
            with self.when(self.op("icmp ne", bits, 0), None):
                self.store("i64", self.op("and", bits, self.op("sub", bits, 1)), cell)
                lowest = self.let(f"call i64 @llvm.cttz(i64 {bits}, i1 1)")
                self._evaluate(self.op("add", self.op("shl", word, 6), lowest))
                self.jump(again)
        self._finish()
        self.end("ret i32 0")

    def op(self, operation: str, a: Term, b: Term) -> str:
        return self.let(f"{operation} i64 {a}, {b}")

    def choose(self, test: str, yes: Term, no: Term, type: str = "i64") -> str:
        return self.let(f"select i1 {test}, {type} {yes}, {type} {no}")

    def item(self, array: str, index: Term, size: int = 4) -> str:
        pointer = self.block_word.get(array, array)
        return self.let(f"getelementptr [{size} x i8], ptr {pointer}, i64 {index}")

    def read(self, array: str, index: Term, bits: int = 32) -> str:
        return str(self.wide(self.load(f"i{bits}", self.item(array, index, bits // 8)), f"i{bits}"))

    def write(self, array: str, index: Term, value: Term) -> None:
        self.store("i32", self.let(f"trunc i64 {value} to i32"), self.item(array, index))

    def part(self, node: str, name: str) -> str:
        assert NODE.fields
        return self.at(NODE.fields[name][1], self.item("nodes", node, NODE.itemsize))

    def value(self, node: str) -> str:
        return self.op("and", self.read("states", node), 1)

    def energy(self, node: str, pin: Term) -> str:
        return self.load("float", self.item(self.part(node, "energies"), pin))

    def delay(self, node: str, pin: Term, value: str) -> str:
        index = self.op("add", self.op("shl", pin, 1), value)
        return self.read(self.part(node, "delays"), index, 16)

    def charge(self, node: str, energy: str) -> None:
        total = self.item("totals", self.read(self.part(node, "component"), 0, 16), 8)
        wide = self.let(f"fpext float {energy} to double")
        self.store("double", self.let(f"fadd double {self.load('double', total)}, {wide}"), total)

    def _clock(self) -> None:
        with self.loop(0, self.block_word["domain_count"]) as domain:
            enable, gate, first, last = (
                self.read(self.item("domains", domain, 16), i) for i in range(4)
            )
            with self.when(self.op("icmp ne", self.value(enable), 0), None):
                self.charge(gate, self.let(f"fmul float {self.energy(gate, 1)}, 2.0"))
                with self.loop(first, last) as index:
                    node = self.read("stored", index)
                    data = self.value(self.read(self.part(node, "pins"), 0))
                    data = self.op("xor", data, self.read(self.part(node, "truth"), 0, 16))
                    with self.when(self.op("icmp ne", data, self.value(node)), None):
                        self._flip(node)

    def _take_inputs(self) -> None:
        with self.loop(0, self.block_word["input_count"]) as word:
            now = self.read("inputs", word)
            changed = self.op("xor", now, self.read("inputs_seen", word))
            self.write("inputs_seen", word, now)
            with self.when(self.op("icmp ne", changed, 0), None), self.loop(0, 32) as bit:
                node = self.read("input_nodes", self.op("add", self.op("shl", word, 5), bit))
                with self.when(self.has_bits("i64", self.op("lshr", changed, bit), 1), None):
                    self._flip(node)

    def _flip(self, node: str) -> None:
        """A flip-flop or an input changes, as the clock would have it."""
        start, old = self.load("i64", self.top), self.value(node)
        self.write("edges", start, self.delay(node, 1, self.op("xor", old, 1)))
        self._publish(node, old, start, self.op("add", start, 1), self.energy(node, 1))

    def _evaluate(self, node: str) -> None:
        start = self.load("i64", self.top)
        with self.when(self.op("icmp ugt", start, self.op("lshr", self.block_word["capacity"], 1))):
            self.end("ret i32 1")
        states = [self.read("states", self.read(self.part(node, "pins"), p)) for p in range(PINS)]
        cursors = [self.variable("i64", self.op("lshr", state, 1)) for state in states]
        row: Term = 0
        for pin, state in enumerate(states):
            row = self.op("or", row, self.op("shl", self.op("and", state, 1), pin))
        truth, old = self.read(self.part(node, "truth"), 0, 16), self.value(node)
        # `due` is when the latest edge comes out, and `paid` what it cost.
        cells = [self.variable("i64", first) for first in (row, old, start, 0)]
        cells += [self.variable("float", "0.0") for _ in range(2)]
        types = ["i64"] * 4 + ["float"] * 2

        again = self.label()
        self.jump(again)
        self.start(again)
        row, output, top, due, energy, paid = map(self.load, types, cells)
        places = [self.load("i64", cursor) for cursor in cursors]
        heads = [
            self.op("or", self.op("shl", self.read("edges", at), 2), p)
            for p, at in enumerate(places)
        ]
        while len(heads) > 1:
            heads.append(self.let(f"call i64 @llvm.umin(i64 {heads.pop(0)}, i64 {heads.pop(0)})"))
        time, cause = self.op("lshr", heads[0], 2), self.op("and", heads[0], 3)
        with self.when(self.op("icmp ult", time, END), None):
            for pin, (cursor, place) in enumerate(zip(cursors, places, strict=True)):
                step = self.wide(self.op("icmp eq", cause, pin), "i1")
                self.store("i64", self.op("add", place, step), cursor)
            row = self.op("xor", row, self.op("shl", 1, cause))
            new = self.op("and", self.op("lshr", truth, row), 1)
            out, cost = self.op("add", time, self.delay(node, cause, new)), self.energy(node, cause)
            self.write("edges", top, out)
            changes, undoes = self.op("icmp ne", new, output), self.op("icmp ugt", due, time)
            outcomes = (
                (self.op("add", top, 1), out, self.let(f"fadd float {energy}, {cost}"), cost),
                (self.op("sub", top, 1), "0", self.let(f"fsub float {energy}, {paid}"), paid),
            )
            following = [row, new]
            for type, same, made, undone in zip(
                types[2:], (top, due, energy, paid), *outcomes, strict=True
            ):
                following.append(
                    self.choose(changes, self.choose(undoes, undone, made, type), same, type)
                )
            for type, value, cell in zip(types, following, cells, strict=True):
                self.store(type, value, cell)
            self.jump(again)
        with self.when(self.op("icmp ne", top, start), None):
            self._publish(node, old, start, top, energy)

    def _publish(self, node: str, old: str, start: str, stop: str, energy: str) -> None:
        self.write("edges", stop, END)
        self.store("i64", self.op("add", stop, 1), self.top)
        self.write("states", node, self.op("or", self.op("shl", start, 1), old))
        final = self.op("and", self.op("xor", self.op("sub", stop, start), old), 1)
        count = self.load("i64", self.moved)
        self.write("moved", count, self.op("or", self.op("shl", node, 1), final))
        self.store("i64", self.op("add", count, 1), self.moved)
        self.charge(node, energy)
        first, last = (self.read(self.part(node, name), 0) for name in ("first_sink", "last_sink"))
        with self.loop(first, last) as index:
            sink = self.read("sinks", index)
            word = self.item("waiting", self.op("lshr", sink, 6), 8)
            bit = self.op("shl", 1, self.op("and", sink, 63))
            self.store("i64", self.op("or", self.load("i64", word), bit), word)

    def _finish(self) -> None:
        with self.loop(0, self.load("i64", self.moved)) as index:
            entry = self.read("moved", index)
            self.write("states", self.op("lshr", entry, 1), self.op("and", entry, 1))
        with self.loop(0, self.block_word["output_count"]) as word:
            nodes, bits = self.item("output_nodes", word, 128), self.variable("i64", 0)
            with self.loop(0, 32) as bit:
                placed = self.op("shl", self.read("states", self.read(nodes, bit)), bit)
                self.store("i64", self.op("or", self.load("i64", bits), placed), bits)
            self.write("outputs", word, self.load("i64", bits))
