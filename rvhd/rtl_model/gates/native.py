"""Generates the gate simulator. One piece of code serves every netlist, which it is given as data.

There is no event queue. Gates are visited in the order of the netlist, and only if an input has
changed. Each merges the edges on its inputs into a list of its own. An edge that is undone before
it has come out is swallowed; every other glitch is paid for, and passed on.
"""

import ctypes
from typing import NamedTuple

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
#: This time ends each list of edges. The first list is the empty one.
END = (1 << 29) - 1

Settle = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)


def library() -> Library:
    """`settle(block, clock)` applies a clock edge if asked to, and then the new inputs.

    It returns 1 if it runs out of room for edges, and otherwise 0.
    """
    return load_library(code_key("gates"), lambda: _Settle().text(), "full", ("settle",))


class _Output(NamedTuple):
    """A gate's output, part of the way through the edges on its inputs."""

    #: The end of its list of edges.
    top: Term
    #: When its latest edge comes out.
    due: Term
    #: The energy of all its edges, and of the latest alone.
    energy: Term
    latest_energy: Term


_OUTPUT_TYPES = ("i64", "i64", "float", "float")


class _Settle(Function):
    def __init__(self) -> None:
        super().__init__("i32 @settle(ptr %base, i32 %clock)")
        self.block_word = {
            name: self.get(Field(8 * index, "ptr" if name in ARRAYS else "i64"))
            for index, name in enumerate((*ARRAYS, *COUNTS))
        }
        #: The first free entry of `edges`, and the number of entries in `moved`.
        self.top = self.variable("i64", 1)
        self.moved = self.variable("i64", 0)
        with self.when(self.let("icmp ne i32 %clock, 0"), None):
            self._clock()
        self._take_inputs()
        with self.loop(0, self.block_word["waiting_count"]) as word:
            cell = self.item("waiting", word, 8)
            again = self.label()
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

    def charge(self, node: str, energy: Term) -> None:
        total = self.item("totals", self.read(self.part(node, "component"), 0, 16), 8)
        wide = self.let(f"fpext float {energy} to double")
        self.store("double", self.let(f"fadd double {self.load('double', total)}, {wide}"), total)

    def _clock(self) -> None:
        """Clock the flip-flops of each domain that is enabled."""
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
        """Give a flip-flop or an input one edge, with the delay and energy of its clock pin."""
        start, old = self.load("i64", self.top), self.value(node)
        self.write("edges", start, self.delay(node, 1, self.op("xor", old, 1)))
        self._publish(node, old, start, self.op("add", start, 1), self.energy(node, 1))

    def _evaluate(self, node: str) -> None:
        """Take the edges on a gate's inputs in the order of time, and list those of its output."""
        start = self.load("i64", self.top)
        with self.when(self.op("icmp ugt", start, self.op("lshr", self.block_word["capacity"], 1))):
            self.end("ret i32 1")
        states = [self.read("states", self.read(self.part(node, "pins"), p)) for p in range(PINS)]
        cursors = [self.variable("i64", self.op("lshr", state, 1)) for state in states]
        first_row: Term = 0  # the inputs' values, as a row of the truth table
        for pin, state in enumerate(states):
            first_row = self.op("or", first_row, self.op("shl", self.op("and", state, 1), pin))
        truth, old = self.read(self.part(node, "truth"), 0, 16), self.value(node)
        row_variable = self.variable("i64", first_row)
        value_variable = self.variable("i64", old)
        variables = list(map(self.variable, _OUTPUT_TYPES, _Output(start, 0, "0.0", "0.0")))

        again = self.label()
        self.jump(again)
        self.start(again)
        row, value = self.load("i64", row_variable), self.load("i64", value_variable)
        output = _Output(*map(self.load, _OUTPUT_TYPES, variables))
        places = [self.load("i64", cursor) for cursor in cursors]
        time, cause = self._earliest_edge(places)
        with self.when(self.op("icmp ult", time, END), None):
            for pin, (cursor, place) in enumerate(zip(cursors, places, strict=True)):
                step = self.wide(self.op("icmp eq", cause, pin), "i1")
                self.store("i64", self.op("add", place, step), cursor)
            row = self.op("xor", row, self.op("shl", 1, cause))
            new = self.op("and", self.op("lshr", truth, row), 1)
            due, cost = self.op("add", time, self.delay(node, cause, new)), self.energy(node, cause)
            self.write("edges", output.top, due)
            following = self._after_edge(output, self.op("icmp ne", new, value), time, due, cost)
            self.store("i64", row, row_variable)
            self.store("i64", new, value_variable)
            for type, term, variable in zip(_OUTPUT_TYPES, following, variables, strict=True):
                self.store(type, term, variable)
            self.jump(again)
        with self.when(self.op("icmp ne", output.top, start), None):
            self._publish(node, old, start, output.top, output.energy)

    def _earliest_edge(self, places: list[str]) -> tuple[str, str]:
        """The time and the pin of the first of the edges at these places, one for each pin."""
        keys = [
            self.op("or", self.op("shl", self.read("edges", place), 2), pin)
            for pin, place in enumerate(places)
        ]
        while len(keys) > 1:
            keys.append(self.let(f"call i64 @llvm.umin(i64 {keys.pop(0)}, i64 {keys.pop(0)})"))
        return self.op("lshr", keys[0], 2), self.op("and", keys[0], 3)

    def _after_edge(self, output: _Output, changes: str, time: str, due: str, cost: str) -> _Output:
        """An input's edge at `time` changes nothing, adds an edge, or cancels one not yet out.

        The choice is made without branches, which could not be predicted.
        """
        cancels = self.op("icmp ugt", output.due, time)
        added = _Output(
            self.op("add", output.top, 1),
            due,
            self.let(f"fadd float {output.energy}, {cost}"),
            cost,
        )
        cancelled = _Output(
            self.op("sub", output.top, 1),
            0,
            self.let(f"fsub float {output.energy}, {output.latest_energy}"),
            output.latest_energy,
        )
        chosen = []
        for index, type in enumerate(_OUTPUT_TYPES):
            changed = self.choose(cancels, cancelled[index], added[index], type)
            chosen.append(self.choose(changes, changed, output[index], type))
        return _Output(*chosen)

    def _publish(self, node: str, old: str, start: str, stop: Term, energy: Term) -> None:
        """Close a node's list of edges, charge their energy, and mark its sinks as waiting."""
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
        """Keep only the final value of each node that changed, and write the output ports."""
        with self.loop(0, self.load("i64", self.moved)) as index:
            entry = self.read("moved", index)
            self.write("states", self.op("lshr", entry, 1), self.op("and", entry, 1))
        with self.loop(0, self.block_word["output_count"]) as word:
            nodes, bits = self.item("output_nodes", word, 128), self.variable("i64", 0)
            with self.loop(0, 32) as bit:
                placed = self.op("shl", self.read("states", self.read(nodes, bit)), bit)
                self.store("i64", self.op("or", self.load("i64", bits), placed), bits)
            self.write("outputs", word, self.load("i64", bits))
