"""Random declarations on both engines and in generated hardware, against plain Python integers.

Set RVHD_TREES to the number of extensions to try, for a longer search.
"""

import os
import struct
from random import Random

import pytest
from amaranth.hdl import Const, Module, Signal
from amaranth.sim import Simulator
from extensions.trees import Grower, awkward, leaf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rvhd.assembler import assemble_text
from rvhd.isa import (
    STANDARD_ISA,
    VECTOR_LENGTH,
    Extension,
    InstructionSet,
    concat,
    maximum,
    minimum,
    select,
)
from rvhd.isa.behaviour import ELEMENT_WIDTHS
from rvhd.rtl_model.modules.decoder import Decoder, Operation, core_lines
from rvhd.rtl_model.modules.generated.units import GeneratedUnits, Surroundings
from rvhd.simulator import CostOptions, Machine

#: Counting toggles would keep a short run in the interpreter.
UNMETERED = CostOptions("counts")
searching = settings(max_examples=int(os.environ.get("RVHD_TREES", 2)), phases=[Phase.generate])
seeds = st.integers(0, 1 << 32)


def small_isa(extension):
    """Only what the programs here need, which is quicker to compile."""
    base = Extension("Base")
    base.instructions = [STANDARD_ISA[name] for name in ("addi", "lui", "jalr", "sw")]
    base.states = [VECTOR_LENGTH]
    return InstructionSet([base, extension])


def register_operations(random, count):
    """Each has three sources, an immediate and a state, and sets rd and the state."""
    extension, twins = Extension("Xrandom"), []
    state = extension.state("kept", random.choice((1, 17, 47, 64)))

    def behaviour(x):
        leaves = [leaf(getattr(x, name), name, 32) for name in ("rd", "rs1", "rs2", "imm", "pc")]
        grower = Grower(random, [*leaves, *leaves[:3], leaf(x[state], "kept", state.width)], 200)
        twins.append((grower.grow(32, random.randint(1, 4)), grower.grow(state.width, 2)))
        x.rd, x[state] = (twin.value for twin in twins[-1])

    for number in range(count):
        extension.instruction(f"op{number} rd, rs1, rs2, imm3")(behaviour)
    return extension, state, twins


def random_inputs(random, state):
    registers = {name: awkward(random, 32) for name in ("rd", "rs1", "rs2")}
    return registers | {"kept": awkward(random, state.width), "imm": random.randint(-4, 3)}


def as_words(inputs):
    return inputs["rd"], inputs["rs1"], inputs["rs2"], inputs["kept"] % 2**32, inputs["kept"] >> 32


@searching
@given(seeds)
def test_register_operations_on_both_engines(seed):
    random = Random(seed)
    extension, state, twins = register_operations(random, 40)

    @extension.instruction("swap rs1, rs2")
    def swap(x):
        x.rs1, x.rs2, x[state] = *x[state].zext(64).split(32), concat(x.rs1, x.rs2)[: state.width]

    # Each runs on the arguments, and then on constants, which the translator folds.
    known, lines = [random_inputs(random, state) for _ in twins], ["f:"]
    for number, inputs in enumerate(known):
        from_arguments = [f"mv t{n}, a{n + 1}" for n in range(5)]
        from_constants = [f"li t{n}, {value}" for n, value in enumerate(as_words(inputs))]
        for way, loads in enumerate((from_arguments, from_constants)):
            lines += [
                *loads,
                "swap t3, t4",
                f"at{number}.{way}: op{number} t0, t1, t2, {inputs['imm']}",
            ]
            lines += [
                "swap t3, t4",
                "sw t0, 0(a0)",
                "sw t3, 4(a0)",
                "sw t4, 8(a0)",
                "addi a0, a0, 12",
            ]
    isa = small_isa(extension)
    program = assemble_text("\n".join([*lines, "ret"]), isa=isa)
    for engine in ("interpreter", "translator"):
        machine = Machine(program, isa=isa, engine=engine, costs=UNMETERED)
        results = machine.allocate(24 * len(twins))
        for _ in range(12):
            arguments = random_inputs(random, state)
            machine.call("f", results, *as_words(arguments))
            found = struct.iter_unpack("<IQ", machine.memory.read(results, 24 * len(twins)))
            for number, pair in enumerate(twins):
                for way, inputs in enumerate((arguments, known[number])):
                    pc = machine.address_of(f"at{number}.{way}")
                    inputs = inputs | {"pc": pc, "imm": known[number]["imm"]}
                    expected = tuple(twin.bits(inputs) for twin in pair)
                    assert next(found) == expected, (engine, [twin.text for twin in pair], inputs)
        assert (machine.translated_instructions > 0.9 * machine.instructions) == (
            engine == "translator"
        )


@searching
@given(seeds)
def test_register_operations_in_hardware(seed):
    random = Random(seed)
    extension, state, twins = register_operations(random, 20)
    wires = {name: Signal(32) for name in ("rs1", "rs2", "rd", "pc", "word")}
    wires["kept"], always, never = Signal(state.width), Const(1), Const(0)
    sources = [wires[name] for name in ("rs1", "rs2", "rd")]
    decoder = Decoder(extension.instructions, core_lines, wires["word"], always)
    operation = Operation(wires["pc"], wires["word"], decoder.controls, sources)
    around = Surroundings(
        {state: wires["kept"]}, {}, never, (wires["pc"] + 4)[:32], always, never, 4, 0, lambda _: 1
    )
    unit = GeneratedUnits(extension.instructions, operation, around)
    top = Module()
    top.submodules += [decoder, *unit.modules.values()]

    async def bench(context):
        for instruction, (result, kept) in zip(extension.instructions, twins, strict=True):
            for _ in range(12):
                inputs = random_inputs(random, state) | {"pc": awkward(random, 32)}
                inputs["word"] = instruction.encode(rd=1, rs1=2, rs2=3, imm3=inputs["imm"])
                for name, wire in wires.items():
                    context.set(wire, inputs[name])
                assert context.get(unit.result) == result.bits(inputs), (result.text, inputs)
                written = context.get(unit.state_writes[0].value)
                assert written == kept.bits(inputs), (kept.text, inputs)

    simulator = Simulator(top)
    simulator.add_testbench(bench)
    simulator.run()


def pack(numbers, width):
    whole = sum(number << width * index for index, number in enumerate(numbers))
    return whole.to_bytes((len(numbers) * width + 7) // 8, "little")


@searching
@given(seeds)
def test_streams(seed):
    random = Random(seed)
    for _ in range(3):
        check_stream(random)


def check_stream(random):
    extension, twins = Extension("Xrandom"), {}
    high = extension.state("high", 64)
    only_bits = random.random() < 0.15
    a, b, out = (1 if only_bits else random.choice(ELEMENT_WIDTHS) for _ in range(3))
    is_rotated, is_signed = random.random() < 0.3, random.random() < 0.5

    @extension.instruction("op rd, rs1, rs2, rs3, uimm2")
    def behaviour(x):
        first, second = x.vector(x.rs1, a, is_rotated), x.vector(x.rs2, b)
        leaves = [leaf(first, "a", a), leaf(second, "b", b)] * 3
        leaves += [leaf(x.rs3, "rs3", 32), leaf(x.imm, "imm", 32)]
        grower = Grower(random, leaves, 1 if only_bits else 63)
        twins["result"] = grower.grow(out, random.randint(0, 2))
        twins["term"] = grower.grow(random.choice(grower.widths), random.randint(0, 2))
        x.write_vector(x.rd, twins["result"].value)
        x[high] = x.sum(twins["term"].read(is_signed)[0])

    isa, imm = small_isa(extension), random.randrange(4)
    machine = Machine(assemble_text(f"f: op a0, a1, a2, a3, {imm}\nret", isa=isa), isa=isa)
    for length in (0, 1, 64, random.randint(2, 63), random.randint(65, 300)):
        firsts, seconds = ([awkward(random, w) for _ in range(length)] for w in (a, b))
        scalars = {"rs3": awkward(random, 32), "imm": imm}
        elements = [
            {"a": firsts[i - is_rotated], "b": seconds[i], **scalars} for i in range(length)
        ]
        expected = pack([twins["result"].bits(inputs) for inputs in elements], out)
        contents = b"\xa5" * len(expected), pack(firsts, a), pack(seconds, b)
        addresses = [machine.allocate(len(data) + 8) for data in contents]
        for address, data in zip(addresses, contents, strict=True):
            machine.memory.write(address, data + b"\xa5" * 8)
        machine.state["length"] = length
        machine.call("f", *addresses, scalars["rs3"])
        context = length, a, b, is_rotated, is_signed
        written = machine.memory.read(addresses[0], len(expected) + 8)
        assert written == expected + b"\xa5" * 8, (twins["result"].text, context)
        total = sum(map(twins["term"].read(is_signed)[1], elements))
        assert machine.state["high"] == total % (1 << 64), (twins["term"].text, context)


@pytest.mark.parametrize(
    ("width", "pairing"),
    [
        (1, {"apart": 1}),
        (4, {"apart": 8}),
        (32, {"apart": 64}),
        (8, {"parts": 2}),
        (32, {"parts": 8}),
    ],
)
def test_partners_sort_their_pairs(width, pairing):
    extension = Extension("Xsort")

    @extension.instruction("order rd, rs1")
    def order(x):
        own = x.vector(x.rs1, width).zext(width + 3)
        other, is_second = x.partner(own, **pairing)
        chosen = select(is_second, maximum(own, other), minimum(own, other))
        x.write_vector(x.rd, chosen[:width] ^ x.index[:width])

    isa, random = small_isa(extension), Random(width)
    machine = Machine(assemble_text("f: order a0, a1\nret", isa=isa), isa=isa)
    length = machine.state["length"] = 10 * pairing["apart"] if "apart" in pairing else 768
    distance = pairing.get("apart") or length // pairing["parts"]
    values = [random.getrandbits(width) for _ in range(length)]
    runs = [values[start : start + distance] for start in range(0, length, distance)]
    ordered = []
    for first, second in zip(runs[::2], runs[1::2], strict=True):
        ordered += [*map(min, first, second), *map(max, first, second)]
    ordered = [value ^ index % 2**width for index, value in enumerate(ordered)]
    address = machine.allocate(pack(values, width))
    machine.call("f", address, address)
    assert machine.memory.read(address, len(pack(values, width))) == pack(ordered, width)


def test_a_matrix_gives_a_sum_for_each_row():
    extension = Extension("Xrows")
    sums = [extension.state("whole", 64), extension.state("cut", 9)]

    @extension.instruction("nearest rs1, rs2, rs3")
    def nearest(x):
        x.sum_rows(minimum(x.matrix(x.rs1, 8, 2, x.rs3), x.vector(x.rs2, 8)), sums)

    isa, data = small_isa(extension), Random(0).randbytes(1024)
    machine = Machine(assemble_text("f: nearest a0, a1, a2\nret", isa=isa), isa=isa)
    machine.state["length"], address = 256, machine.allocate(data)
    machine.call("f", address, address + 768, 384)
    first, second = (sum(map(min, data[start:], data[768:])) for start in (0, 384))
    assert (machine.state["whole"], machine.state["cut"]) == (first, second % 512)
